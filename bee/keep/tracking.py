"""What one result of a kept job means for its task's next fetch, and for the job."""

from dataclasses import replace

from bee.cache.states import HELD
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Renewal, Result
from bee.keep import lifetimes, next_fetch
from bee.keep.lifetimes import Evidence
from bee.keep.next_fetch import NextFetch, Rules
from bee.keep.state import KeepStats, RenewalState

_LOSS, _PURGED = 2, 8
"""A lost copy adds 2 and a present copy takes 1 off, so scattered evictions never reach 8."""


def remember(
    memory: RenewalState, result: Result, rules: Rules, chance: float
) -> tuple[RenewalState, NextFetch, Evidence]:
    evidence, known, failures = Evidence.NOTHING, None, 0
    if result.copy and result.cache in HELD:
        known, evidence = lifetimes.learn(
            memory.lifetime, result.copy, is_doubted=memory.is_doubted, is_shared=rules.is_shared
        )
        fetch = next_fetch.choose(known, rules, chance)
    else:
        failures = memory.failures + 1
        # A page that was warm and now fails may be part of a bad deploy.
        has_broken = memory.lifetime is not None and result.status == TaskStatus.FAILED
        may_pass = result.failed_at is not None or has_broken
        fetch = next_fetch.after_a_failure(memory.failures, may_pass, chance)
        # A lifetime outlasts an error, but the copy may not have.
        known = memory.lifetime and replace(memory.lifetime, is_guess=True)
        fetch = fetch._replace(refreshes=rules.refreshes)
    new = RenewalState(
        known,
        failures,
        fetch.rate,
        fetch.refreshes,
        parsed_at=memory.parsed_at,
        changed_at=memory.changed_at,
    )
    return new, fetch, evidence


def after_renewal(
    memory: RenewalState, renewal: Renewal, result: Result, now: float
) -> RenewalState:
    """Note what the fetch was asked to do. A change stays due after a failure that may pass."""
    changed_at = renewal.changed_at if result.failed_at is None else None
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
    for tasks, seconds in (
        (keeping.bounds, lifetimes.bound_to_share(memory.lifetime)),
        (keeping.learned, lifetimes.learned(memory.lifetime)),
    ):
        if seconds:
            # Two digits, so that there are few of them.
            key = str(seconds + -seconds % 10 ** max(len(str(seconds)) - 2, 0))
            tasks[key] = tasks.get(key, 0) + step
            if tasks[key] <= 0:
                del tasks[key]


def weigh(keeping: KeepStats, evidence: Evidence) -> None:
    if evidence == Evidence.STILL_THERE:
        keeping.suspicion = max(keeping.suspicion - 1, 0)
    elif evidence == Evidence.GONE_EARLY:
        keeping.suspicion += _LOSS
    if keeping.suspicion >= _PURGED:
        keeping.suspicion, keeping.rewarm_from = 0, 0
        keeping.rewarms += 1
