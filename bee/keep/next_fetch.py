"""When a kept page is next fetched, and whether that fetch carries the refresh header."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bee.keep.lifetimes import TICK, is_as_told, is_close, is_settled, tolerance
from bee.keep.state import Lifetime

_SOONEST, _LATEST = 1.1, 86400
"""Bounds on every wait. Caches count whole seconds, and no page goes a day unseen."""
_FIRST_LOOK, _GROWTH = 5, 0.3
"""A copy whose end is unknown is looked at each time its age has grown by that part."""
_REFRESH_FROM, _REFRESH_BY = 0.83, 0.88
"""Parts of a lifetime. Chance picks between them, so that pages warmed together drift apart."""
_FOLLOW_AT = 0.92
"""After those, to see whether another profile's refresh has replaced this copy too."""
_RETEST_EVERY = 20
"""One copy in so many is left to expire, in case a learned lifetime has grown."""
_FIRST_BLIND_RETEST = 64
"""Copies, where no header casts doubt on the lifetime. Regular purges may have passed for it."""
_MOST_HINTS = 8
"""Each costs a page a few looks, until its own lifetime is known."""
_COMMON = 10
"""Pages. A purge finds the watched copies just seen, and a few others by chance."""
_RETRIES, _LOOKS_AGAIN = (5, 3600), (60, 6 * 3600)
"""The first and the longest wait, for a fault that may pass and for one that needs a change."""


class Rules(NamedTuple):
    refreshes: bool
    ttl: float | None = None
    is_shared: bool = False
    """Whether another profile's refresh may replace this one's copy too."""
    follows: bool = False
    """Whether that other profile is refreshed first."""
    round_seconds: float = 0
    """The time to look at every page of the job, at half its pace. A guess earns no more."""
    most_idle: float | None = None
    """In a cache that is too small, what is asked for often stays."""
    least_life: float = 0
    hints: Sequence[float] = ()
    """Ages just after which other pages of the job were gone, in rising order."""
    common_hints: Sequence[float] = ()
    """Those that too many pages give for a purge to explain them."""


class NextFetch(NamedTuple):
    """Seconds count from the last fetch."""

    due_in: float
    lapses_in: float
    """When the copy is expected to end. From then on the page does not count as warm."""
    refreshes: bool = False
    rate: float = 0
    """Requests a second to keep it warm. 0 while that would be a guess."""


def after_a_failure(failures: int, may_pass: bool, chance: float) -> NextFetch:
    """For a page that is broken or that no cache keeps. `may_pass` is for a 5xx and its like."""
    first, last = _RETRIES if may_pass else _LOOKS_AGAIN
    wait = min(first * 2.0 ** min(failures, 20) * (1 + chance / 5), last * (1 - chance / 5))
    return NextFetch(_bounded(wait), 2 * wait + last)


def with_hints(rules: Rules, tasks_by_age: Mapping[int, int]) -> Rules:
    """The few shortest that differ."""
    tasks: dict[float, int] = {}
    hint = -math.inf
    for age in sorted(tasks_by_age):
        hint = age if age > hint + tolerance(age) else hint
        tasks[hint] = tasks.get(hint, 0) + tasks_by_age[age]
    hints = list(tasks)[:_MOST_HINTS]
    return rules._replace(hints=hints, common_hints=[one for one in hints if tasks[one] > _COMMON])


def choose(known: Lifetime, rules: Rules, chance: float) -> NextFetch:
    age, life = known.seen_at - known.stored_at, lifetime_of(known)
    most_idle = known.most_idle and max(known.most_idle, rules.round_seconds)
    waits = (most_idle, rules.most_idle, tolerance(age) * known.is_watched)
    looks = [age + wait for wait in waits if wait]
    looks.append(_look_at_end(age, known) or _blind_look(age, known, rules, chance))
    if not known.is_guess:
        looks += _looks_to_learn(age, known, rules)
    look, refresh = min(looks), None
    if rules.refreshes and life and (is_as_told(known) or not _is_retest(known)):
        share = _REFRESH_FROM + (_REFRESH_BY - _REFRESH_FROM) * chance
        refresh = 0 if known.is_guess else life * share
        if rules.is_shared and rules.follows and known.has_age and age < _REFRESH_BY * life:
            look, refresh = min(look, _FOLLOW_AT * life), None
    due_in = _bounded(min(look, look if refresh is None else refresh) - age)
    refreshes = refresh is not None and refresh <= max(look, age + _SOONEST)
    # A renewal is a fetch and a check.
    rate = 2 / (life * _REFRESH_FROM if rules.refreshes else life + TICK) if life else 0
    return NextFetch(due_in, _left(known, due_in, rules), refreshes, rate)


