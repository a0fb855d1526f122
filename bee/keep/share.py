"""How much of a kept site the cache really holds, and what to do when that is less than believed.

Each task's last result is a belief. Spot checks test a random sample of those beliefs. One that
misses opens a doubt: more checks then measure the loss, and the share falls by that much. If the
loss is large, every page is looked at again, by priority. So one rule covers a flush, a purge of
one section, an outage and a wrong lifetime.

After such a sweep the loss is measured again. Meanwhile a few of the new copies are watched: asked
for so often that no cache would evict them. If those stay while the others go again, the cache is
too small, and Bee keeps only the most important pages and parks the rest. If they go too, the cause
is a lifetime or another purge, and Bee expects the other new copies to end at the same age.
"""

from typing import NamedTuple

from bee.keep.lifetimes import tolerance
from bee.keep.state import Doubt, ShareState

_CHECK_EVERY = 5
"""Seconds. A loss of half the site then escapes notice for 45 s once in 500 times."""
_PACE_SHARE = 0.1
"""The most of a slow pace, such as a Crawl-delay, that checks take while all is well."""
RECENT = 11
"""Seconds before a page is checked again. nginx enforces its `max_size` only every 10."""
_FEW, _ENOUGH, _MOST = 10, 30, 200
"""Checks: to act on a loss; to tell 10% from none, or from all; to measure any within 7 points."""
_LARGE = 0.1
"""A smaller loss is within the error that the share may have, and is left to the renewals."""
_RESTART_AT = 5
"""A miss counts 2 and a hit takes 1 off, so that scattered evictions do not restart a sweep."""
SWEEP_BATCH = 20_000
"""Tasks that are made due at once. Each claim sorts those that are."""
_SLACK = 20
"""Seconds after which requests that are overdue are taken to be lost, as by a restart."""
_SOME, _WATCHED = 3, 5
"""Fewer copies gone may be chance. So many more are watched, to cover sections that differ."""
_MARGIN = 0.7
"""Of the pages that the cache holds. The rest is room for visitors, for checks, and for error."""
_GROW_AFTER, _GROW_BY = 600, 1.5
"""The cache may have been enlarged. Each try that fails makes the next wait four times as long."""
_RETRY_EVERY = 20
"""Seconds between tries of some broken page, so that a repair shows within 2 minutes."""


class Seen(NamedTuple):
    """What a fetch found of a copy that was believed warm."""

    is_gone: bool | None
    is_early: bool = False
    """Before a lifetime that Bee knew, from an origin that works."""
    is_again: bool = False
    """As the page's last copy was, and after a time in which Bee did not ask for it."""
    watched_age: float | None = None
    """When it was last there, if it was watched. So eviction is not the cause."""


NOTHING = Seen(None)
"""The copy was replaced, or had expired as expected."""


class Site(NamedTuple):
    """A job's tasks now, and its pace."""

    believed: int
    broken: int
    total: int
    seconds_each: float
    """The least time between two requests."""


class Plan(NamedTuple):
    checks: int = 0
    is_measuring: bool = False
    """Whether to pick only among the doubted tasks."""
    sweeps: bool = False
    parks: bool = False
    checks_parked: bool = False
    retries: bool = False
    lifetime: float | None = None
    """An age at which to expect the end of each new copy whose last one went early."""

    @property
    def reads_every_task(self) -> bool:
        return self.sweeps or self.parks or self.lifetime is not None


def held(state: ShareState, believed: int) -> float:
    """The best estimate of the tasks whose copies the cache holds now."""
    missing = min(max(state.doubt.missing, 0), state.doubt.unchecked, believed)
    return believed - missing + min(max(state.parked_held, 0), state.parked)


