"""Telling a site that is down or broken from one with a run of bad pages.

After a few bad answers in a row, the leader has pages from all over the job sampled. One good
answer ends the run, and the job goes on at its full pace. If none is good, the job fails in time.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from bee.cache.trust import Trust
from bee.db.database import Database
from bee.findings import FindingKind
from bee.jobs import claims, counters, endings, quarantine, results, trusts
from bee.jobs.frontier import Frontier
from bee.jobs.retry import broken_origin_limit, site_down_limit
from bee.jobs.scans import Scans
from bee.jobs.tasks import Work
from bee.leader.active_jobs import ActiveJob
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import Claim, JobQueue
from bee.text import duration

_FIRST_ROUND_AFTER = 3
"""Failures in a row. So many also slow the job down."""
_NEXT_ROUND_AFTER = 17


@dataclass(slots=True)
class _Run:
    """A job's current run of bad answers."""

    identity: tuple[int, float]
    """The job's state version, as one that was resumed or reopened gets the whole time again."""
    seen_at: float = field(default_factory=time.monotonic)
    next_round_at: int = 0
    unsent: list[Work] = field(default_factory=list)
    sent: Claim | None = None


class HealthChecks:
    def __init__(self, frontier: Frontier, database: Database, scans: Scans) -> None:
        self._frontier = frontier
        self._scans = scans
        self._database = database
        self._runs: dict[str, _Run] = {}
        self._noted: set[str] = set()
        """The kept jobs whose findings say that their origin is broken."""

    def advance(self, jobs: Sequence[ActiveJob], states: Mapping[JobQueue, JobQueueState]) -> None:
        known = trusts.read(self._frontier.store, [job.id for job in jobs if job.replaces])
        down = {
            job_queue.job_id for job_queue, state in states.items() if state.down_for is not None
        }
        broken = {
            job_id: trust
            for job_id, trust in known.items()
            if trust.is_broken or (trust.bad and job_id in down)
        }
        for job_id in self._noted - broken.keys():
            self._noted.remove(job_id)
            self._note_broken(job_id, None)
        runs, self._runs = self._runs, {}
        for job in jobs:
            state, trust = states.get(JobQueue(job.id)), broken.get(job.id)
            if not job.status.is_working or not state or not _is_in_trouble(state, trust):
                continue
            identity = job.state_version, trust.bad_since if trust else state.failing_since
            run = runs.get(job.id)
            self._runs[job.id] = run = run if run and run.identity == identity else _Run(identity)
            if not run.sent or not self._frontier.has_claims([run.sent])[0]:
                self._next(job, run, state, trust)

    def _next(self, job: ActiveJob, run: _Run, state: JobQueueState, trust: Trust | None) -> None:
        if run.sent and self._has_just_ended(job, state, trust):
            return
        down_for = min(state.down_for or 0, time.monotonic() - run.seen_at)
        is_overdue = down_for > site_down_limit(job.retries, job.retry_backoff)
        if trust and trust.fault:
            limit = broken_origin_limit(job.retry_backoff) * trust.fault.retryable
            is_overdue = time.time() - trust.bad_since >= limit
        is_overdue &= not job.kept_since
        has_round_failed, run.sent = run.sent and not run.unsent, None
        if has_round_failed and is_overdue:
            self._fail(job, trust, down_for)
            return
        if has_round_failed and job.kept_since and trust:
            self._noted.add(job.id)
            self._note_broken(job.id, _cause(trust))
        failures = trust.bad if trust else state.failures
        if not run.unsent and job.total and (is_overdue or failures >= run.next_round_at):
            run.unsent = self._database.run(claims.samples, job.id)
            run.next_round_at = failures + _NEXT_ROUND_AFTER
        if run.unsent:
            sample = run.unsent.pop(0)
            self._frontier.put_first(JobQueue(job.id), sample)
            run.sent = Claim(JobQueue(job.id), sample.number, sample.claim)

    def _has_just_ended(self, job: ActiveJob, state: JobQueueState, trust: Trust | None) -> bool:
        """The sample may have been answered since `state` and `trust` were read."""
        if trust:
            latest = trusts.read(self._frontier.store, [job.id]).get(job.id)
            return not latest or latest.bad < trust.bad
        now = self._frontier.survey([JobQueue(job.id)]).get(JobQueue(job.id))
        return not now or now.failures < state.failures

    def _fail(self, job: ActiveJob, trust: Trust | None, down_for: float) -> None:
        if trust:
            reason = (
                f"The origin is broken ({_cause(trust)}), so Bee stopped, and the rest of the "
                "cached copies were left as they were. Fix it, and run the job again."
            )
        else:
            cause = self._database.run(results.latest_error, job.id) or "no answer"
            reason = (
                f"{job.domain} stayed down for {duration(down_for)} ({cause}). "
                "Warm it when it is back."
            )
        self._scans.run(partial(endings.fail, reason=reason), [job])
        self._frontier.mark_changed(job.id)

    def _note_broken(self, job_id: str, cause: str | None) -> None:
        quarantine.transact(
            self._frontier.store,
            self._database,
            [job_id],
            lambda connection, _: counters.set_finding(
                connection, job_id, FindingKind.ORIGIN_BROKEN, cause
            ),
        )
        self._frontier.mark_changed(job_id)


def _is_in_trouble(state: JobQueueState, trust: Trust | None) -> bool:
    holds_pages_up = state.failures >= _FIRST_ROUND_AFTER and state.buffered
    return bool(trust or holds_pages_up or state.down_for is not None)


def _cause(trust: Trust) -> str:
    return trust.fault.reason if trust.fault else "no answer"
