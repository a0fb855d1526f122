"""How long a job still needs."""

import math

from bee.cache.states import Verdict
from bee.jobs.retry import backoff
from bee.reports.views import ReportedJob
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import WaitReason, home_of
from bee.scheduler.scaling import ASSUMED_LATENCY


def seconds_left(job: ReportedJob, state: JobQueueState | None) -> float | None:
    """None where the end depends on something that Bee cannot foresee.

    Pages that have failed are taken to fail each retry, and untried ones to fail as often.
    """
    if job.dry_run:  # It takes as long as its sitemaps do, and their size is unknown.
        return None
    startable = job.open_tasks - job.waiting
    if not state or not startable or state.blocker in (WaitReason.PAUSED, WaitReason.PREEMPTED):
        return None
    is_unmeasured = state.latency is None and state.failure_seconds is None
    if state.down_for is not None or (is_unmeasured and state.queue != home_of(state.queue)):
        return None
    done = job.total - job.open_tasks
    retrying = min(max(state.failed_pages - job.failed, job.waiting), job.open_tasks)
    untried = job.open_tasks - retrying
    will_fail = untried * min(state.failed_pages / max(done + retrying, 1), 1)
    retries_left = state.failed_pages * job.retries - state.failed_retries
    retries_left = min(max(retries_left, retrying), retrying * job.retries)

    each_answer = _requests_a_page(job) * (state.cooldown + _latency(state)) / state.lanes
    each_failure = (state.cooldown + (state.failure_seconds or 0)) / state.lanes
    first_pass = (untried - will_fail) * each_answer + will_fail * each_failure
    rounds = job.retries if will_fail >= 1 else math.ceil(retries_left / max(retrying, 1))
    last_backoffs = range(job.retries - rounds, job.retries)
    retries = max(
        (retries_left + will_fail * job.retries) * each_failure,
        sum(backoff(job.retry_backoff, failures, 0) for failures in last_backoffs),
    )
    left = state.paused_for + first_pass + retries
    if (state.blocker == WaitReason.WORKER_CAPACITY or state.is_shared) and done and job.started_at:
        left = max(left, startable * (job.now - job.started_at).total_seconds() / done)
    return round(left, 1)


def _requests_a_page(job: ReportedJob) -> float:
    checks = job.verdicts.get(Verdict.WARMED, 0) + 2 * job.verdicts.get(Verdict.NOT_WARMING, 0)
    return 1 + checks / max(job.completed, 1)


def _latency(state: JobQueueState) -> float:
    latency = ASSUMED_LATENCY if state.latency is None else state.latency
    # Requests that hang have yet to time out, and so to count as failures.
    is_stuck = state.blocker == WaitReason.CONCURRENCY_LIMIT and not state.failed_pages
    return max(latency, state.quiet_for) if is_stuck else latency