def note(
    state: ShareState, seen: Seen, *, checked_at: float, is_random: bool, believed: int, now: float
) -> bool:
    """Take in a result for a task that was believed warm, and was last looked at `checked_at`.

    Return whether its new copy is to be watched.
    """
    doubt, is_gone = state.doubt, bool(seen.is_gone)
    is_doubted = checked_at < doubt.since and doubt.unchecked > 0
    if is_doubted:
        if seen == NOTHING:
            doubt.missing -= doubt.missing / doubt.unchecked
        elif is_random:
            # Each check alone would say that all are missing, or none. This is their mean.
            doubt.checks, doubt.misses = doubt.checks + 1, doubt.misses + is_gone
            guess = doubt.unchecked * is_gone
            doubt.missing += (guess - doubt.missing) / min(doubt.checks + 1, _MOST)
            doubt.absent += (guess - doubt.absent) / doubt.checks
        doubt.unchecked, doubt.missing = doubt.unchecked - 1, doubt.missing - is_gone
        doubt.gone, doubt.early = doubt.gone + is_gone, doubt.early + seen.is_early
        doubt.again += seen.is_again
    if age := seen.watched_age:
        alike = [one for one in state.watched_ages if abs(one - age) <= 2 * tolerance(age)]
        state.watched_ages, state.may_be_evicting = [*alike, age], False
    if (
        is_gone and state.parked_checks >= _ENOUGH
    ):  # In a full cache, the new copy takes another's place.
        state.parked_held = max(state.parked_held - 1, 0)
    is_surprise = seen.is_early or seen.is_again or (is_gone and is_random)
    if doubt.is_sweeping and not is_doubted and (is_surprise or seen.is_gone is False):
        doubt.surprise = max(doubt.surprise + (2 if is_surprise else -1), 0)
    if (is_surprise and not doubt.is_open) or doubt.surprise >= _RESTART_AT:
        _open(state, believed - 1, now)
    is_new_loss = is_doubted and is_gone and state.room is None
    return state.may_watch and is_new_loss and _SOME <= doubt.gone < _SOME + _WATCHED


def note_lapse(state: ShareState, checked_at: float) -> None:
    note(state, NOTHING, checked_at=checked_at, is_random=False, believed=0, now=0)


