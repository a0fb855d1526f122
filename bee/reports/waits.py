"""Why a job's tasks wait. It is derived from what blocks the job, and stored on no row."""

from bee.jobs.retry import site_down_limit
from bee.jobs.states import JobStatus
from bee.reports.estimates import seconds_left
from bee.reports.keeping import what_is_next
from bee.reports.views import ReportedJob
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import WaitReason, home_of
from bee.text import duration
from bee.tiers import Engine


def explain(
    job: ReportedJob,
    state: JobQueueState | None,
    sources: JobQueueState | None,
    served: set[Engine] | None,
    quarantine: str | None,
) -> str:
    """What the job is waiting for, in a sentence."""
    if job.status.ended:
        return job.reason or f"The job is {job.status}."
    if job.status == JobStatus.PAUSED and job.kept_since:
        return f"The job is paused, and renews nothing; `bee resume {job.id}` goes on."
    if job.status == JobStatus.PAUSED:
        return (
            f"The job is paused with {_pages(job.open_tasks)} left; `bee resume {job.id}` goes on."
        )
    if job.start_at > job.now:
        return f"The job starts in {duration((job.start_at - job.now).total_seconds())}."
    if served is None:
        return "Redis is out of reach or out of memory; the job goes on when that is over."
    if quarantine:
        return f"The job waits, as {quarantine}. It goes on by itself once that ends."
    if job.engine not in served:
        command = worker_command(job.engine)
        return (
            f"No worker serves the {job.engine} engine yet. The embedded stack starts its own; "
            f"elsewhere, start one with `{command}`."
        )
    if job.status == JobStatus.PENDING:
        if not job.jobs_ahead:
            return f"The job is next to start on {job.domain}."
        return f"The job waits for its turn on {job.domain}. Jobs before it: {job.jobs_ahead:,}."
    startable = job.open_tasks - job.waiting
    if startable and job.robots_read and state:
        verb = "waits" if startable == 1 else "wait"
        return f"{_pages(startable)} {verb} {_cause(job, state)}{_estimate(job, state)}."
    if job.kept_since and not job.waiting:
        if state and state.buffered + state.continuing > state.lanes:
            return f"Renewals wait {_cause(job, state)}."
        return what_is_next(job)
    if sources and job.open_sources > job.waiting_sources:
        subject = "sitemaps" if job.robots_read else "robots.txt"
        if sources.in_flight:
            return f"Reading {job.domain}'s {subject}."
        if sources.items:
            return f"Reading {subject} waits {_cause(job, sources)}."
    if job.waiting:
        return _only_retries(job)
    if job.waiting_sources:
        return "Only retries are left: a sitemap failed and will be tried again."
    return "The job is between two steps." if job.robots_read else "The job is starting."


def _only_retries(job: ReportedJob) -> str:
    sentence = f"Only retries are left: {_pages(job.waiting)} failed and will be tried again"
    if not job.retries_in:
        return f"{sentence}."
    first, last = job.retries_in
    if job.deadline_at:
        last = min(last, (job.deadline_at - job.now).total_seconds())
    return (
        f"{sentence} in {duration(first)}. The last try is in about {duration(max(first, last))}."
    )


def worker_command(engine: Engine) -> str:
    return "bee worker" if engine == Engine.HTTP else f"bee worker --engines {engine}"


def _estimate(job: ReportedJob, state: JobQueueState) -> str:
    if job.kept_since:
        return ""
    if state.down_for is not None:
        grace = max(
            site_down_limit(job.retries, job.retry_backoff) - state.down_for, state.cooldown
        )
        return f"; unless it answers, the job fails in about {duration(grace + state.paused_for)}"
    if (left := seconds_left(job, state)) is None:
        return ""
    proviso = ", if the pages that fail keep failing" if state.failed_pages else ""
    return f"; about {duration(left)} left{proviso}"


def _cause(job: ReportedJob, state: JobQueueState) -> str:
    is_slow = state.queue != home_of(state.queue)
    if state.blocker == WaitReason.PREEMPTED:
        return "while an Ultra job has the fleet"
    if state.paused_for:
        return f"{duration(state.paused_for)} more on {job.domain}'s Retry-After"
    if state.down_for is not None:
        return (
            f"on {job.domain}, which keeps failing and is probed every {duration(state.cooldown)}"
        )
    if job.credits is not None and state.drained and not state.claimed:
        return f"for {job.organisation}'s last credits, which are pledged to its other jobs"
    if state.blocker == WaitReason.WORKER_CAPACITY:
        return f"for a free consumer in the {job.tier} tier{', of those for slow sites' * is_slow}"
    if state.backing_off and state.blocker == WaitReason.DOMAIN_DELAY:
        return f"on a cooldown of {duration(state.cooldown)}, longer after errors from {job.domain}"
    shared = ", taking turns with jobs of another pace" if state.is_shared else ""
    if job.obeys_robots and job.crawl_delay and job.crawl_delay >= job.cooldown:
        return f"on {job.domain}'s Crawl-delay of {duration(job.crawl_delay)}{shared}"
    if state.pace:
        return f"on the pace found for {job.domain}{shared}"
    lanes = f"{state.lanes} lane{'s' * (state.lanes != 1)}"
    if state.blocker == WaitReason.CONCURRENCY_LIMIT:
        return f"on {job.domain}'s {lanes}, all in use{' by slow requests' * is_slow}{shared}"
    return f"on {job.domain}'s {lanes} and their cooldown of {duration(state.cooldown)}{shared}"


def _pages(count: int) -> str:
    return f"{count:,} page{'s' * (count != 1)}"
