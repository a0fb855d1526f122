"""The leader's view of unended jobs, and the changes of state that time brings them."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TypeVar

import sqlalchemy as sa

from bee.db import health
from bee.db.database import Database
from bee.jobs import counters, endings, job_views, line, outcomes, quarantine
from bee.jobs.frontier import Frontier, job_queues_of
from bee.jobs.scans import Scans
from bee.jobs.states import JobStatus
from bee.keep.kept_jobs import KeptView
from bee.scheduler import due_timer, registry
from bee.scheduler.job_queue_state import preempts
from bee.scheduler.queues import JobQueue
from bee.tiers import Tier

_IDLE_SWEEP = 10.0
_STEADY_SWEEP = 4.0
_BUSY_SWEEP = 1.0
_RETRY_SWEEP = 0.4
_SAMPLE = 200
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True, kw_only=True)
class ActiveJob(KeptView):
    """The leader's view of a job: what starts it, and what ends it early."""

    organisation: str
    credits: int | None
    retries: int
    retry_backoff: float
    replaces: bool
    refresh_of: str | None
    start_at: datetime
    deadline_at: datetime | None


class ActiveJobs:
    def __init__(self, frontier: Frontier, database: Database, scans: Scans) -> None:
        self._frontier = frontier
        self._scans = scans
        self._database = database
        self.jobs: dict[str, ActiveJob] = {}
        self.idle: set[str] = set()
        """Kept jobs that have no renewal soon."""
        self.connections = health.ConnectionUse(0, 1)

    @property
    def is_busy(self) -> bool:
        return any(
            job.status.is_working
            and (job.id not in self.idle or job.open_tasks or job.open_sources)
            for job in self.jobs.values()
        )

    @property
    def need_quick_rounds(self) -> bool:
        """Ultra's preemption, the consumers for `auto` and a refresh's next pages follow rounds."""
        runs = (job for job in self.jobs.values() if not job.kept_since)
        return any(job.tier == Tier.ULTRA or job.finds_pace or job.refresh_of for job in runs)

    def sweep(self) -> None:
        """Read every unended job. It catches whatever news was lost on its way through Redis."""
        known = self._frontier.job_queues()
        if any(job.waiting or job.waiting_sources for job in self.jobs.values()):
            due = self._database.run(outcomes.jobs_with_due_retries)
            for woken, _ in self._for_jobs(due, outcomes.wake_due_retries):
                self.refresh(woken)
        records, self.connections = self._database.run(_read_unended)
        records = self._stopped(records)
        unended = {job.id for job in records}
        self._take_in(self._worth_syncing(records, set(known)), is_news=False)
        self.jobs |= {job.id: job for job in records if job.id in self.jobs}
        self.refresh({job_queue.job_id for job_queue in known}.union(self.jobs) - unended)

    def refresh(self, job_ids: Collection[str]) -> None:
        if not job_ids:
            return
        records = self._stopped(self._database.run(_read, list(job_ids)))
        self._take_in(records, is_news=True)
        deleted = set(job_ids) - {job.id for job in records}
        self._frontier.forget([JobQueue(job, kind) for job in deleted for kind in (False, True)])
        for job_id in deleted:
            self.jobs.pop(job_id, None)

    def seconds_to_next_sweep(self, *, is_steady: bool) -> float:
        usual = _IDLE_SWEEP
        if self.is_busy:
            retrying = any(job.waiting or job.waiting_sources for job in self.jobs.values())
            usual = _RETRY_SWEEP if retrying else _STEADY_SWEEP if is_steady else _BUSY_SWEEP
        events = (
            (moment - job.now).total_seconds()
            for job in self.jobs.values()
            for moment in (job.start_at, job.deadline_at)
            if moment and moment > job.now
        )
        return min([usual, *events])

    def job_queues(self) -> list[JobQueue]:
        return [job_queue for job in self.jobs.values() for job_queue in job_queues_of(job)]

    def renew_preemptions(self, longest: float) -> None:
        ultra = [job for job in self.jobs.values() if job.tier == Tier.ULTRA]
        if not ultra:
            return
        served = registry.engines_served(registry.live_workers(self._frontier.store))
        states = self._frontier.survey(
            [job_queue for job in ultra for job_queue in job_queues_of(job)]
        )
        eager = {job_queue.job_id for job_queue, state in states.items() if preempts(state)}
        preempting = {
            job.id: job.status.is_working
            and not job.kept_since
            and job.engine in served
            and (job.open_tasks > job.waiting or job.open_sources > job.waiting_sources)
            and job.id in eager
            and (job.now - (job.started_at or job.now)).total_seconds() < longest
            for job in ultra
        }
        self._frontier.set_preemptions(preempting)

    def _worth_syncing(self, records: list[ActiveJob], known: set[JobQueue]) -> list[ActiveJob]:
        """Those that the frontier is known to have wrong, and a sample in case of the rest."""
        sample = {job.id for job in random.sample(records, min(len(records), _SAMPLE))}
        return [
            job
            for job in records
            if job.id in sample
            or job.id not in self.jobs
            or job.state_version != self.jobs[job.id].state_version
            or (job.status != JobStatus.PENDING and JobQueue(job.id) not in known)
        ]

    def _take_in(self, records: list[ActiveJob], *, is_news: bool) -> None:
        self._frontier.sync(records, is_news=is_news)
        ended = [job for job in records if job.status.ended]
        self._frontier.set_preemptions({job.id: False for job in ended if job.tier == Tier.ULTRA})
        if ended:
            due_timer.set_due(self._frontier.store)
        for job in records:
            if job.status.ended:
                self.jobs.pop(job.id, None)
            else:
                self.jobs[job.id] = job

    def _stopped(self, records: list[ActiveJob]) -> list[ActiveJob]:
        """End the jobs that are done or may not go on.

        A job that is due, and yet has not started, has its row locked by someone else.
        """
        stopped = self._scans.run(endings.finish, [job for job in records if _is_done(job)])
        stops = {job.id: _reason_to_stop(job) for job in records if not _is_done(job)}
        for reason in filter(None, set(stops.values())):
            alike = [job for job in records if stops.get(job.id) == reason]
            stopped |= self._scans.run(partial(endings.fail, reason=reason), alike)

        def read(connection: sa.Connection, job_ids: set[str]) -> list[ActiveJob]:
            counters.wait_for_locks(connection, job_ids)
            return _read(connection, list(job_ids))

        runs = self._for_jobs({*stopped, *(job.id for job in records if _is_due(job))}, read)
        fresh = {job.id: job for _, run in runs for job in run}
        return list(({job.id: job for job in records} | fresh).values())

    def _for_jobs(
        self, job_ids: Collection[str], step: Callable[[sa.Connection, set[str]], _T]
    ) -> list[tuple[set[str], _T]]:
        return quarantine.transact(self._frontier.store, self._database, job_ids, step)


