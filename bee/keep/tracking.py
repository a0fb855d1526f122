"""What one result of a kept job means for its task's next fetch, and for the job."""

from dataclasses import replace
from typing import NamedTuple

from bee.cache import causes
from bee.cache.states import HELD
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Renewal, Result
from bee.keep import lifetimes, next_fetch, share
from bee.keep.next_fetch import NextFetch, Rules
from bee.keep.share import NOTHING, Seen
from bee.keep.state import KeepStats, RenewalState

TOO_SHORT = 5
"""Seconds. Each renewal leaves a gap of about one, which is a large part of such a lifetime."""
_LEAST_IDLE, _TOUCHES_A_SECOND = 20, 2
"""In a full cache the kept pages are asked for this often, so that the others go first."""
_QUIET = 30
"""Seconds without a guess after a large loss. Guesses would evict pages while Bee measures that."""
_WATCHED_FOR = 4
"""Seconds. A tiny cache evicts even a watched copy, but sooner."""
_PARKED_WAIT = 86400
_FITS_ANY_CACHE = 10


class Before(NamedTuple):
    """A task as its result finds it."""

    memory: RenewalState
    is_counted: bool
    """Whether the job counts it as warm."""
    has_lapsed: bool
    is_spot_check: bool = False
    is_parked: bool = False


def record(
    stats: KeepStats,
    before: Before,
    result: Result,
    rules: Rules,
    *,
    believed: int,
    now: float,
    chance: float,
) -> tuple[RenewalState, NextFetch]:
    """Move the job's statistics by one result. Return the task's new state and its next fetch."""
    state, memory = stats.share, before.memory
    rules = next_fetch.with_hints(rules, {int(age): tasks for age, tasks in stats.hints.items()})
    if state.doubt.is_sweeping or state.may_be_evicting:
        rules = rules._replace(round_seconds=max(rules.round_seconds, _QUIET))
    # So many pages can overflow a tiny cache within seconds, which looks like a short lifetime.
    if believed > _FITS_ANY_CACHE:
        rules = rules._replace(least_life=min((share.RECENT, *rules.hints)))
    is_watched = False
    if before.is_counted:
        seen = _seen(before, result, rules)
        facts = {"checked_at": memory.checked_at, "now": now}
        is_watched = share.note(
            state, seen, is_random=before.is_spot_check, believed=believed, **facts
        )
    state.checks_out -= before.is_spot_check and before.is_counted
    share.note_failure(
        state, has_failed=result.status == TaskStatus.FAILED or bool(result.failed_at)
    )
    if state.room is not None:
        rules = rules._replace(most_idle=max(_LEAST_IDLE, state.room / _TOUCHES_A_SECOND))
    new, fetch = _remember(memory, result, rules, chance, is_watched=is_watched)
    if lifetimes.learned(new.lifetime) and not lifetimes.learned(memory.lifetime):
        share.note_lifetime(state)
    if before.is_parked and result.copy:
        if before.is_spot_check:
            share.note_parked(state, is_held=result.copy.fetched_at is None, believed=believed)
        fetch = NextFetch(_PARKED_WAIT * (1 - chance / 2), 2 * _PARKED_WAIT)
    state.parked -= before.is_parked and not result.copy
    # The result may have waited long to be recorded.
    late = max(now - result.copy.at, 0) if result.copy else 0
    fetch = fetch._replace(due_in=fetch.due_in - late, lapses_in=fetch.lapses_in - late)
    new = replace(new, checked_at=now, rate=fetch.rate, refreshes=fetch.refreshes)
    count(stats, memory, -1)
    count(stats, new, 1)
    return new, fetch


def _seen(before: Before, result: Result, rules: Rules) -> Seen:
    known, copy = before.memory.lifetime, result.copy
    if before.has_lapsed or (copy.was_forced if copy else before.memory.refreshes):
        return NOTHING
    if not (copy and known) or (known.is_guess and copy.fetched_at):
        return Seen(is_gone=True)
    if copy.fetched_at is None:
        return Seen(is_gone=False)
    age = copy.fetched_at - known.stored_at
    last_hit = known.seen_at - known.stored_at
    was_just_seen = lifetimes.is_close(last_hit, age)
    if known.is_watched and was_just_seen and last_hit >= _WATCHED_FOR:
        return Seen(is_gone=True, watched_age=last_hit)
    ends = [*rules.hints, *[last_hit] * bool(known.lost_at and was_just_seen)]
    fits = any(rules.least_life <= end < age and lifetimes.is_close(end, last_hit) for end in ends)
    if fits or lifetimes.is_expected(known, age):
        return Seen(is_gone=True)
    return Seen(True, is_early=lifetimes.is_settled(known), is_again=known.lost_at is not None)


