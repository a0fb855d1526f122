"""Learning how long a cache keeps a page, from the hits and misses that Bee meets.

The lifetime lies between two ages: one at which a copy was still there, and one at which it was
gone. Headers give the first pair, and fetches move it.

A miss always bounds the lifetime from above. A hit proves less. Without an `Age` it may be a copy
that a visitor fetched meanwhile, and with one it may be a stale copy that is being replaced.
"""

import math
from dataclasses import replace

from bee.cache.attempts import Copy
from bee.keep.state import Lifetime

TICK = 1.0
"""Caches count whole seconds, so a copy may last this much longer than it was told to."""
_SAME_COPY = 2.0
"""Two answers from one copy disagree by less than this on when it was stored."""
_FAR_LONGER = 3
"""With no Age, a hit just past a lifetime may be a visitor's copy. One at three times it is not."""
_LEAST_IDLE = 5
"""Seconds. A loss after less has another cause than that nobody asked."""
_MORE_IDLE = 1.03
"""Each fetch tries a little longer, in case the loss had another cause."""


def tolerance(seconds: float) -> float:
    """A lifetime is known well enough within this: each look to narrow it costs a request."""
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
    known: Lifetime | None,
    copy: Copy,
    *,
    ttl: float | None = None,
    may_shorten: bool = True,
    is_shared: bool = False,
) -> Lifetime:
    """One early loss is taken for a purge. A second in a row teaches, if `may_shorten`.

    `ttl` is the user's word, in place of the headers'. `is_shared`: another task's refresh may
    replace this copy.
    """
    copy = copy._replace(lifetime=round(ttl)) if ttl else copy
    stored_at = copy.fetched_at
    if copy.age is not None and (stored_at is None or copy.age > copy.at - stored_at + _SAME_COPY):
        stored_at = copy.at - copy.age - TICK / 2
    if known is None:
        first = Lifetime(copy.at, stored_at or copy.at, is_guess=stored_at is None)
        return _as_told(replace(first, has_age=copy.age is not None), copy.lifetime)
    # With no Age, a hit's max-age may be only what is left of it, as at Akamai.
    if (ttl or stored_at is not None) and _differs(known.told, copy.lifetime):
        known = _as_told(known, copy.lifetime)
    is_same = not copy.was_forced and copy.age is not None
    if stored_at is None or (is_same and stored_at < known.stored_at + _SAME_COPY):
        return _still_there(known, copy)
    age = stored_at - known.stored_at
    is_anothers = is_shared and not copy.fetched_at and stored_at > known.seen_at + _SAME_COPY
    if copy.was_forced or is_anothers or known.is_guess:
        if copy.was_forced and known.gone and known.seen_at > known.stored_at + known.gone:
            known = replace(known, overruns=known.overruns + 1)
            known = _as_told(known, known.told) if known.overruns >= _FAR_LONGER else known
    elif is_early(known, age) and not (may_shorten and (known.lost_at or not is_settled(known))):
        known = replace(known, lost_at=age)
    else:
        longest = 0 if is_early(known, age) else known.longest
        known = replace(_gone_by(known, age), lost_at=None, longest=longest)
    return replace(
        known,
        seen_at=copy.at,
        stored_at=stored_at,
        is_guess=False,
        has_age=copy.age is not None,
        longest_idle=0,
        copies=known.copies + 1,
    )


def is_early(known: Lifetime, age: float) -> bool:
    """Whether a copy of this age should be there."""
    sure = (
        known.lived - tolerance(known.lived) if is_settled(known) else known.longest / _FAR_LONGER
    )
    return not known.is_guess and age < sure


def _differs(told: int | None, now_told: int | None) -> bool:
    if told is None or now_told is None:
        return told != now_told
    return abs(told - now_told) > tolerance(told) / 2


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
        longest=max(known.longest, age),
        lost_at=known.lost_at if age < (known.lost_at or 0) else None,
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
