"""Learning how long a cache keeps a page, from the hits and misses that Bee meets.

Bee believes the headers, or `--ttl`, until what it sees says otherwise. There are three rules:

1. Two copies in a row end at the same age, the second just after a hit: that is the lifetime.
   One loss may be a purge, and a copy that was not asked for lately may have been evicted.
2. They end at the same age, but long after a hit: Bee asks twice as often. That leads to the first
   rule, or keeps the page in a cache that drops what nobody asks for, as nginx's `inactive` does.
3. Copies outlast a lifetime: it is forgotten.
"""

import math
from dataclasses import replace

from bee.cache.attempts import Copy
from bee.keep.state import Lifetime

TICK = 1.0
"""Caches count whole seconds, so a copy may last this much longer than it was told to."""
_OVERRUNS = 4
"""With no Age, a copy that seems to last too long may be a visitor's. So many in a row are not."""
_ABOUT = 0.75
"""Two copies ended at about the same age if the second had this part of the first's."""
_MORE_IDLE = 1.01
"""Each hit lets the next wait be a little longer, in case Bee asks more often than it must."""


def tolerance(seconds: float) -> float:
    """A lifetime is known well enough within this: each look to narrow it costs a request."""
    return max(2 * TICK, 0.05 * seconds)


def is_close(there: float, gone: float) -> bool:
    """Whether the second age comes so soon after the first that the two pin a lifetime down."""
    return gone - there <= 2 * tolerance(gone)


def is_settled(known: Lifetime) -> bool:
    return known.gone is not None and is_close(known.lived, known.gone)


def is_as_told(known: Lifetime) -> bool:
    return known.told is not None and known.lived == known.told


def learned(known: Lifetime | None) -> int | None:
    """Seconds, where Bee has found them out for itself."""
    return round(known.lived) if known and is_settled(known) and not is_as_told(known) else None


def hint(known: Lifetime | None) -> int | None:
    """An age just before which other pages should look, as this page's copy ended after it."""
    return int(known.last_hit) if known and known.last_hit is not None else learned(known)


def is_expected(known: Lifetime, age: float) -> bool:
    """Whether the page's lifetime explains that a copy of this age is gone."""
    return is_settled(known) and age >= known.lived - tolerance(known.lived)


def learn(
    known: Lifetime | None,
    copy: Copy,
    *,
    ttl: float | None = None,
    is_shared: bool = False,
    least: float = 0,
) -> Lifetime:
    """`ttl` is the user's word, and no lifetime under `least` is learned.

    `is_shared`: another task's refresh may replace this copy.
    """
    told, stored_at = round(ttl) if ttl else copy.lifetime, copy.fetched_at
    if copy.age is not None and (stored_at is None or copy.age > copy.at - stored_at + 2 * TICK):
        stored_at = copy.at - copy.age - TICK / 2
    if known is None:
        first = Lifetime(copy.at, stored_at or copy.at, stored_at is None, copy.age is not None)
        return _believe(first, told)
    # With no Age, a hit's max-age may be only what is left of it, as at Akamai.
    if (ttl or stored_at is not None) and _differs(known.told, told):
        known = _believe(known, told)
    is_same = not copy.was_forced and copy.age is not None
    if stored_at is None or (is_same and stored_at < known.stored_at + 2 * TICK):
        return _still_there(known, copy)
    is_anothers = is_shared and not copy.fetched_at and stored_at > known.seen_at + 2 * TICK
    if not (copy.was_forced or is_anothers or known.is_guess):
        known = _gone_by(known, stored_at - known.stored_at, least)
    return replace(
        known,
        seen_at=copy.at,
        stored_at=stored_at,
        is_guess=False,
        is_watched=False,
        has_age=copy.age is not None,
        copies=known.copies + 1,
    )


def _differs(told: int | None, now_told: int | None) -> bool:
    if told is None or now_told is None:
        return told != now_told
    return abs(told - now_told) > tolerance(told) / 2


def _believe(known: Lifetime, told: int | None) -> Lifetime:
    return replace(known, told=told, lived=told or 0, gone=told and told + TICK, overruns=0)


def _forget(known: Lifetime) -> Lifetime:
    """The headers get another chance if they tell of a longer life."""
    if known.told and known.told > known.lived:
        return _believe(known, known.told)
    return replace(known, lived=0, gone=None, overruns=0)


def _still_there(known: Lifetime, copy: Copy) -> Lifetime:
    # Only the previous fetch's age is proven: had the copy been stale then, it would be new now.
    if copy.age is not None and known.gone and known.seen_at - known.stored_at > known.gone + TICK:
        known = _forget(known)
    if learned(known) and copy.at - known.stored_at > _OVERRUNS * (known.lived + 2 * TICK):
        known = _forget(known)
    if known.lost_at and not is_close(known.lost_at, copy.at - known.stored_at):
        known = replace(known, is_watched=False)
        if known.has_age or is_settled(known):
            known = replace(known, lost_at=None, last_hit=None)
    return replace(
        known, seen_at=copy.at, most_idle=known.most_idle and known.most_idle * _MORE_IDLE
    )


def _gone_by(known: Lifetime, age: float, least: float) -> Lifetime:
    last_hit = known.seen_at - known.stored_at
    idle, was_just_seen = age - last_hit, is_close(last_hit, age) and last_hit >= least
    if known.has_age and idle < TICK:  # That hit was stale, and had the copy replaced.
        last_hit = max(last_hit - TICK, 0)
    if known.gone and is_expected(known, age):
        if learned(known) and known.lived <= last_hit < age <= known.gone + TICK:
            known = replace(known, lived=last_hit, gone=min(age, known.gone))
        overruns = 0 if is_close(known.lived, last_hit) else known.overruns + 1
        known = replace(known, lost_at=None, last_hit=None, overruns=overruns)
        return _forget(known) if overruns >= _OVERRUNS else known
    has_outlasted = known.lost_at is not None and not is_close(known.lost_at, last_hit)
    if has_outlasted and not known.overruns:  # A visitor may have hidden this copy's end.
        return replace(known, overruns=1)
    known = replace(known, overruns=0)
    is_again = known.lost_at is not None and age >= _ABOUT * known.lost_at and not has_outlasted
    if is_again and was_just_seen and not known.is_watched:
        unsuspected = replace(known, lost_at=None, last_hit=None, most_idle=None, copies=0)
        return replace(unsuspected, lived=last_hit, gone=age)
    if not was_just_seen and (is_again or idle >= (known.most_idle or math.inf)):
        known = replace(known, most_idle=idle / 2)
    # A purge finds some pages just seen, by chance, so a first early loss gives no hint.
    is_hint = was_just_seen and (known.lost_at or not known.gone)
    return replace(known, lost_at=age, last_hit=last_hit if is_hint else None)
