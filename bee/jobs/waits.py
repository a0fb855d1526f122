"""How many of a job's tasks wait, by reason. It is derived, and stored on no row."""

from typing import NamedTuple

from bee.jobs.job_views import JobCounts
from bee.jobs.states import JobStatus
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import WaitReason


class Waits(NamedTuple):
    running: int
    pending: int
    by_reason: dict[str, int]


def waits_of(job: JobCounts, state: JobQueueState | None) -> Waits:
    if job.status.ended:
        return Waits(0, 0, {})
    startable = job.open_tasks - job.waiting
    running = min(state.in_flight, startable) if state else 0
    queued = startable - running
    if job.status == JobStatus.PAUSED:
        return Waits(running, 0, {WaitReason.PAUSED: queued + job.waiting})
    by_reason: dict[str, int] = {WaitReason.RETRY_BACKOFF: job.waiting}
    if job.status == JobStatus.PENDING or not job.robots_read:
        return Waits(running, queued, by_reason)
    by_reason[state.blocker if state else WaitReason.WORKER_CAPACITY] = queued
    return Waits(running, 0, by_reason)
