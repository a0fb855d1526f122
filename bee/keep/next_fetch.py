"""When a kept page is next fetched, and whether that fetch carries the refresh header."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bee.keep.lifetimes import TICK, is_as_told, is_settled, learned, tolerance
from bee.keep.state import Lifetime

_SOONEST, _LATEST = 1.1, 86400
"""Bounds on every wait. Caches count whole seconds, and no page goes a day unseen."""
_FIRST_LOOK, _GROWTH = 5, 0.3
"""A copy of unknown lifetime is looked at each time its age has grown by that part."""
_BLIND_POLL = 0.4
"""Of a lifetime, for a copy of unknown age. Bee then meets one of its next few expiries."""
_REFRESH_FROM, _REFRESH_BY = 0.83, 0.88
"""Parts of a lifetime. Chance picks between them, so that pages warmed together drift apart."""
_FOLLOW_AT = 0.92
"""After those, to see whether another profile's refresh has replaced this copy too."""
_RETEST_EVERY = 20
"""One copy in so many is left to expire, in case a learned lifetime has grown."""
_AUDIT = 3
"""One copy in so many is looked at when other pages expire, if nothing else would show an error.

With no Age, a visitor's copy may have passed for a long-lived one, and a refresh hides that.
"""
_SOONEST_RETEST = 30
"""After an early loss. By then `bee.keep.share` has told a lifetime from a full cache."""
_RETRIES, _LOOKS_AGAIN = (5, 3600), (60, 6 * 3600)
"""The first and the longest wait, for a fault that may pass and for one that needs a change."""


class Rules(NamedTuple):
    refreshes: bool
    ttl: float | None = None
    hints: Sequence[float] = ()
    """Ages by which other pages of the job were gone, in rising order."""
    is_shared: bool = False
    """Whether another profile's refresh may replace this one's copy too."""
    follows: bool = False
    """Whether that other profile is refreshed first."""
    round_seconds: float = 0
    """The time to look at every page of the job, at half its pace. A guess earns no more."""
    most_idle: float | None = None
    """In a cache that is too small, what is asked for often stays."""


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


def hints_among(ages: Iterable[float]) -> list[float]:
    """The few shortest, and none within a quarter of another, as each costs a look."""
    hints: list[float] = []
    for age in sorted(ages):
        if not hints or age > 1.25 * hints[-1]:
            hints.append(age)
    return hints[:8]


def choose(known: Lifetime, rules: Rules, chance: float) -> NextFetch:
    age = known.seen_at - known.stored_at
    gone = known.gone
    look = _blind_look(age, gone, known, rules, chance)
    if gone and not known.is_guess:
        look = _look_at_expiry(age, gone, known) or look
    if not known.is_guess:
        look = min(look, _look_to_learn(age, known, rules) or look)
    if known.most_idle:
        look = min(look, age + known.most_idle)
    if rules.most_idle:
        look = min(look, age + rules.most_idle)

    life = _safe_lifetime(known, age)
    refresh = None
    if rules.refreshes and life:
        share = _REFRESH_FROM + (_REFRESH_BY - _REFRESH_FROM) * chance
        refresh = 0 if known.is_guess else life * share
        if rules.is_shared and rules.follows and known.has_age and age < _REFRESH_BY * life:
            look, refresh = min(look, _FOLLOW_AT * life), None
    due_in = _bounded(min(look, look if refresh is None else refresh) - age)
    refreshes = refresh is not None and refresh <= max(look, age + _SOONEST)
    sure = lifetime_of(known)
    # A renewal is a fetch and a check.
    rate = 2 / (sure * _REFRESH_FROM if rules.refreshes else sure + TICK) if sure else 0
    return NextFetch(due_in, _left(known, sure, gone, due_in), refreshes, rate)


def lifetime_of(known: Lifetime) -> float | None:
    """None while it is a guess."""
    return known.lived if is_settled(known) else None


def _left(known: Lifetime, sure: float | None, gone: float | None, due_in: float) -> float:
    """A copy whose end is unknown counts as warm for twice the wait. Spot checks test that."""
    end = known.stored_at + (gone or 0)
    if sure and (gone or 0) - sure <= TICK:
        # With no Age it is most likely nginx, which keeps a copy to the end of its last second.
        end = known.stored_at + sure if known.has_age else math.floor(known.stored_at) + sure + 1
    is_known = gone and not known.is_guess and known.seen_at < known.stored_at + gone
    # A row is found to have lapsed by its due time, so that is never much later.
    return max(end - known.seen_at, due_in - 2 * _SOONEST) if is_known else 2 * due_in + _FIRST_LOOK


def _bounded(wait: float) -> float:
    return min(max(wait, _SOONEST), _LATEST)


def _safe_lifetime(known: Lifetime, age: float) -> float | None:
    """None while Bee must let a copy expire to find out."""
    if is_as_told(known):
        return known.told
    if is_settled(known) and (known.copies % _RETEST_EVERY or not known.has_age):
        return known.lived
    return known.told if known.told and known.lived < known.told and age < known.told else None


def _look_at_expiry(age: float, gone: float, known: Lifetime) -> float | None:
    if age < gone:
        return gone
    if age < gone + TICK or (known.has_age and age < gone + 2 * TICK + _SOONEST):
        return age + _SOONEST
    # A visitor refilled the cache as the last copy expired, so this copy ends one lifetime later.
    return 2 * gone + TICK if age < 2 * gone and not known.has_age else None


def _blind_look(
    age: float, gone: float | None, known: Lifetime, rules: Rules, chance: float
) -> float:
    """For a copy whose end is unknown. Any miss that Bee meets tells when the next one began."""
    life = gone
    if rules.hints and not known.has_age and not (learned(known) or rules.ttl):
        life = min(rules.hints[0], gone or rules.hints[0])
    step = max(_GROWTH * age, _FIRST_LOOK, rules.round_seconds)
    if life:
        step = max(_BLIND_POLL * life, age / 10)
    return age + step * (0.8 + 0.4 * chance)


def _look_to_learn(age: float, known: Lifetime, rules: Rules) -> float | None:
    gone = known.gone
    if is_settled(known):
        retest = known.lost_at and max(known.lost_at, min(_SOONEST_RETEST, known.lived / 2))
        shorter = [hint for hint in rules.hints if hint < known.lived - tolerance(known.lived)]
        if rules.refreshes and shorter and not (retest or known.has_age or known.copies % _AUDIT):
            retest = shorter[known.copies // _AUDIT % len(shorter)]
        return retest if retest and age < retest and not rules.most_idle else None
    least = max(age, known.lived)
    most = gone - tolerance(gone) if gone else _LATEST
    if least >= most:
        return None
    hint = next((hint for hint in rules.hints if least + TICK < hint < most), None)
    if gone is None or hint:
        return hint
    # Other pages expired at this age too. A hit just before that age confirms it as the lifetime.
    is_shared = any(abs(hint - gone) <= tolerance(gone) for hint in rules.hints)
    return most + 0.1 if is_shared and known.copies % 2 else (least + gone) / 2
