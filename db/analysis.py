"""Figures over all of a job's tasks, worked out in PostgreSQL."""

from typing import NamedTuple

import sqlalchemy as sa

from bee.db.results import select_rows
from bee.model.summary import ResultRow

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
