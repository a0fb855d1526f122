"""A job's results, summed up. A figure that was not measured is None."""

from dataclasses import dataclass, field

from bee.model.summary import JobSummary, NodeResult, Reason, ResultRow


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    summary: JobSummary
    hit_percent_before: float | None
    hit_percent_after: float | None
    cold_ms: dict[str, float] | None
    warm_ms: dict[str, float] | None
    """p50, p90 and p99."""
    seconds_saved: float | None
    """Cold less warm, over the pages that were timed both ways: what first visitors are spared."""
    reasons: list[Reason]
    edges: dict[str, int]
    slowest: list[ResultRow]
    broken: list[ResultRow]
    redirected: list[ResultRow]
    """The first few of each. `Job.results` has them all."""
    redirect_count: int
    nodes: list[NodeResult] = field(default_factory=list)
    costliest: list[ResultRow] = field(default_factory=list)