def note_parked(state: ShareState, *, is_held: bool, believed: int) -> None:
    """Take in a random check of a parked task. In the calm, those tell the cache's size best."""
    checks = state.parked_checks + 1
    state.parked_checks = min(checks, _MOST // 2)
    state.parked_held += (state.parked * is_held - state.parked_held) / state.parked_checks
    if state.room is not None and checks in (_ENOUGH, _MOST // 2) and not state.has_grown:
        state.room, state.must_park = max(round(_MARGIN * held(state, believed)), 1), True


def note_failure(state: ShareState, *, has_failed: bool) -> None:
    state.failing += (has_failed - state.failing) / _FEW


def note_lifetime(state: ShareState) -> None:
    """A lifetime that Bee has just learned may explain what it took for eviction."""
    if state.room is not None:
        state.room, state.must_park = None, True


def is_failing(state: ShareState) -> bool:
    return state.failing > 1 / 2


def plan(state: ShareState, site: Site, now: float) -> Plan:
    """Decide what is to be done now, and count it as done."""
    if state.doubt.is_open:
        _judge(state, site, now)
    elif state.recheck_at is not None and now >= state.recheck_at:
        _open(state, site.believed, now)
    elif state.room is not None and now >= state.grow_at:
        _grow(state, site, now)
    doubt, state.may_watch = state.doubt, _WATCHED * site.seconds_each < 1
    every = max(_CHECK_EVERY, site.seconds_each / _PACE_SHARE)

    def are_done(count: int, since: float) -> bool:
        return count <= 0 or now - since > _SLACK + 3 * count * site.seconds_each

    checks, is_measuring = 0, doubt.is_open and not _is_measured(doubt)
    if is_measuring and are_done(state.checks_out, state.checked_at):
        checks = _FEW if doubt.checks < _ENOUGH else _ENOUGH
    elif not is_measuring and now - state.checked_at >= every:
        checks = 1
    parked_every = every / 2 if state.parked_checks < _MOST // 2 else every
    planned = Plan(
        checks,
        is_measuring,
        sweeps=doubt.is_sweeping and are_done(doubt.unchecked - doubt.unswept, doubt.swept_at),
        parks=state.must_park,
        checks_parked=state.parked > 0 and now - state.parked_checked_at >= parked_every,
        retries=site.broken > 0 and now - state.retried_at >= max(_RETRY_EVERY, every),
        lifetime=max(state.watched_ages) if len(state.watched_ages) >= _WATCHED else None,
    )
    state.watched_ages = [] if planned.lifetime else state.watched_ages
    state.checked_at = now if checks else state.checked_at
    state.next_check_at = state.checked_at + every
    state.parked_checked_at = now if planned.checks_parked else state.parked_checked_at
    state.retried_at = now if planned.retries else state.retried_at
    return planned


def watched_since(lifetime: float, now: float) -> float:
    """When the loss was found that began the watch. Older copies have outlasted that loss."""
    return now - lifetime - tolerance(lifetime) - RECENT


def is_much(site: Site) -> bool:
    """Whether so many pages are broken that even those which seem to be so for good are tried."""
    return site.broken >= _LARGE * site.total


def note_checks_sent(state: ShareState, count: int) -> None:
    """For checks that measure a loss."""
    state.checks_out = count
    state.doubt.is_exhausted |= not count


def note_swept(state: ShareState, unchecked: int, now: float) -> None:
    """`unchecked` is as the rows have it. A batch of those has been made due."""
    doubt = state.doubt
    doubt.unchecked, doubt.unswept, doubt.swept_at = unchecked, max(unchecked - SWEEP_BATCH, 0), now


def note_parking(state: ShareState, parked: int, believed: int, now: float) -> None:
    """The rows now agree with `room`. After evictions, those that are kept are looked at again."""
    if state.found is None:  # The cache is full, and holds as many as before.
        state.parked_held = max(state.parked_held + parked - state.parked, 0)
    else:
        share_held = min(state.found / max(parked + believed, 1), 1)
        state.parked_held, state.parked_checks = max(state.found - believed, 0), _FEW
        _open(state, believed, now)
        state.doubt.missing, state.doubt.is_sweeping = (1 - share_held) * believed, True
        state.doubt.unswept = believed
    state.parked, state.must_park, state.found = parked, False, None


def _open(state: ShareState, believed: int, now: float) -> None:
    missing = min(max(state.doubt.missing, 0), state.doubt.unchecked)
    state.doubt = Doubt(since=now, doubted=believed, unchecked=believed, missing=missing)
    state.doubt.is_open, state.checks_out, state.recheck_at = True, 0, None


def _is_measured(doubt: Doubt) -> bool:
    is_plain = doubt.checks >= _ENOUGH and doubt.misses in (0, doubt.checks)
    is_small = doubt.checks >= _MOST / 2 and doubt.misses < _LARGE * doubt.checks
    return (
        doubt.is_exhausted or doubt.unchecked <= 0 or doubt.checks >= _MOST or is_plain or is_small
    )


def _judge(state: ShareState, site: Site, now: float) -> None:
    doubt = state.doubt
    missing = min(max(doubt.missing, 0), doubt.unchecked)
    loss = (doubt.gone + missing) / max(doubt.doubted, 1)
    # A sweep would blur the measure of a loss that may be eviction.
    is_known = _is_measured(doubt) or doubt.checks >= (_ENOUGH if state.may_be_evicting else _FEW)
    if not doubt.is_sweeping and is_known and loss >= _LARGE and doubt.gone >= _SOME:
        doubt.is_sweeping, doubt.unswept = True, doubt.unchecked
        _note_loss(state, site, now)
    elif doubt.unchecked <= 0 if doubt.is_sweeping else _is_measured(doubt):
        if doubt.is_sweeping:
            state.recheck_at = now + RECENT
        else:
            state.may_be_evicting = False
        doubt.is_open = doubt.is_sweeping = False


def _note_loss(state: ShareState, site: Site, now: float) -> None:
    doubt, is_first = state.doubt, not state.may_be_evicting
    state.losses += is_first and state.room is None and 2 * doubt.early > doubt.gone
    state.may_be_evicting = True
    if is_first or 2 * doubt.again <= doubt.gone:
        return
    still_held = site.believed - doubt.absent
    state.room = max(round(_MARGIN * still_held), site.believed // _FEW, 1)
    state.found = still_held + state.parked_held
    state.must_park, doubt.is_sweeping = True, False
    state.grow_wait = 4 * state.grow_wait if state.has_grown else state.grow_wait or _GROW_AFTER
    state.grow_at, state.has_grown = now + state.grow_wait, False


def _grow(state: ShareState, site: Site, now: float) -> None:
    assert state.room is not None
    if state.has_grown:  # The last step held, so the cache has changed.
        state.grow_wait = _GROW_AFTER
    room = round(_GROW_BY * state.room) + 1
    state.room = room if room < site.believed + state.parked else None
    state.must_park = state.has_grown = True
    state.grow_at, state.recheck_at = now + _GROW_AFTER / _FEW, now + 2 * RECENT
