"""The leader's round. Any worker may lead, one at a time, under a lease.

Each step is harmless when done twice, so a leader that freezes and thaws does no damage.
"""

import time
from collections.abc import Callable

from bee.db.database import Database
from bee.jobs import outbox
from bee.jobs.grants import FrontierClient
from bee.jobs.scans import Scans
from bee.keep.periodic import KeptJobs
from bee.leader import recorder, workers
from bee.leader.active_jobs import ActiveJobs
from bee.leader.allocator import Allocator
from bee.leader.feeder import feed
from bee.leader.health_checks import HealthChecks
from bee.leader.paces import Paces
from bee.leader.recovery import claim_lease, rebuild_once_accounted_for
from bee.scheduler import priority_updates, registry
from bee.scheduler.allocations import History
from bee.scheduler.metrics import Metrics
from bee.scheduler.queues import JobQueue
from bee.settings import Settings

_BUSY_ROUND, _STEADY_ROUND = 0.15, 1.0
_IDLE_ROUND = 3.0
_FOLLOWER_POLL = 1.0
_SHARE_OF_TIME = 0.05
_LATEST_RECORD = 1.0
_PRIORITIES_WORTH_WRITING = 100
_PRIORITY_SECONDS = 5


class _Periodic:
    """Work that grows with the number of jobs, and so is spaced out by what it costs."""

    def __init__(self) -> None:
        self._wanted_at = self._acceptable_at = 0.0
        self._affordable_at = 0.0

    @property
    def due_in(self) -> float:
        return max(self._wanted_at, self._affordable_at) - time.monotonic()

    def run_if_due(
        self, work: Callable[[], float], *, hurry: bool = False, at_any_cost: bool = False
    ) -> None:
        """`work` returns the seconds until it is next wanted."""
        started, cpu = time.monotonic(), time.thread_time()
        is_wanted = hurry or started >= self._acceptable_at
        if at_any_cost or (is_wanted and started >= self._affordable_at):
            seconds = work()
            # Work that is nearly due joins a round, and so needs none of its own.
            self._wanted_at, self._acceptable_at = started + seconds, started + 0.75 * seconds
            cost = time.thread_time() - cpu
            self._affordable_at = started + cost / _SHARE_OF_TIME if cost > 0.01 else 0


