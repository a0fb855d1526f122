"""When a kept page is next fetched, and whether that fetch carries the refresh header."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bee.keep.lifetimes import TICK, is_as_told, is_settled, learned, tolerance
from bee.keep.state import Lifetime

_SOONEST, _LATEST = 1.1, 86400
"""Bounds on every wait."""
_FIRST_LOOK = 5
_GROWTH = 0.3
_REFRESH_FROM, _REFRESH_BY = 0.83, 0.88
"""Parts of a lifetime. Chance picks between them, so that pages warmed together drift apart."""
_FOLLOW_AT = 0.92
_AUDIT_EVERY = 4
_RETEST_EVERY = 20
_BLIND_POLL = 0.4
_LAPSES_AFTER = 3
_REQUESTS_A_COPY = 2 + 1 / _AUDIT_EVERY
_FIRST_RETRY, _LAST_RETRY = 5, 3600
_FIRST_LOOK_AGAIN, _LAST_LOOK_AGAIN = 60, 6 * 3600


class Rules(NamedTuple):
    refreshes: bool
    ttl: float | None = None
    hints: Sequence[float] = ()
    """Ages by which other pages of the job were gone, in rising order."""
    is_shared: bool = False
    """Whether another profile's refresh may replace this one's copy too."""
    follows: bool = False
    """Whether that other profile is refreshed first."""


class NextFetch(NamedTuple):
    """Seconds count from the last fetch."""

    due_in: float
    lapses_in: float
    """If it has not been made by then, the page no longer counts as warm."""
    refreshes: bool = False
    rate: float = 0


def after_a_failure(failures: int, may_pass: bool, chance: float) -> NextFetch:
    """For a page that is broken or that no cache keeps. `may_pass` is for a 5xx and its like."""
    first, last = (_FIRST_RETRY, _LAST_RETRY) if may_pass else (_FIRST_LOOK_AGAIN, _LAST_LOOK_AGAIN)
    wait = _bounded(
        min(first * 2.0 ** min(failures, 20) * (1 + chance / 5), last * (1 - chance / 5))
    )
    return NextFetch(wait, 2 * wait + _FIRST_LOOK_AGAIN, rate=1 / wait)


def hints_among(ages: Iterable[float]) -> list[float]:
    hints: list[float] = []
    for age in sorted(ages):
        if not hints or age > 1.25 * hints[-1]:
            hints.append(age)
    return hints[:8]


def choose(known: Lifetime, rules: Rules, chance: float) -> NextFetch:
    age = known.seen_at - known.stored_at
    gone = rules.ttl + TICK if rules.ttl else known.gone
    look = _blind_look(age, gone, known, rules, chance)
    if gone and not known.is_guess:
        look = _look_at_expiry(age, gone, known) or look
    if not rules.ttl and not known.is_guess:
        look = min(look, _look_to_learn(age, known, rules, chance) or look)
    if known.most_idle and not rules.ttl:
        look = min(look, age + known.most_idle)

    life = rules.ttl or _safe_lifetime(known, age)
    refresh = None
    if rules.refreshes and life:
        share = _REFRESH_FROM + (_REFRESH_BY - _REFRESH_FROM) * chance
        refresh = 0 if known.is_guess else life * share
        if rules.is_shared and rules.follows and known.has_age and age < _REFRESH_BY * life:
            look, refresh = min(look, _FOLLOW_AT * life), None
    due_in = _bounded(min(look, look if refresh is None else refresh) - age)
    # A copy with no known lifetime counts as warm for twice the wait until its next fetch.
    left = gone - age if gone and age < gone and not known.is_guess else 2 * due_in
    refreshes = refresh is not None and refresh <= max(look, age + _SOONEST)
    interval = (gone or age + due_in) * (_REFRESH_FROM if rules.refreshes else 1)
    rate = max(_REQUESTS_A_COPY / interval, 1 / _LATEST)
    return NextFetch(due_in, max(left, due_in) + _LAPSES_AFTER, refreshes, rate)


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
    step = max(_BLIND_POLL * life, age / 10) if life else max(_GROWTH * age, _FIRST_LOOK)
    return age + step * (0.8 + 0.4 * chance)


def _look_to_learn(age: float, known: Lifetime, rules: Rules, chance: float) -> float | None:
    gone = known.gone
    if is_settled(known):
        # Headers may be wrong, and a cache may be set anew.
        shorter = [hint for hint in rules.hints if hint < 0.8 * known.lived]
        is_suspect = shorter and is_as_told(known) and not known.has_age
        if known.copies % (2 if is_suspect else _AUDIT_EVERY) or known.longest_idle:
            return None
        if shorter:
            return shorter[int(chance**2 * len(shorter))]
        # With no Age, an early loss shows only until a visitor refills the cache. So the look is
        # spread, on a log scale, from 75% of the lifetime down to a thirtieth of that.
        return known.lived * (0.75 - chance / 4 if known.has_age else 0.75 / 30**chance)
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
