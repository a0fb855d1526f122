"""The fleet at one moment: workers, tiers, the last scaling decision, and waits."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Allocation:
    """The allocator's latest word, from which status pages are made."""

    at: float
    decision: str
    reason: str
    consumers: int
    ceiling: int
    quotas: dict[str, int]
    """Consumers by queue."""
    weights: dict[str, float]
    backlog: dict[str, int]
    """Open tasks of running jobs, by queue."""
    waiting: dict[str, int]
    """Waiting tasks by reason."""
    pending: int
    connections: int
    max_connections: int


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
