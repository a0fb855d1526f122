"""Keeping each job queue's short buffer filled from PostgreSQL."""

import math
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from bee.db.database import Database
from bee.jobs import claims, quarantine
from bee.jobs.frontier import Frontier, Refill
from bee.jobs.tasks import Work
from bee.keep import renewals
from bee.leader.active_jobs import ActiveJob
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import JobQueue
from bee.tenants import organisations

_SECONDS_AHEAD = 2
"""Short, so that a raised priority soon tells; long enough to ride out a slow transaction."""
_FASTEST_REQUEST = 0.01
_REFRESH_FIRST = 10
"""Seconds. A longer refresh shares the lanes, or the site's copies would expire meanwhile."""
_MOST_FOR_ONE = 3000
_MOST_FOR_ALL = 10_000


def feed(
    frontier: Frontier,
    database: Database,
    epoch: str,
    jobs: Mapping[str, ActiveJob],
    lease: float,
    due: Sequence[JobQueue] = (),
) -> None:
    states = frontier.survey([*{*frontier.pop_running_low(), *due}])
    depths = {
        job_queue: state.lanes if job_queue.of_sources else _depth(state, len(jobs))
        for job_queue, state in states.items()
    }
    # A source that waits for another host's lane is polling it, so few may do so at once.
    held = {s: state.buffered + state.continuing * s.of_sources for s, state in states.items()}
    wanted = {s: depths[s] - held[s] for s in states if depths[s] > held[s]}

    def claim(database: Database, job_ids: set[str]) -> dict[JobQueue, list[Work]]:
        theirs = {
            job_queue: count for job_queue, count in wanted.items() if job_queue.job_id in job_ids
        }
        return database.run(_claim_within_credits, theirs, jobs, lease)

    runs = quarantine.for_jobs(frontier.store, database, {s.job_id for s in wanted}, claim)
    claimed = {job_queue: items for _, run in runs for job_queue, items in run.items()}
    refills = []
    for job_queue, depth in depths.items():
        items = claimed.get(job_queue, [])
        refills.append(
            Refill(job_queue, items, depth, drained=len(items) < wanted.get(job_queue, 0))
        )
    frontier.fill(epoch, refills)


def _claim_within_credits(
    connection: sa.Connection,
    wanted: dict[JobQueue, int],
    jobs: Mapping[str, ActiveJob],
    lease: float,
) -> dict[JobQueue, list[Work]]:
    """A credit is spent on a result, so no more is claimed than could be paid for."""
    allowed = dict(wanted)
    for refresh in filter(_goes_first, jobs.values()):
        allowed.pop(JobQueue(refresh.refresh_of or ""), None)
    unpledged: dict[int, int | None] = {}
    for job_queue in allowed:
        job = jobs.get(job_queue.job_id)
        if job and job.credits is not None and not job_queue.of_sources:
            payer = job.organisation_id
            if payer not in unpledged:
                unpledged[payer] = organisations.unpledged_credits(connection, payer)
            if (left := unpledged[payer]) is not None:
                allowed[job_queue] = max(min(wanted[job_queue], left), 0)
                unpledged[payer] = left - allowed[job_queue]
    return renewals.direct(connection, claims.claim_next(connection, allowed, lease))


def _goes_first(job: ActiveJob) -> bool:
    """Whether it is a refresh that its site's renewals wait for."""
    if not (job.refresh_of and job.started_at and job.status.is_working):
        return False
    is_young = (job.now - job.started_at).total_seconds() < _REFRESH_FIRST
    return is_young and job.open_tasks > job.waiting


def _depth(state: JobQueueState, jobs: int) -> int:
    latency = max(0.05 if state.latency is None else state.latency, _FASTEST_REQUEST)
    ahead = math.ceil(_SECONDS_AHEAD * state.lanes / (state.cooldown + latency))
    return max(min(ahead, _MOST_FOR_ONE, _MOST_FOR_ALL // max(jobs, 1)), 2 * state.lanes)