def _remember(
    memory: RenewalState, result: Result, rules: Rules, chance: float, *, is_watched: bool
) -> tuple[RenewalState, NextFetch]:
    new = RenewalState(parsed_at=memory.parsed_at, changed_at=memory.changed_at)
    # A page that was warm and now fails may be part of a bad deploy.
    has_broken = memory.lifetime is not None and result.status == TaskStatus.FAILED
    retry = next_fetch.after_a_failure(
        memory.failures, bool(result.failed_at or has_broken), chance
    )
    if not (result.copy and result.cache in HELD):
        # A lifetime outlasts an error, but the copy may not have.
        lifetime = memory.lifetime and replace(memory.lifetime, is_guess=True)
        new = replace(new, lifetime=lifetime, failures=memory.failures + 1)
        return new, retry._replace(refreshes=rules.refreshes)
    known = lifetimes.learn(
        memory.lifetime,
        result.copy,
        ttl=rules.ttl,
        is_shared=rules.is_shared,
        least=rules.least_life,
    )
    if is_watched and known.lost_at:
        known = replace(known, is_watched=True)
    fetch = next_fetch.choose(known, rules, chance)
    life = next_fetch.lifetime_of(known)
    new = replace(new, lifetime=known, is_too_short=life is not None and life < TOO_SHORT)
    if result.failed_at is None:
        return new, fetch
    # The refresh failed, and the cache still holds the copy.
    due_in = max(min(retry.due_in, fetch.lapses_in), fetch.due_in)
    return replace(new, failures=memory.failures + 1), fetch._replace(due_in=due_in)


def after_renewal(
    memory: RenewalState, renewal: Renewal, result: Result, now: float
) -> RenewalState:
    """Note what the fetch was asked to do. A change stays due while visitors get the old copy."""
    is_due = result.failed_at is not None or causes.OLD in (result.reason or "")
    changed_at = None if is_due else renewal.changed_at
    parsed_at = now if renewal.reads_links else memory.parsed_at
    return replace(memory, parsed_at=parsed_at, changed_at=changed_at or memory.changed_at)


def renewal_of(
    memory: RenewalState | None, changed_at: float | None, read_at: float | None, has_failed: bool
) -> Renewal | None:
    """How a task is to be fetched. None in the first pass, where it is like any job's task.

    `changed_at` is the page's latest change, and `read_at` the start of the job's latest rescan.
    """
    if memory is None and changed_at is None and read_at is None:
        return None
    known = memory or RenewalState()
    change = changed_at if changed_at and changed_at > known.changed_at else None
    # A fetch that failed read no links, so the next one does.
    reads_links = known.failures > 0 or known.parsed_at < (read_at or 0)
    return Renewal(memory is None, known.refreshes, change, reads_links, has_failed)


def renewal_of_source(read_at: float | None) -> Renewal | None:
    """In a rescan, a copy of a sitemap from before it is an old one."""
    return Renewal(True, False, read_at, False) if read_at else None


def count(keeping: KeepStats, memory: RenewalState, step: int) -> None:
    """Add a task's memory to its job's sums, or with -1 take it out."""
    keeping.rate = max(keeping.rate + step * memory.rate, 0)
    keeping.too_short += step * memory.is_too_short
    if (hint := lifetimes.hint(memory.lifetime)) is not None:
        _count_as(keeping.hints, hint - hint % _unit(hint, digits=3), step)
    if life := lifetimes.learned(memory.lifetime):
        _count_as(keeping.learned, life + -life % _unit(life, digits=2), step)


def _unit(seconds: int, digits: int) -> int:
    """Ages are rounded to a few digits, so that there are few of them."""
    return int(10 ** max(len(str(seconds)) - digits, 0))


def _count_as(tasks: dict[str, int], seconds: int, step: int) -> None:
    key = str(seconds)
    tasks[key] = tasks.get(key, 0) + step
    if tasks[key] <= 0:
        del tasks[key]
