"""The fleet at one moment: workers, tiers, the last scaling decision, and waits."""

from dataclasses import dataclass

from bee.model.allocation import Allocation
from bee.model.queues import TIER_QUEUES
from bee.model.states import Tier, WaitReason
from bee.scheduling import meter, roster
from bee.scheduling.allocations import latest_allocation
from bee.scheduling.store import Store


@dataclass(frozen=True, slots=True, kw_only=True)
class TierStatus:
    target_percent: float | None
    """What the tier is promised while all have work. Ultra has no share: it takes everything."""
    share_percent: float | None
    """Its part of the consumers now."""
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


def read_fleet(store: Store, weights: dict[Tier, float]) -> FleetStatus:
    workers = roster.live_workers(store)
    allocation = latest_allocation(store) if workers else None
    if allocation:
        weights = {Tier(tier): weight for tier, weight in allocation.weights.items()}
    hour = meter.last_hour(store)
    return FleetStatus(
        workers=len(workers),
        engines=sorted(map(str, roster.engines_served(workers))),
        tiers={tier.value: _tier(tier, weights, allocation) for tier in Tier},
        scaling=_scaling(allocation) if allocation else None,
        waiting={reason.value: _waits(reason, allocation, hour) for reason in WaitReason},
    )


def _tier(tier: Tier, weights: dict[Tier, float], allocation: Allocation | None) -> TierStatus:
    quotas, backlog = (allocation.quotas, allocation.backlog) if allocation else ({}, {})
    own = [queue for queue, (_, its_tier) in TIER_QUEUES.items() if its_tier == tier]
    consumers = sum(quotas.get(queue, 0) for queue in own)
    everyone = sum(quotas.get(queue, 0) for queue in TIER_QUEUES)
    target = round(100 * weights[tier] / sum(weights.values()), 1) if tier in weights else None
    return TierStatus(
        target_percent=target,
        share_percent=round(100 * consumers / everyone, 1) if everyone else None,
        consumers=consumers,
        backlog=sum(backlog.get(queue, 0) for queue in own),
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


def _waits(reason: WaitReason, allocation: Allocation | None, hour: meter.Totals) -> WaitStatus:
    buckets = meter.bucket_counts(hour, "waiting_duration", reason)
    p50, p95, p99 = (
        round(meter.quantile(buckets, fraction), 3) if any(buckets) else None
        for fraction in (0.5, 0.95, 0.99)
    )
    tasks = allocation.waiting.get(reason, 0) if allocation else 0
    return WaitStatus(tasks=tasks, p50=p50, p95=p95, p99=p99)
