"""Reading jobs' summaries from both servers."""

from collections.abc import Sequence
from typing import NamedTuple

import redis

from bee.jobs import outbox
from bee.jobs.frontier import Frontier, job_queues_of
from bee.jobs.states import JobStatus
from bee.reports.summaries import summarise
from bee.reports.summary import JobSummary
from bee.reports.views import ReportedJob
from bee.scheduler import full_disk, registry
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import JobQueue
from bee.tiers import Engine


class Snapshot(NamedTuple):
    summaries: list[JobSummary]
    unserved: set[Engine]
    """Engines that a job needs now and that no live worker serves."""
    has_workers: bool
    fault: redis.RedisError | None
    """Without Redis the counts are still true, but not the reasons for waiting."""


def read_snapshot(frontier: Frontier, jobs: Sequence[ReportedJob]) -> Snapshot:
    unended = [job for job in jobs if not job.status.ended]
    states: dict[JobQueue, JobQueueState] = {}
    served: set[Engine] | None = None
    quarantine: dict[str, str] = {}
    fault = None
    if unended:
        try:
            frontier.store.require_room()
            states = frontier.survey(
                [job_queue for job in unended for job_queue in job_queues_of(job)]
            )
            quarantine = outbox.quarantined_jobs(frontier.store)
            if full_disk.is_noted(frontier.store):
                quarantine = dict.fromkeys((job.id for job in unended), full_disk.CAUSE)
            served = registry.engines_served(registry.live_workers(frontier.store))
        except redis.RedisError as error:
            fault = error
    needed = {job.engine for job in unended if job.status != JobStatus.PAUSED}
    unserved = set() if served is None else needed - served
    return Snapshot(
        [summarise(job, states, served, quarantine.get(job.id)) for job in jobs],
        unserved,
        bool(served),
        fault,
    )