class Leader:
    def __init__(
        self, settings: Settings, frontier: FrontierClient, database: Database, metrics: Metrics
    ) -> None:
        self._settings = settings
        self._frontier = frontier
        self._store = frontier.store
        self._database = database
        self._metrics = metrics
        self.scans = Scans(frontier, database)
        self._rebuilding: tuple[str, float] | None = None
        self._epoch: str | None = None
        self._was_idle = self._was_cut_off = False
        self._round_started_at = self._record_at = 0.0
        self._pause = _BUSY_ROUND
        self._start_afresh()

    @property
    def leads(self) -> bool:
        return self._epoch is not None

    @property
    def leads_jobs(self) -> bool:
        return self.leads and not self._was_idle

    @property
    def is_steady(self) -> bool:
        return self._pause == _STEADY_ROUND

    def round(self) -> float:
        """Do one round if this worker leads. Return the seconds to sleep before the next."""
        lease = self._settings.lease_seconds
        self._round_started_at = time.monotonic()
        if not self._take_lead():
            self._epoch = None
            return _FOLLOWER_POLL
        epoch = self._frontier.epoch() or self._rebuild()
        if epoch is None:
            return 0.1
        if epoch != self._epoch:
            self._epoch = epoch
            self._start_afresh()
        # A round that was cut off may have taken news from Redis and lost it.
        if self._was_cut_off:
            self._active = ActiveJobs(self._frontier, self._database, self.scans)
            self._sweep = _Periodic()
        self._was_cut_off = True

        # A full batch may leave a job's last results behind, and nothing will announce them again.
        is_behind = outbox.is_backed_up(self._store)
        changed = self._record(hurry=is_behind)
        self._flush.run_if_due(
            self._flush_priorities,
            hurry=priority_updates.count(self._store) >= _PRIORITIES_WORTH_WRITING,
        )
        changed |= self._frontier.pop_changed()
        self._active.refresh(changed)
        was_slow = self._was_idle or self._sweep.due_in > _STEADY_ROUND
        self._sweep.run_if_due(self._sweep_jobs, hurry=bool(changed) and was_slow)
        due = self._advance_kept_jobs(hurry=self._was_idle)
        self._was_idle = not self._active.is_busy
        feed(self._frontier, self._database, epoch, self._active.jobs, claim_lease(lease), due)
        self._active.renew_preemptions(self._settings.ultra_max_seconds)
        jobs = self._active.jobs
        stalled = self._allocator.overlooks(jobs[job_id] for job_id in changed if job_id in jobs)
        quotas = self._allocator.quotas
        self._allocation.run_if_due(self._allocate, hurry=bool(changed or due), at_any_cost=stalled)
        self._frontier.reap_and_spawn()
        self._was_cut_off = False

        is_steady = not (changed or due or is_behind or self._active.need_quick_rounds)
        pause = self._next_pause(is_steady=is_steady and quotas == self._allocator.quotas)
        if is_behind or self._frontier.wait_for_wakeup(min(pause, lease / 4)):
            self._record_at = 0
        return 0

    def _record(self, *, hurry: bool) -> set[str]:
        """Each job in a batch costs as much as several results. So with many, results gather."""
        started, cpu = time.monotonic(), time.thread_time()
        # A sweep may end a job at its deadline, after which no result counts.
        if not hurry and started < self._record_at and self._sweep.due_in > 0:
            return set()
        changed = recorder.write_batch(self._store, self._database)
        self._record_at = started + min((time.thread_time() - cpu) / _SHARE_OF_TIME, _LATEST_RECORD)
        return changed

    def _next_pause(self, *, is_steady: bool) -> float:
        """Rounds grow rarer while nothing changes, as whatever cannot wait wakes the leader."""
        self._pause = min(2 * self._pause, _STEADY_ROUND) if is_steady else _BUSY_ROUND
        if self._was_idle:
            return _IDLE_ROUND
        soonest = min(work.due_in for work in (self._sweep, self._keeping, self._checking))
        return max(min(self._pause, soonest), _BUSY_ROUND)

    def keep_lead_through_a_long_round(self) -> None:
        """For the heartbeat. A new leader costs more than a slow round, but not a hung one."""
        lease = self._settings.lease_seconds
        if self._epoch and lease / 4 < time.monotonic() - self._round_started_at < 1.5 * lease:
            self._take_lead()

    def step_down(self) -> None:
        """Write what is left. The last worker to leave also returns every claim."""
        registry.leave(self._store, self._frontier.worker_id)
        if not registry.live_workers(self._store):
            for job_queue in self._frontier.job_queues():
                self._frontier.drain(job_queue)
        elif self._epoch is None:
            return
        recorder.write_all(self._store, self._database)
        recorder.write_priorities(self._store, self._database)
        self._frontier.lead_for(0.001)  # So the next leader need not wait out this one's lease.

    def _take_lead(self) -> bool:
        return self._frontier.lead_for(self._settings.lease_seconds / 2)

    def _start_afresh(self) -> None:
        self._active = ActiveJobs(self._frontier, self._database, self.scans)
        self._allocator = Allocator(self._store, self._settings, self._metrics)
        self._health_checks = HealthChecks(self._frontier, self._database, self.scans)
        self._paces = Paces(self._database)
        self._kept = KeptJobs(
            self._frontier, self._database, self.scans, self._settings.reread_seconds
        )
        self._keeping, self._checking = _Periodic(), _Periodic()
        self._history = History(self._store)
        self._sweep, self._allocation, self._flush = _Periodic(), _Periodic(), _Periodic()
        self._alive: list[str] = []

    def _rebuild(self) -> str | None:
        self._epoch = None
        if (epoch := self._frontier.begin_rebuild()) is None:
            return None
        if self._rebuilding is None or self._rebuilding[0] != epoch:
            self._rebuilding = epoch, time.monotonic()
        closed_for, lease = time.monotonic() - self._rebuilding[1], self._settings.lease_seconds
        built = rebuild_once_accounted_for(self._frontier, self._database, epoch, closed_for, lease)
        return epoch if built else None

    def _advance_kept_jobs(self, *, hurry: bool) -> list[JobQueue]:
        """Return the job queues that have tasks due."""
        kept = self._kept
        self._checking.run_if_due(lambda: kept.check(self._active.jobs), hurry=hurry)
        hurry |= bool(kept.changed)
        self._keeping.run_if_due(lambda: kept.advance(self._active.jobs), hurry=hurry)
        changed, due, kept.changed, kept.due = kept.changed, kept.due, set(), []
        self._active.refresh(changed)
        self._active.idle = kept.idle
        return due

    def _flush_priorities(self) -> float:
        recorder.write_priorities(self._store, self._database)
        return _PRIORITY_SECONDS

    def _sweep_jobs(self) -> float:
        self._active.sweep()
        return self._active.seconds_to_next_sweep(is_steady=self.is_steady)

    def _allocate(self) -> float:
        live = registry.live_workers(self._store)
        states = self._frontier.survey(self._active.job_queues())
        jobs = list(self._active.jobs.values())
        self._allocator.allocate(jobs, states, live, self._active.connections)
        self._history.observe(states.values())
        self._health_checks.advance(jobs, states)
        self._paces.store(states)
        alive = sorted(worker.id for worker in live)
        # After a flush the list is short for another reason, and the epoch tells.
        if alive != self._alive and self._frontier.epoch() == self._epoch:
            self._database.run(workers.deregister_all_but, alive, self._settings.lease_seconds)
            self._alive = alive
        return _BUSY_ROUND if self._active.is_busy else 5
