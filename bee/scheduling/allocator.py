"""Setting the consumer count of each queue."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import structlog

from bee.db.health import ConnectionUse
from bee.db.job_views import JobRecord
from bee.model.allocation import Allocation
from bee.model.queues import DISCOVERY, TIER_QUEUES, ULTRA_DISCOVERY, queue_of
from bee.model.states import Engine, JobStatus, Tier
from bee.model.stream_state import StreamState
from bee.model.work import Stream
from bee.policy import scaling
from bee.policy.shares import share, usable_weights
from bee.reports.waits import waits_of
from bee.scheduling import allocations, roster
from bee.scheduling.meter import Meter
from bee.scheduling.roster import WorkerProfile
from bee.scheduling.store import Store
from bee.settings import Settings

DISCOVERY_SLOTS = {DISCOVERY: 8, ULTRA_DISCOVERY: 2}
"""For each worker, beside the tiers' consumers."""
_FIRST_ON_A_DOMAIN = 1000.0
_log = structlog.get_logger(__name__)


class Allocator:
    """Run by the leader, which keeps what is owed to each tier from one round to the next."""

    def __init__(self, store: Store, settings: Settings, meter: Meter) -> None:
        self._store = store
        self._settings = settings
        self._meter = meter
        self._last: Allocation | None = None
        self._all_needed_at = time.monotonic()
        self._owed_to_engines: dict[Engine, float] = {}
        self._owed_to_tiers: dict[Engine, dict[Tier, float]] = defaultdict(dict)

    def allocate(
        self,
        jobs: Sequence[JobRecord],
        states: Mapping[Stream, StreamState],
        workers: Sequence[WorkerProfile],
        connections: ConnectionUse,
    ) -> None:
        running = [job for job in jobs if job.status == JobStatus.RUNNING]
        by_queue: dict[str, list[StreamState]] = defaultdict(list)
        for state in states.values():
            by_queue[state.queue].append(state)
        limits = {engine: roster.engine_limit(workers, engine) for engine in Engine}
        demands = {
            engine: {tier: scaling.demand(by_queue[queue_of(engine, tier)]) for tier in Tier}
            for engine in Engine
        }
        demand = sum(min(sum(demands[engine].values()), limits[engine]) for engine in Engine)
        backlog: Counter[str] = Counter()
        for job in running:
            backlog[queue_of(job.engine, job.tier)] += job.open_tasks

        load = scaling.Load(
            current=self._last.consumers if self._last else 0,
            ceiling=scaling.ceiling(
                (job.lanes for job in running),
                per_job=self._settings.consumers_per_job,
                least=self._settings.min_consumers,
                cap=roster.capacity(workers),
            ),
            demand=demand,
            backlog=backlog.total(),
            spare_for=time.monotonic() - self._all_needed_at,
            connection_use=connections.fraction,
            memory_use=max((worker.memory_use for worker in workers), default=0),
        )
        scaled = scaling.scale(load)
        if demand >= scaled.consumers or scaled.consumers != load.current:
            self._all_needed_at = time.monotonic()

        quotas = self._split(scaled.consumers, demands, limits)
        for queue, slots in DISCOVERY_SLOTS.items():
            pressed = connections.fraction >= scaling.PRESSURE
            quotas[queue] = 1 if pressed else slots * len(workers)
        waiting: Counter[str] = Counter()
        for job in jobs:
            waiting.update(waits_of(job, states.get(Stream(job.id))).by_reason)
        open_tasks = sum(job.open_tasks for job in jobs)
        in_flight = sum(state.flying for s, state in states.items() if not s.of_sources)
        self._publish(
            Allocation(
                at=time.time(),
                decision=scaled.decision,
                reason=scaled.reason,
                consumers=scaled.consumers,
                ceiling=load.ceiling,
                quotas=quotas,
                weights={str(tier): w for tier, w in self._settings.tier_weights.items()},
                backlog=dict(backlog),
                waiting=dict(waiting),
                pending=max(open_tasks - waiting.total() - in_flight, 0),
                connections=connections.used,
                max_connections=connections.limit,
            )
        )

    def _split(
        self, total: int, demands: dict[Engine, dict[Tier, int]], limits: dict[Engine, int]
    ) -> dict[str, int]:
        """Ultra first; then evenly between engines; then between an engine's tiers by weight."""
        evenly = dict.fromkeys(Engine, 1.0)
        wanted = {engine: min(demands[engine][Tier.ULTRA], limits[engine]) for engine in Engine}
        ultra = share(total, wanted, evenly, {}).counts
        weighted: dict[Engine, dict[Tier, int]] = {
            engine: {tier: count for tier, count in demands[engine].items() if tier != Tier.ULTRA}
            for engine in Engine
        }
        wanted = {e: min(sum(weighted[e].values()), limits[e] - ultra[e]) for e in Engine}
        rest, self._owed_to_engines = share(
            total - sum(ultra.values()), wanted, evenly, self._owed_to_engines
        )
        quotas = {}
        for engine in Engine:
            counts, self._owed_to_tiers[engine] = share(
                rest[engine],
                weighted[engine],
                self._settings.tier_weights,
                self._owed_to_tiers[engine],
            )
            for tier, count in {**counts, Tier.ULTRA: ultra[engine]}.items():
                quotas[queue_of(engine, tier)] = count
        # While the count is still shrinking, its spare consumers absorb bursts.
        busy = {q: total for q, n in quotas.items() if n and TIER_QUEUES[q][0] == Engine.HTTP}
        if busy:
            spare = min(
                total - sum(quotas.values()),
                limits[Engine.HTTP] - sum(map(quotas.__getitem__, busy)),
            )
            for queue, count in share(spare, busy, self._queue_weights(), {}).counts.items():
                quotas[queue] += count
        return quotas

    def _queue_weights(self) -> dict[str, float]:
        weights = {**usable_weights(self._settings.tier_weights), Tier.ULTRA: _FIRST_ON_A_DOMAIN}
        by_queue = {queue: weights[tier] for queue, (_, tier) in TIER_QUEUES.items()}
        return by_queue | {DISCOVERY: 1.0, ULTRA_DISCOVERY: _FIRST_ON_A_DOMAIN}

    def _publish(self, allocation: Allocation) -> None:
        last, self._last = self._last, allocation
        self._meter.count("scaling_decisions", allocation.decision, allocation.reason)
        if not last or (last.decision, last.reason) != (allocation.decision, allocation.reason):
            _log.info(
                "scaling",
                decision=str(allocation.decision),
                reason=str(allocation.reason),
                consumers=allocation.consumers,
                ceiling=allocation.ceiling,
            )
        is_news = not last or (last.consumers, last.reason) != (
            allocation.consumers,
            allocation.reason,
        )
        allocations.publish(self._store, allocation, self._queue_weights(), is_news)
