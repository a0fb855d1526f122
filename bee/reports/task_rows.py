"""Reading a job's tasks as the rows of its report."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.cache.states import Verdict
from bee.discovery.priority import visits_of
from bee.jobs.results import (
    FILTERS,
    PAGE_OF_TASK,
    TASKS_AS_REPORTED,
    Filter,
)
from bee.jobs.states import TaskStatus
from bee.jobs.variants import Variant, shown
from bee.keep.lifetimes import learned
from bee.keep.state import RenewalState
from bee.reports.summary import ResultRow

_STATE = TypeAdapter(RenewalState)


class Position(NamedTuple):
    """A task's place in its job, from which reading can go on."""

    number: int = 0
    variant: int = 0


def rows_after(
    connection: sa.Connection, job_id: str, after: Position, limit: int, only: Filter | None
) -> list[tuple[Position, ResultRow]]:
    return select_rows(
        connection,
        job_id,
        f"""WHERE (number, variant) > (:number, :variant) AND {FILTERS[only]}
            ORDER BY number, variant LIMIT :limit""",
        limit=limit,
        **after._asdict(),
    )


def variants_of(connection: sa.Connection, job_id: str) -> list[Variant]:
    query = sa.text("SELECT spec->'variants' FROM jobs WHERE id = :job")
    return [Variant(*variant) for variant in connection.scalar(query, {"job": job_id}) or []]


def select_rows(
    connection: sa.Connection, job_id: str, clauses: str, **values: object
) -> list[tuple[Position, ResultRow]]:
    return _rows_of(connection, job_id, f"SELECT * FROM {TASKS_AS_REPORTED} t {clauses}", values)


def rows_at(
    connection: sa.Connection, job_id: str, positions: Sequence[Sequence[int]]
) -> list[ResultRow]:
    """In the order of their positions. The LIMIT keeps the planner from scanning the job."""
    tasks = f"""
        SELECT t.* FROM unnest(CAST(:numbers AS int[]), CAST(:variants AS smallint[])) at (n, v),
            LATERAL (SELECT * FROM {TASKS_AS_REPORTED} t WHERE number = n AND variant = v LIMIT 1) t
    """
    values = {"numbers": [n for n, _ in positions], "variants": [v for _, v in positions]}
    rows = dict(_rows_of(connection, job_id, tasks, values))
    return [row for position in positions if (row := rows.get(Position(*position)))]


def _rows_of(
    connection: sa.Connection, job_id: str, tasks: str, values: Mapping[str, object]
) -> list[tuple[Position, ResultRow]]:
    # A young job is missing from the statistics, and sorting "its one row" looks cheapest.
    connection.exec_driver_sql("SET LOCAL enable_sort = off; SET LOCAL enable_bitmapscan = off")
    variants = variants_of(connection, job_id)
    query = f"SELECT * FROM ({tasks}) t, {PAGE_OF_TASK} p"
    found = connection.execute(sa.text(query), {"job": job_id, **values})
    names = list(found.keys())
    # SQLAlchemy's rows are slow to read by name.
    rows = (SimpleNamespace(**dict(zip(names, row, strict=True))) for row in found.all())
    return [
        (
            Position(row.number, row.variant),
            ResultRow(
                url=row.url,
                profile=shown(variants, row.variant).profile,
                node=shown(variants, row.variant).node,
                status=TaskStatus(row.status),
                http_status=row.http_status,
                cache=row.cache and Verdict(row.cache),
                reason=row.reason,
                attempts=row.attempts,
                cold_ms=row.cold_ms,
                warm_ms=row.warm_ms,
                cold_ttfb_ms=row.cold_ttfb_ms,
                warm_ttfb_ms=row.warm_ttfb_ms,
                size=row.size,
                redirects=row.redirects or [],
                found_on=row.found_on,
                edge=row.edge,
                ttl=row.ttl,
                vary=row.vary,
                replaced=bool(row.replaced),
                lifetime=row.memory and learned(_STATE.validate_python(row.memory).lifetime),
                due_in=row.due_in and round(row.due_in, 1),
                visits=visits_of(row.priority) or None,
            ),
        )
        for row in rows
    ]
