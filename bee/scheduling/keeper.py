"""The leader's round. Every worker has a keeper, and one at a time leads, under a lease.

Each step is harmless when done twice, so a leader that freezes and thaws does no damage.
"""

import json
import time
from collections.abc import Callable

from bee.db import workers
from bee.db.database import Database
from bee.model.queues import FRONTIER_QUEUES
from bee.scheduling import outbox, raises, roster
from bee.scheduling.allocator import Allocator
from bee.scheduling.docket import Docket
from bee.scheduling.feeder import feed
from bee.scheduling.frontier import Frontier
from bee.scheduling.history import History
from bee.scheduling.lanes import Lanes
from bee.scheduling.meter import Meter
from bee.scheduling.rebuild import rebuild_once_accounted_for
from bee.scheduling.recovery import claim_lease
from bee.settings import Settings

_BUSY_ROUND = 0.15
_IDLE_ROUND = 3.0
_FOLLOWER_POLL = 1.0
_SHARE_OF_TIME = 0.05


class _Chore:
    """Work that grows with the number of jobs, and so is spaced out by what it costs."""

    def __init__(self) -> None:
        self._wanted_at = 0.0
        self._affordable_at = 0.0

    def run_if_due(
        self, work: Callable[[], float], *, hurry: bool = False, at_any_cost: bool = False
    ) -> None:
        """`work` returns the seconds until it is next wanted."""
        started, cpu = time.monotonic(), time.thread_time()
        is_wanted = hurry or started >= self._wanted_at
        if at_any_cost or (is_wanted and started >= self._affordable_at):
            self._wanted_at = started + work()
            cost = time.thread_time() - cpu
            self._affordable_at = started + cost / _SHARE_OF_TIME if cost > 0.01 else 0


class Keeper:
    def __init__(
        self,
        worker_id: str,
        settings: Settings,
        frontier: Frontier,
        database: Database,
        lanes: Lanes,
        meter: Meter,
    ) -> None:
        self._worker_id = worker_id
        self._settings = settings
        self._frontier = frontier
        self._store = frontier.store
        self._database = database
        self._lanes = lanes
        self._meter = meter
        self._closed_since: float | None = None
        self._epoch: str | None = None
        self._was_idle = self._was_cut_off = False
        self._round_started_at = 0.0
        self._start_afresh()

    @property
    def leads_jobs(self) -> bool:
        return self._epoch is not None and not self._was_idle

    def round(self) -> float:
        """Do one round if this worker leads. Return the seconds to sleep before the next."""
        lease = self._settings.lease_seconds
        self._round_started_at = time.monotonic()
        if not self._take_lead():
            self._epoch = self._closed_since = None
            return _FOLLOWER_POLL
        epoch = self._frontier.epoch() or self._rebuild()
        if epoch is None:
            return 0.1
        self._closed_since = None
        if epoch != self._epoch:
            self._epoch = epoch
            self._start_afresh()
        # A round that was cut off may have taken news from Redis and lost it.
        if self._was_cut_off:
            self._docket, self._sweep = Docket(self._frontier, self._database), _Chore()
        self._was_cut_off = True

        changed = outbox.write_batch(self._store, self._database)
        self._flush.run_if_due(
            self._flush_raises, hurry=raises.buffered(self._store) >= raises.FLUSH_AT
        )
        changed |= self._frontier.pop_touched()
        self._docket.refresh(changed)
        self._sweep.run_if_due(self._sweep_jobs, hurry=self._was_idle and bool(changed))
        self._was_idle = not self._docket.is_busy
        feed(self._frontier, self._database, epoch, self._docket.jobs, claim_lease(lease))
        self._docket.renew_holds(self._settings.ultra_max_seconds)
        jobs = self._docket.jobs
        stalled = self._allocator.overlooks(jobs[job_id] for job_id in changed if job_id in jobs)
        self._allocation.run_if_due(self._allocate, hurry=bool(changed), at_any_cost=stalled)
        calls = self._store.run("tick", self._lanes.new_id(), *FRONTIER_QUEUES)
        self._lanes.send_all(json.loads(calls))
        self._was_cut_off = False

        if not outbox.is_backed_up(self._store):
            idle_round = min(_IDLE_ROUND, lease / 4)
            self._frontier.wait_for_bell(idle_round if self._was_idle else _BUSY_ROUND)
        return 0

    def keep_lead_through_a_long_round(self) -> None:
        """For the heartbeat. A new leader costs more than a slow round, but not a hung one."""
        lease = self._settings.lease_seconds
        if self._epoch and lease / 4 < time.monotonic() - self._round_started_at < 1.5 * lease:
            self._take_lead()

    def step_down(self) -> None:
        """Write what is left. The last worker to leave also returns every claim."""
        roster.leave(self._store, self._worker_id)
        if not roster.live_workers(self._store):
            for stream in self._frontier.streams():
                self._frontier.drain(stream)
        elif self._epoch is None:
            return
        outbox.write_all(self._store, self._database)
        raises.flush(self._store, self._database)
        self._store.run("lead", self._worker_id, 1)

    def _take_lead(self) -> bool:
        half_a_lease_ms = round(self._settings.lease_seconds * 500)
        return bool(self._store.run("lead", self._worker_id, half_a_lease_ms))

    def _start_afresh(self) -> None:
        self._docket = Docket(self._frontier, self._database)
        self._allocator = Allocator(self._store, self._settings, self._meter)
        self._history = History(self._store)
        self._sweep, self._allocation, self._flush = _Chore(), _Chore(), _Chore()
        self._alive: list[str] = []

    def _rebuild(self) -> str | None:
        self._epoch = None
        self._closed_since = self._closed_since or time.monotonic()
        closed_for = time.monotonic() - self._closed_since
        return rebuild_once_accounted_for(
            self._frontier, self._database, closed_for, self._settings.lease_seconds
        )

    def _flush_raises(self) -> float:
        raises.flush(self._store, self._database)
        return raises.FLUSH_SECONDS

    def _sweep_jobs(self) -> float:
        self._docket.sweep()
        return self._docket.seconds_to_next_sweep()

    def _allocate(self) -> float:
        live = roster.live_workers(self._store)
        states = self._frontier.survey(self._docket.streams())
        jobs = list(self._docket.jobs.values())
        self._allocator.allocate(jobs, states, live, self._docket.connections)
        self._history.observe(states.values())
        self._docket.fail_dead_sites(states)
        alive = sorted(worker.id for worker in live)
        # After a flush the list is short for another reason, and the gate tells.
        if alive != self._alive and self._frontier.epoch() == self._epoch:
            self._database.run(workers.strike_off_all_but, alive, self._settings.lease_seconds)
            self._alive = alive
        return _BUSY_ROUND if self._docket.is_busy else 5
