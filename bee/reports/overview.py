"""Putting a job's report together, and saying it in lines of text."""

from collections.abc import Iterator

import sqlalchemy as sa

from bee.db import analysis, results
from bee.model.report import Report
from bee.model.states import TaskStatus, Verdict
from bee.model.summary import JobSummary, ResultRow, Warmth

_SLOWEST = 10
_LISTED = 100


def build_report(connection: sa.Connection, summary: JobSummary) -> Report:
    job_id, cache = summary.id, summary.cache
    timings = analysis.timings(connection, job_id)
    counted = Warmth.of(summary).counted
    has_signs = summary.tasks[TaskStatus.COMPLETED] > cache[Verdict.UNKNOWN]
    broken = results.rows_after(connection, job_id, results.Position(), _LISTED, "broken")
    return Report(
        summary=summary,
        hit_percent_before=round(100 * cache[Verdict.ALREADY_WARM] / counted, 2)
        if has_signs
        else None,
        hit_percent_after=summary.warm_percent
        if has_signs and not cache[Verdict.UNVERIFIED]
        else None,
        cold_ms=_named(timings.cold_ms),
        warm_ms=_named(timings.warm_ms),
        seconds_saved=None if timings.saved_ms is None else round(timings.saved_ms / 1000, 3),
        reasons=results.reasons(connection, job_id),
        edges=analysis.edges(connection, job_id, _LISTED),
        slowest=analysis.slowest(connection, job_id, _SLOWEST),
        broken=[row for _, row in broken],
        redirected=analysis.redirected(connection, job_id, _LISTED),
        redirect_count=timings.redirects,
        nodes=analysis.nodes(connection, job_id),
        costliest=costliest(connection, job_id, _SLOWEST)
        if summary.visits_warm_percent is not None
        else [],
    )


def costliest(connection: sa.Connection, job_id: str, limit: int) -> list[ResultRow]:
    return [row for row in analysis.coldest(connection, job_id, limit) if row.visits]


def overview_lines(report: Report) -> Iterator[str]:
    """What the closing summary of a warm does not already say."""
    before, after = percent(report.hit_percent_before), percent(report.hit_percent_after)
    yield f"Hit ratio: {before} before, {after} after."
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
    return dict(zip(analysis.PERCENTILES, values, strict=True)) if values else None
