"""A job's report: its results summed up, and said in lines of text."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import sqlalchemy as sa

from bee.cache.causes import Reason
from bee.cache.states import Verdict
from bee.jobs import results
from bee.jobs.states import TaskStatus
from bee.reports import statistics
from bee.reports.summary import JobSummary, NodeResult, ResultRow, Warmth
from bee.reports.task_rows import Position, rows_after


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
    requested: int = 0
    """The tasks that the hit ratios are of: those that count, and that the job came to."""


_SLOWEST = 10
_LISTED = 100


def build_report(connection: sa.Connection, summary: JobSummary) -> Report:
    job_id, cache = summary.id, summary.cache
    timings = statistics.timings(connection, job_id)
    warm, counted, _ = Warmth.of(summary)
    is_open = not (summary.status.ended or summary.kept_since)
    open_tasks = sum(summary.tasks[name] for name in ("pending", "waiting", "running")) * is_open
    requested = max(counted - summary.unreached - summary.cancelled - open_tasks, 0)
    has_signs = requested and summary.tasks[TaskStatus.COMPLETED] > cache[Verdict.UNKNOWN]
    broken = rows_after(connection, job_id, Position(), _LISTED, "broken")
    return Report(
        summary=summary,
        hit_percent_before=round(100 * cache[Verdict.ALREADY_WARM] / requested, 2)
        if has_signs
        else None,
        hit_percent_after=round(100 * warm / requested, 2)
        if has_signs and not cache[Verdict.UNVERIFIED]
        else None,
        cold_ms=_named(timings.cold_ms),
        warm_ms=_named(timings.warm_ms),
        seconds_saved=None if timings.saved_ms is None else round(timings.saved_ms / 1000, 3),
        reasons=results.reasons(connection, job_id),
        edges=statistics.edges(connection, job_id, _LISTED),
        slowest=statistics.slowest(connection, job_id, _SLOWEST),
        broken=[row for _, row in broken],
        redirected=statistics.redirected(connection, job_id, _LISTED),
        requested=requested,
        redirect_count=timings.redirects,
        nodes=statistics.nodes(connection, job_id),
        costliest=costliest(connection, job_id, _SLOWEST)
        if summary.visits_warm_percent is not None
        else [],
    )


def costliest(connection: sa.Connection, job_id: str, limit: int) -> list[ResultRow]:
    return [row for row in statistics.coldest(connection, job_id, limit) if row.visits]


def overview_lines(report: Report) -> Iterator[str]:
    """What the closing summary of a warm does not already say."""
    before, after = percent(report.hit_percent_before), percent(report.hit_percent_after)
    is_part = report.requested < Warmth.of(report.summary).counted
    of = f", of the {report.requested:,} that were requested" * is_part
    yield f"Hit ratio: {before} before, {after} after{of}."
    for name, times in (("Cold", report.cold_ms), ("Warm", report.warm_ms)):
        if times:
            yield f"{name}: " + ", ".join(f"{at} {ms:,.1f} ms" for at, ms in times.items()) + "."
    if report.seconds_saved is not None:
        yield f"Time saved for first visitors: {report.seconds_saved:,.1f} s."
    if report.edges:
        yield "Edges: " + ", ".join(f"{edge} ({n:,})" for edge, n in report.edges.items()) + "."
    if report.redirect_count:
        yield f"Redirected: {report.redirect_count:,}."
    if report.slowest:
        yield "Slowest:"
        for row in report.slowest[:5]:
            yield f"{max(row.cold_ms or 0, row.warm_ms or 0):>10,.1f} ms  {row.url} ({row.profile})"


def percent(value: float | None) -> str:
    return "not measured" if value is None else f"{value:g}%"


def _named(values: list[float] | None) -> dict[str, float] | None:
    return dict(zip(statistics.PERCENTILES, values, strict=True)) if values else None