def lifetime_of(known: Lifetime) -> float | None:
    """None while it is a guess."""
    return max(known.lived, TICK) if is_settled(known) else None


def _is_retest(known: Lifetime) -> bool:
    """With no Age, visitors may wait for a test, so each comes twice as late as the last."""
    if known.has_age:
        return known.copies % _RETEST_EVERY == 0
    first = 2 if known.told else _FIRST_BLIND_RETEST
    return known.copies >= first and known.copies.bit_count() == 1


def _left(known: Lifetime, due_in: float, rules: Rules) -> float:
    """A copy whose end is unknown counts as warm for twice the wait. Spot checks test that."""
    there, gone = known.lived, known.gone if is_settled(known) else None
    if known.last_hit is not None:  # What was seen outranks what was told.
        there, gone = known.last_hit, known.lost_at
    elif known.lost_at and not known.is_guess:  # So does what was seen of pages that went too.
        ends = (hint + tolerance(hint) for hint in rules.common_hints if hint <= known.lost_at)
        age = known.seen_at - known.stored_at
        if likely := next((end for end in ends if end > age), None):
            return max(likely - age, due_in)
    if known.is_guess or not gone or known.seen_at >= known.stored_at + gone:
        return 2 * due_in + _FIRST_LOOK
    end = known.stored_at + (there + gone) / 2
    if there == known.told:
        # With no Age it is most likely nginx, which keeps a copy to the end of its last second.
        end = known.stored_at + there if known.has_age else math.floor(known.stored_at + gone)
    # A row is found to have lapsed by its due time, so that is never much later.
    return max(end - known.seen_at, due_in - 2 * _SOONEST)


def _bounded(wait: float) -> float:
    return min(max(wait, _SOONEST), _LATEST)


def _look_at_end(age: float, known: Lifetime) -> float | None:
    gone = known.gone
    if not gone or known.is_guess or not is_settled(known):
        return None
    if age < gone:
        return gone
    if age < gone + TICK or (known.has_age and age < gone + 2 * TICK + _SOONEST):
        return age + _SOONEST
    # A visitor refilled the cache as the last copy expired, so this copy ends one lifetime later.
    return 2 * gone + TICK if age < 2 * gone and not known.has_age else None


def _blind_look(age: float, known: Lifetime, rules: Rules, chance: float) -> float:
    """For a copy whose end is unknown. Any miss that Bee meets tells when the next one began."""
    step = max(_GROWTH * age, _FIRST_LOOK, rules.round_seconds)
    # With no Age, visitors' copies may pass for one that lives long, until Bee meets a miss.
    likely = None if known.has_age else known.lost_at or next(iter(rules.hints), None)
    if life := lifetime_of(known) or likely:
        step = _GROWTH * max(life, _GROWTH * age)
    return age + step * (0.8 + 0.4 * chance)


def _looks_to_learn(age: float, known: Lifetime, rules: Rules) -> Iterator[float]:
    """Where its last copy was gone, and in small steps past each age at which others were."""
    if known.lost_at and age < known.lost_at:
        yield max(known.lost_at, rules.round_seconds)
    hints: Sequence[float | None] = ()
    if known.lost_at or not known.gone:
        hints = (*rules.hints, known.last_hit)
    elif known.gone - known.lived > tolerance(known.gone):
        hints = (known.lived,)
    for hint in hints:
        if hint is not None and is_close(hint, age):
            yield max(hint - TICK, age + tolerance(hint) / 2)
