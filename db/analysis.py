"""Figures over all of a job's tasks, worked out in PostgreSQL."""

from typing import NamedTuple

import sqlalchemy as sa

from bee.db.results import FILTERS, TASKS_AS_REPORTED, select_rows, variants_of
from bee.model.states import WARM
from bee.model.summary import NodeResult, ResultRow

PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}


class Timings(NamedTuple):
    cold_ms: list[float] | None
    warm_ms: list[float] | None
    saved_ms: float | None
    redirects: int


def timings(connection: sa.Connection, job_id: str) -> Timings:
    query = sa.text("""
        SELECT percentile_disc(CAST(:at AS float[])) WITHIN GROUP (ORDER BY cold_ms),
               percentile_disc(CAST(:at AS float[])) WITHIN GROUP (ORDER BY warm_ms),
               sum((cold_ms - warm_ms)::float), count(redirects)
        FROM tasks WHERE job_id = :job
    """)
    return Timings(*connection.execute(query, {"job": job_id, "at": [*PERCENTILES.values()]}).one())


def edges(connection: sa.Connection, job_id: str, limit: int) -> dict[str, int]:
    query = sa.text("""
        SELECT edge, count(*) AS tasks FROM tasks WHERE job_id = :job AND edge IS NOT NULL
        GROUP BY edge ORDER BY tasks DESC, edge LIMIT :limit
    """)
    return {
        row.edge: row.tasks for row in connection.execute(query, {"job": job_id, "limit": limit})
    }


def slowest(connection: sa.Connection, job_id: str, limit: int) -> list[ResultRow]:
    time = "greatest(cold_ms, warm_ms)"
    clauses = f"WHERE {time} IS NOT NULL ORDER BY {time} DESC LIMIT :limit"
    return [row for _, row in select_rows(connection, job_id, clauses, limit=limit)]


def redirected(connection: sa.Connection, job_id: str, limit: int) -> list[ResultRow]:
    clauses = "WHERE redirects IS NOT NULL ORDER BY number, variant LIMIT :limit"
    return [row for _, row in select_rows(connection, job_id, clauses, limit=limit)]


def coldest(connection: sa.Connection, job_id: str, limit: int) -> list[ResultRow]:
    """The most important tasks that are not warm."""
    clauses = f"WHERE {FILTERS['not_warm']} ORDER BY priority DESC, number, variant LIMIT :limit"
    rows = select_rows(connection, job_id, clauses, limit=limit)
    return [row for _, row in sorted(rows, key=lambda one: (-(one[1].visits or 0), one[0]))]


def nodes(connection: sa.Connection, job_id: str) -> list[NodeResult]:
    names = [variant.node for variant in variants_of(connection, job_id)]
    if not any(names):
        return []
    query = sa.text(f"""
        SELECT (CAST(:names AS text[]))[variant + 1], count(*) FILTER (WHERE cache = ANY(:warm)),
               count(*) FILTER (WHERE cache = ANY(:warm) OR {FILTERS["not_warm"]}),
               coalesce((array_agg(DISTINCT edge) FILTER (WHERE edge IS NOT NULL))[1:20], '{{}}')
        FROM {TASKS_AS_REPORTED} t GROUP BY 1 ORDER BY min(variant)
    """)
    rows = connection.execute(query, {"job": job_id, "names": names, "warm": list(WARM)})
    return [NodeResult(*row) for row in rows]