def _read_unended(connection: sa.Connection) -> tuple[list[ActiveJob], health.ConnectionUse]:
    next_up = line.start_next(connection)
    records = job_views.out_of_line(connection, ActiveJob)
    locked = set(next_up) - {job.id for job in records}
    records += job_views.by_ids(connection, ActiveJob, list(locked)) if locked else []
    return records, health.connection_use(connection)


def _read(connection: sa.Connection, job_ids: list[str]) -> list[ActiveJob]:
    """With the jobs whose turn has come, and without those that wait for theirs."""
    records = job_views.by_ids(connection, ActiveJob, job_ids)
    # A job's end frees a place, and its first results may let others start.
    near = [job.id for job in records if not job.kept_since]
    next_up = set(line.start_next(connection, near)) if near else set()
    fresh = job_views.by_ids(connection, ActiveJob, list(next_up)) if next_up else []
    rest = [job for job in records if job.id not in next_up]
    return fresh + [job for job in rest if not _is_due(job) or _reason_to_stop(job)]


def _is_due(job: ActiveJob) -> bool:
    return job.status == JobStatus.PENDING and job.start_at <= job.now


def _is_done(job: ActiveJob) -> bool:
    is_open = job.open_tasks or job.open_sources
    return not (is_open or job.status.ended or job.kept_since)


def _reason_to_stop(job: ActiveJob) -> str | None:
    if job.status.ended:
        return None
    if job.deadline_at and job.deadline_at <= job.now:
        return "The deadline passed before every page was warmed."
    if job.credits == 0 and job.status.is_working:
        return f"The page credits of {job.organisation} are spent."
    return None
