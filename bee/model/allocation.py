"""The allocator's latest word, as it is published for status pages."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Allocation:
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
