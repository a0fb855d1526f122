"""Learning how long a cache keeps a page, from the hits and misses that Bee meets.

The lifetime lies between two ages: one at which a copy was still there, and one at which it was
gone. Headers give the first pair, and fetches move it.

A miss always bounds the lifetime from above. A hit proves less. Without an `Age` it may be a copy
that a visitor fetched meanwhile, and with one it may be a stale copy that is being replaced.
"""

import math
from dataclasses import replace
from enum import Enum, auto

from bee.cache.attempts import Copy
from bee.keep.state import Lifetime

TICK = 1.0
"""Caches count whole seconds, so a copy may last this much longer than it was told to."""
_SAME_COPY = 2.0
_FAR_LONGER = 3
_LEAST_IDLE = 5
_MORE_IDLE = 1.03
"""Each fetch tries a little longer, in case the loss had another cause."""


class Evidence(Enum):
    NOTHING = auto()
    STILL_THERE = auto()
    GONE_EARLY = auto()


def tolerance(seconds: float) -> float:
    return max(2 * TICK, 0.05 * seconds)


def is_settled(known: Lifetime) -> bool:
    is_close = known.gone is not None and known.gone - known.lived <= tolerance(known.gone)
    return is_close and (known.is_confirmed or is_as_told(known))


def is_as_told(known: Lifetime) -> bool:
    return known.told is not None and known.lived == known.told


def learned(known: Lifetime | None) -> int | None:
    """Seconds, where Bee has found them out for itself."""
    return round(known.lived) if known and is_settled(known) and not is_as_told(known) else None


def bound_to_share(known: Lifetime | None) -> int | None:
    """An age by which its copies are gone, where its headers do not say so."""
    return math.ceil(known.gone) if known and known.gone and not is_as_told(known) else None


def learn(
    known: Lifetime | None, copy: Copy, *, is_doubted: bool = False, is_shared: bool = False
) -> tuple[Lifetime, Evidence]:
    """`is_doubted`: the whole site seems to have been purged. `is_shared`: others refresh it."""
    stored_at = copy.fetched_at
    if copy.age is not None and (stored_at is None or copy.age > copy.at - stored_at + _SAME_COPY):
        stored_at = copy.at - copy.age - TICK / 2
    if known is None:
        first = Lifetime(copy.at, stored_at or copy.at, is_guess=stored_at is None)
        return _as_told(
            replace(first, has_age=copy.age is not None), copy.lifetime
        ), Evidence.NOTHING
    if _differs(known.told, copy.lifetime):
        known = _as_told(known, copy.lifetime)
    expected = not known.is_guess and is_settled(known)
    is_same = stored_at is None or (
        not copy.was_forced and copy.age is not None and stored_at < known.stored_at + _SAME_COPY
    )
    if stored_at is None or is_same:
        is_early = expected and copy.at - known.stored_at < known.lived
        known = _still_there(known, copy)
        return known, Evidence.STILL_THERE if is_early else Evidence.NOTHING
    age = stored_at - known.stored_at
    is_anothers = is_shared and not copy.fetched_at and stored_at > known.seen_at + _SAME_COPY
    was_forced = copy.was_forced or is_anothers
    is_early = expected and not was_forced and age < known.lived - tolerance(known.lived)
    is_excused = is_doubted and not known.was_excused
    if not (was_forced or known.is_guess or is_excused):
        known = _gone_by(known, age)
    elif copy.was_forced and known.gone and known.seen_at > known.stored_at + known.gone:
        known = replace(known, overruns=known.overruns + 1)
        known = _as_told(known, known.told) if known.overruns >= _FAR_LONGER else known
    known = replace(
        known,
        seen_at=copy.at,
        stored_at=stored_at,
        is_guess=False,
        has_age=copy.age is not None,
        longest_idle=0,
        copies=known.copies + 1,
        was_excused=is_excused,
    )
    return known, Evidence.GONE_EARLY if is_early and not is_doubted else Evidence.NOTHING


def _differs(told: int | None, now_told: int | None) -> bool:
    if told is None or now_told is None:
        return told != now_told
    return abs(told - now_told) > TICK


def _as_told(known: Lifetime, told: int | None) -> Lifetime:
    gone = told + TICK if told else None
    return replace(known, told=told, lived=told or 0, gone=gone, is_confirmed=False, overruns=0)


def _still_there(known: Lifetime, copy: Copy) -> Lifetime:
    age, age_before = copy.at - known.stored_at, known.seen_at - known.stored_at
    known = replace(
        known,
        seen_at=copy.at,
        longest_idle=max(known.longest_idle, copy.at - known.seen_at),
        most_idle=known.most_idle and known.most_idle * _MORE_IDLE,
    )
    gone, told = known.gone, known.told
    is_sure = copy.age is not None
    # Only the previous fetch's age is proven: had the copy been stale then, it would be new now.
    has_outlived = gone and (age_before > gone + TICK if is_sure else age > _FAR_LONGER * gone)
    if has_outlived and gone and told and told > max(gone, age_before * is_sure):
        return _as_told(known, told)
    if has_outlived and is_sure:
        return replace(known, lived=age_before, gone=None, is_confirmed=False)
    if is_sure and not is_settled(known):
        return replace(known, lived=max(known.lived, min(age_before, gone or age_before)))
    return known


def _gone_by(known: Lifetime, age: float) -> Lifetime:
    last_hit, gone = known.seen_at - known.stored_at, known.gone
    idle = age - last_hit
    if known.has_age and idle < _SAME_COPY and last_hit:  # That hit was stale, and had it replaced.
        last_hit = 0
    if gone and age > gone + tolerance(gone):
        overruns = known.overruns + 1 if age > _FAR_LONGER * gone and not known.has_age else 0
        if overruns < _FAR_LONGER:
            return replace(known, overruns=overruns)
        return replace(known, lived=0, gone=age, is_confirmed=False, overruns=0)
    if gone and is_settled(known) and age >= known.lived - TICK:
        return replace(known, overruns=0, most_idle=known.most_idle if is_as_told(known) else None)
    if gone is None and not known.has_age:  # Visitors may have renewed it any number of times.
        last_hit = 0
    return replace(
        known,
        lived=max(known.lived if known.lived < age - TICK else 0, last_hit),
        gone=min(age, gone or age),
        is_confirmed=gone is not None and not is_settled(known),
        most_idle=max(idle / 2, _LEAST_IDLE) if idle > known.longest_idle else None,
        overruns=0,
    )
