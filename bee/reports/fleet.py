"""The fleet at one moment: workers, tiers, the last scaling decision, and waits."""

from dataclasses import dataclass, replace

from bee.cache.states import Verdict
from bee.jobs.states import TaskStatus
from bee.scheduler import metrics, registry
from bee.scheduler.allocations import (
    Allocation,
    consumers_and_messages,
    is_ultra_preempting,
    latest_allocation,
)
from bee.scheduler.queues import TIER_QUEUES, WaitReason, home_of, tier_of
from bee.scheduler.store import RedisStore
from bee.tiers import Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class TierStatus:
    target_percent: float | None
    """What the tier is promised while all have work. Ultra has no share: it takes everything."""
    share_percent: float | None
    """The tier's part of the consumers now."""
    consumers: int
    backlog: int


@dataclass(frozen=True, slots=True, kw_only=True)
class ScalingStatus:
    decision: str
    reason: str
    consumers: int
    max_consumers: int
    pending_tasks: int
    waiting_tasks: int
    db_connections: int
    db_max_connections: int


@dataclass(frozen=True, slots=True, kw_only=True)
class WaitStatus:
    tasks: int
    """Waiting now."""
    p50: float | None
    p95: float | None
    p99: float | None
    """Seconds that a job's next request waited, over the last hour."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FleetStatus:
    workers: int
    engines: list[str]
    tiers: dict[str, TierStatus]
    scaling: ScalingStatus | None
    """None while no worker is alive."""
    waiting: dict[str, WaitStatus]


def read_fleet(store: RedisStore, weights: dict[Tier, float]) -> FleetStatus:
    workers = registry.live_workers(store)
    allocation = latest_allocation(store) if workers else None
    if allocation:
        weights = {Tier(tier): weight for tier, weight in allocation.weights.items()}
    if allocation and is_ultra_preempting(store):
        # The other tiers keep their quotas, to go on at once, but cannot use them.
        quotas = {q: n for q, n in allocation.quotas.items() if tier_of(q) == Tier.ULTRA}
        allocation = replace(allocation, quotas=quotas)
    hour = metrics.last_hour(store)
    return FleetStatus(
        workers=len(workers),
        engines=sorted(map(str, registry.engines_served(workers))),
        tiers={tier.value: _tier(tier, weights, allocation) for tier in Tier},
        scaling=_scaling(allocation) if allocation else None,
        waiting={reason.value: _waits(reason, allocation, hour) for reason in WaitReason},
    )


def _tier(tier: Tier, weights: dict[Tier, float], allocation: Allocation | None) -> TierStatus:
    quotas, backlog = (allocation.quotas, allocation.backlog) if allocation else ({}, {})
    of_pages = {queue: n for queue, n in quotas.items() if home_of(queue) in TIER_QUEUES}
    consumers = sum(n for queue, n in of_pages.items() if tier_of(queue) == tier)
    everyone = sum(of_pages.values())
    target = round(100 * weights[tier] / sum(weights.values()), 1) if tier in weights else None
    return TierStatus(
        target_percent=target,
        share_percent=round(100 * consumers / everyone, 1) if everyone else None,
        consumers=consumers,
        backlog=sum(n for queue, n in backlog.items() if tier_of(queue) == tier),
    )


def _scaling(allocation: Allocation) -> ScalingStatus:
    return ScalingStatus(
        decision=allocation.decision,
        reason=allocation.reason,
        consumers=allocation.consumers,
        max_consumers=allocation.ceiling,
        pending_tasks=allocation.pending,
        waiting_tasks=sum(allocation.waiting.values()),
        db_connections=allocation.connections,
        db_max_connections=allocation.max_connections,
    )


def _waits(reason: WaitReason, allocation: Allocation | None, hour: metrics.Totals) -> WaitStatus:
    buckets = metrics.bucket_counts(hour, "waiting_duration", reason)
    p50, p95, p99 = (
        round(metrics.quantile(buckets, fraction), 3) if any(buckets) else None
        for fraction in (0.5, 0.95, 0.99)
    )
    tasks = allocation.waiting.get(reason, 0) if allocation else 0
    return WaitStatus(tasks=tasks, p50=p50, p95=p95, p99=p99)


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueStatus:
    waiting: int
    active: int
    messages: int
    completed_last_hour: int
    failed_last_hour: int
    mean_processing_ms: float | None


def read_queues(store: RedisStore, allocation: Allocation | None) -> dict[str, QueueStatus]:
    hour = metrics.last_hour(store)
    statuses = {}
    for queue, (active, messages) in consumers_and_messages(store).items():
        requests = sum(metrics.bucket_counts(hour, "processing", queue))
        seconds = hour.get(("processing", queue, metrics.SUM), 0)
        statuses[queue] = QueueStatus(
            waiting=max((allocation.backlog.get(queue, 0) if allocation else 0) - active, 0),
            active=active,
            messages=messages,
            completed_last_hour=round(sum(hour.get(("pages", queue, v), 0) for v in Verdict)),
            failed_last_hour=round(hour.get(("pages", queue, TaskStatus.FAILED), 0)),
            mean_processing_ms=round(1000 * seconds / requests, 1) if requests else None,
        )
    return statuses
