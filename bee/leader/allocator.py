"""Setting the consumer count of each queue."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import structlog

from bee.db.health import ConnectionUse
from bee.jobs.waits import waits_of
from bee.leader.active_jobs import ActiveJob
from bee.scheduler import allocations, pools, registry, scaling
from bee.scheduler.allocations import Allocation
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.metrics import Metrics
from bee.scheduler.queues import (
    DISCOVERY_QUEUES,
    FRONTIER_QUEUES,
    SLOW_TWINS,
    JobQueue,
    home_of,
    queue_of,
    tier_of,
)
from bee.scheduler.quotas import Quotas, split, with_ultra
from bee.scheduler.registry import WorkerInfo
from bee.scheduler.store import RedisStore
from bee.settings import Settings
from bee.tiers import Engine, Tier

_ROTATE_EVERY = 1.0
"""A large tier gives up a consumer sooner than a small one, so a faster pace favours the small."""
_log = structlog.get_logger(__name__)


class Allocator:
    """Run by the leader, which keeps what is owed to each tier from one round to the next."""

    def __init__(self, store: RedisStore, settings: Settings, metrics: Metrics) -> None:
        self._store = store
        self._settings = settings
        self._metrics = metrics
        self._last: Allocation | None = None
        self._all_needed_at = time.monotonic()
        self._owed = self._shared = Quotas()
        self._rotated_at = 0.0
        self._in_demand: set[str] = set()

    @property
    def quotas(self) -> dict[str, int]:
        return self._last.quotas if self._last else {}

    def allocate(
        self,
        jobs: Sequence[ActiveJob],
        states: Mapping[JobQueue, JobQueueState],
        workers: Sequence[WorkerInfo],
        connections: ConnectionUse,
    ) -> None:
        # A kept job that is idle raises no ceiling.
        items = {
            job_queue.job_id: state.items
            for job_queue, state in states.items()
            if not job_queue.of_sources
        }
        running = [
            job
            for job in jobs
            if job.status.is_working and (not job.kept_since or job.open_tasks or items.get(job.id))
        ]
        by_queue: dict[str, list[JobQueueState]] = defaultdict(list)
        for state in states.values():
            by_queue[state.queue].append(state)
        limits = {engine: registry.engine_limit(workers, engine) for engine in Engine}
        demands = {
            engine: {tier: scaling.demand(by_queue[queue_of(engine, tier)]) for tier in Tier}
            for engine in Engine
        }
        demand = sum(min(sum(demands[engine].values()), limits[engine]) for engine in Engine)
        backlog: Counter[str] = Counter()
        for job in running:
            backlog[queue_of(job.engine, job.tier)] += max(job.open_tasks, items.get(job.id, 0))

        load = scaling.Load(
            current=self._last.consumers if self._last else 0,
            ceiling=scaling.ceiling(
                (job.lanes for job in running),
                per_job=self._settings.consumers_per_job,
                least=self._settings.min_consumers,
                cap=registry.capacity(workers),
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

        weights = self._settings.tier_weights
        if time.monotonic() - self._rotated_at >= _ROTATE_EVERY:
            self._owed, self._rotated_at = self._shared, time.monotonic()
        shared = self._shared = split(scaled.consumers, demands, limits, weights, self._owed)
        pressed = connections.fraction >= scaling.PRESSURE
        discovery = 1 if pressed else pools.DISCOVERY_SLOTS * len(workers)
        quotas = shared.by_queue | dict.fromkeys(DISCOVERY_QUEUES, discovery)
        spare: dict[str, int] = {}
        slow_demands = {queue: scaling.demand(by_queue[queue]) for queue in SLOW_TWINS.values()}
        self._in_demand = {home_of(q) for q, its in by_queue.items() if scaling.demand(its)}
        http_consumers = min(limits[Engine.HTTP], registry.capacity(workers))
        for pool in pools.slow_pools(http_consumers, len(workers)):
            counts, left = pools.slow_quotas(pool, slow_demands, weights)
            quotas |= counts
            spare |= dict.fromkeys(counts, left)
        waiting: Counter[str] = Counter()
        for job in jobs:
            waiting.update(waits_of(job, states.get(JobQueue(job.id))).by_reason)
        open_tasks = sum(job.open_tasks for job in jobs)
        in_flight = sum(state.in_flight for s, state in states.items() if not s.of_sources)
        self._publish(
            Allocation(
                at=time.time(),
                decision=scaled.decision,
                reason=scaled.reason,
                consumers=scaled.consumers,
                ceiling=load.ceiling,
                quotas=quotas,
                weights={str(tier): w for tier, w in weights.items()},
                backlog=dict(backlog),
                waiting=dict(waiting),
                pending=max(open_tasks - waiting.total() - in_flight, 0),
                connections=connections.used,
                max_connections=connections.limit,
            ),
            spare,
        )

    def overlooks(self, jobs: Iterable[ActiveJob]) -> bool:
        """Whether one of them has work in a queue that had none at the last allocation."""
        return any(
            job.status.is_working
            and job.robots_read
            and job.open_tasks > job.waiting
            and queue_of(job.engine, job.tier) not in self._in_demand
            for job in jobs
        )

    def _queue_weights(self) -> dict[str, float]:
        """Each queue's weight when several want the same domain."""
        weights = with_ultra(self._settings.tier_weights)
        return {queue: weights[tier_of(queue)] for queue in FRONTIER_QUEUES}

    def _publish(self, allocation: Allocation, spare: dict[str, int]) -> None:
        last, self._last = self._last, allocation
        self._metrics.count("scaling_decisions", allocation.decision, allocation.reason)
        if not last or (last.decision, last.reason) != (allocation.decision, allocation.reason):
            _log.info(
                "scaling",
                decision=str(allocation.decision),
                reason=str(allocation.reason),
                consumers=allocation.consumers,
                ceiling=allocation.ceiling,
            )
        is_news = (
            not last or last.consumers != allocation.consumers or last.reason != allocation.reason
        )
        allocations.publish(self._store, allocation, spare, self._queue_weights(), is_news)
