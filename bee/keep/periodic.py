"""Periodic work for kept jobs: renewals, lapses, spot checks and rescans."""

import time
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from functools import partial

import sqlalchemy as sa

from bee.db.database import Database
from bee.jobs import quarantine
from bee.jobs.frontier import Frontier
from bee.jobs.scans import Scans
from bee.keep import renewals, rescans, share, spot_checks
from bee.keep.kept_jobs import KeptView
from bee.scheduler.queues import JobQueue

_SOONEST_POLL, _LATEST_POLL = 0.1, 2.0
_IDLE_FOR = 4
"""Longer than a leader sleeps when it has nothing to do."""
_RESCANS_AT_ONCE = 5


class KeptJobs:
    def __init__(
        self, frontier: Frontier, database: Database, scans: Scans, rescan_seconds: float
    ) -> None:
        self._frontier = frontier
        self._scans = scans
        self._database = database
        self._rescan_seconds = rescan_seconds
        self.idle: set[str] = set()
        """Jobs with no task that is due soon."""
        self.due: list[JobQueue] = []
        self.changed: set[str] = set()

    def check(self, active: Mapping[str, KeptView]) -> float:
        """Order spot checks. It costs more than `advance`, whose renewals must not wait for it."""
        jobs = [job for job in _kept(active).values() if job.status.is_working]
        self._check(jobs)
        is_doubted = any(job.keeping and job.keeping.share.doubt.is_open for job in jobs)
        return _SOONEST_POLL if is_doubted else _LATEST_POLL / 2

    def advance(self, active: Mapping[str, KeptView]) -> float:
        """Return the seconds until it is next wanted."""
        jobs = _kept(active)
        if not jobs:
            self.idle = set()
            return _LATEST_POLL
        kept = [job for job in jobs.values() if job.kept_since and job.status.is_working]
        self._rescan([job for job in kept if not job.open_sources])

        due = self._database.run(renewals.next_due, jobs)
        self._change(renewals.lapse, [d.job_id for d in due if d.has_lapsed])
        waits = {
            one.job_id: one.seconds
            for one in due
            if one.seconds is not None and jobs[one.job_id].status.is_working
        }
        self.due = [JobQueue(job_id) for job_id, seconds in waits.items() if seconds <= 0]
        self.idle = {job_id for job_id in jobs if waits.get(job_id, _IDLE_FOR) >= _IDLE_FOR}
        rescans_in = [self._until_rescan(job) for job in kept if not job.open_sources]
        soonest = 0 if self.changed else min([*waits.values(), *rescans_in], default=_LATEST_POLL)
        return min(max(soonest, _SOONEST_POLL), _LATEST_POLL)

    def _rescan(self, jobs: list[KeptView]) -> None:
        read = [job for job in jobs if job.keeping and job.keeping.is_rescanning]
        overdue = [job for job in jobs if job not in read and self._until_rescan(job) <= 0]
        self.changed |= self._scans.run(rescans.finish, read[:_RESCANS_AT_ONCE])
        self.changed |= self._scans.run(rescans.begin, overdue[:_RESCANS_AT_ONCE])

    def _check(self, jobs: list[KeptView]) -> None:
        each = {job.id: _seconds_each(job) for job in jobs}
        step = partial(spot_checks.advance, seconds_each=each)
        quick, slow = [], []
        for job in jobs:
            # A copy of its state tells whether there is anything to do, with no lock.
            assert job.keeping
            state = deepcopy(job.keeping.share)
            counts = (job.verdicts, job.completed, job.failed, job.total, state.parked)
            plan = share.plan(state, spot_checks.site_of(*counts, each[job.id]), time.time())
            if plan.reads_every_task:
                slow.append(job)
            elif state != job.keeping.share:
                quick.append(job.id)
        self._change(step, quick)
        self.changed |= self._scans.run(step, slow)

    def _until_rescan(self, job: KeptView) -> float:
        return self._rescan_seconds - (job.now - (job.read_at or job.now)).total_seconds()

    def _change(
        self, step: Callable[[sa.Connection, set[str]], None], ids: Collection[str]
    ) -> None:
        quarantine.transact(self._frontier.store, self._database, ids, step)
        self.changed.update(ids)


def _kept(active: Mapping[str, KeptView]) -> dict[str, KeptView]:
    return {job.id: job for job in active.values() if job.keeping and job.started_at}


def _seconds_each(job: KeptView) -> float:
    delay = job.crawl_delay if job.obeys_robots else 0
    return max(job.cooldown, delay) if delay else job.cooldown / job.lanes
