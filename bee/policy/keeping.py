"""What one result of a kept job means for its task's next visit, and for the job."""

from dataclasses import replace

from bee.model.keeping import Keeping, Memory
from bee.model.states import WARM
from bee.model.work import Result
from bee.policy import lifetimes, renewals
from bee.policy.lifetimes import Finding
from bee.policy.renewals import Rules, Visit

_LOSS, _PURGED = 2, 8
"""A copy that went early counts twice what one that is there does, so evictions come to nothing."""


def remember(
    memory: Memory, result: Result, rules: Rules, chance: float
) -> tuple[Memory, Visit, Finding]:
    finding, known, failures = Finding.NOTHING, None, 0
    if result.copy and result.cache in WARM:
        known, finding = lifetimes.learn(
            memory.lifetime, result.copy, is_doubted=memory.is_doubted, is_shared=rules.is_shared
        )
        visit = renewals.next_visit(known, rules, chance)
    else:
        failures = memory.failures + 1
        visit = renewals.after_a_failure(memory.failures, result.failed_at is not None, chance)
        # A lifetime outlasts an error, but the copy may not have.
        known = memory.lifetime and replace(memory.lifetime, is_guess=True)
        visit = visit._replace(refreshes=rules.refreshes)
    # A change is not dealt with by a visit that may work later.
    changed_at = result.changed_at if result.failed_at is None else None
    new = Memory(
        known,
        failures,
        visit.rate,
        visit.refreshes,
        parsed_at=result.parsed_at or memory.parsed_at,
        changed_at=changed_at or memory.changed_at,
    )
    return new, visit, finding


def count(keeping: Keeping, memory: Memory, step: int) -> None:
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


def weigh(keeping: Keeping, finding: Finding) -> None:
    if finding == Finding.STILL_THERE:
        keeping.suspicion = max(keeping.suspicion - 1, 0)
    elif finding == Finding.GONE_EARLY:
        keeping.suspicion += _LOSS
    if keeping.suspicion >= _PURGED:
        keeping.suspicion, keeping.rewarm_from = 0, 0
        keeping.rewarms += 1
