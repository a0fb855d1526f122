"""Figures over all of a job's tasks, worked out in PostgreSQL."""

from typing import NamedTuple

import sqlalchemy as sa

from bee.cache.states import WARM
from bee.jobs.results import FILTERS, TASKS_AS_REPORTED, Filter
from bee.jobs.variants import FURTHER
from bee.reports.summary import JobSummary, NodeResult, ResultRow
from bee.reports.task_rows import rows_at, select_rows, variants_of

PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}

_TIME = "greatest(cold_ms, warm_ms)"
_GROUPS = ("broken", "not_warm", "slow", "skipped", "warm")
"""What most needs attention comes first."""
_GROUP = f"""CASE WHEN {FILTERS["broken"]} THEN 'broken' WHEN {FILTERS["not_warm"]} THEN 'not_warm'
    WHEN status = 'skipped' THEN 'skipped' WHEN {FILTERS["slow"]} THEN 'slow' ELSE 'warm' END"""
# Causes take turns, so that a common one cannot hide a rare one. Most tasks are warm, and are
# left out before the sorting.
_NEEDING_ATTENTION = f"""
    SELECT name, count(*) AS tasks, count(*) FILTER (WHERE turn = 1) AS causes,
           (array_agg(ARRAY[number, variant] ORDER BY turn, number, variant)
                FILTER (WHERE turn <= :most))[1:(:most)] AS positions
    FROM (
        SELECT name, number, variant, row_number() OVER (
            PARTITION BY name, cause ORDER BY weight DESC, number, variant) AS turn
        FROM (SELECT *, {_GROUP} AS name FROM {TASKS_AS_REPORTED} t) t, LATERAL (
            SELECT CASE WHEN name <> 'slow' THEN concat(coalesce(cache, status), reason) END,
                   CASE WHEN name = 'slow' THEN {_TIME} ELSE priority END) derived (cause, weight)
        WHERE name <> 'warm' AND %s) ranked
    GROUP BY name
"""


class Listing(NamedTuple):
    """One group of a job's tasks: how many there are, and the rows of all or some."""

    group: str
    tasks: int
    causes: int
    rows: list[ResultRow]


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
    # Sorting positions costs a third of sorting whole rows.
    query = sa.text(f"""
        SELECT number, variant FROM tasks WHERE job_id = :job AND {_TIME} IS NOT NULL
        ORDER BY {_TIME} DESC LIMIT :limit
    """)
    positions = connection.execute(query, {"job": job_id, "limit": limit}).all()
    return rows_at(connection, job_id, positions)


def redirected(connection: sa.Connection, job_id: str, limit: int) -> list[ResultRow]:
    clauses = "WHERE redirects IS NOT NULL ORDER BY number, variant LIMIT :limit"
    return [row for _, row in select_rows(connection, job_id, clauses, limit=limit)]


def coldest(connection: sa.Connection, job_id: str, limit: int) -> list[ResultRow]:
    """The most important tasks that are not warm."""
    clauses = f"WHERE {FILTERS['not_warm']} ORDER BY priority DESC, number, variant LIMIT :limit"
    rows = select_rows(connection, job_id, clauses, limit=limit)
    return [row for _, row in sorted(rows, key=lambda one: (-(one[1].visits or 0), one[0]))]


def listings(
    connection: sa.Connection, job: JobSummary, only: Filter | None, most: int
) -> list[Listing]:
    """Every task, if there are no more than `most`. Otherwise each group has an equal share."""
    query = sa.text(_NEEDING_ATTENTION % FILTERS[only])
    groups = connection.execute(query, {"job": job.id, "most": most}).all()
    others = sum(group.tasks for group in groups)
    total = others if only else job.tasks["total"]
    limit = most if total <= most else most // len(_GROUPS)
    found = []
    for name, tasks, causes, positions in groups:
        rows = rows_at(connection, job.id, positions[:limit])
        if name != "slow":
            rows.sort(key=lambda row: (row.cache or row.status, row.reason or ""))
        found.append(Listing(name, tasks, causes, rows))
    clauses = f"WHERE {_GROUP} = 'warm' ORDER BY number, variant LIMIT :limit"
    if not only and (warm := select_rows(connection, job.id, clauses, limit=limit)):
        # A running job's total is a moment old.
        tasks = len(warm) if len(warm) < limit else max(total - others, limit)
        found.append(Listing("warm", tasks, 1, [row for _, row in warm]))
    return sorted(found, key=lambda listing: _GROUPS.index(listing.group))


def nodes(connection: sa.Connection, job_id: str) -> list[NodeResult]:
    names = [variant.node for variant in variants_of(connection, job_id)]
    if not any(names):
        return []
    query = sa.text(f"""
        SELECT (CAST(:names AS text[]))[variant % {FURTHER} + 1],
               count(*) FILTER (WHERE cache = ANY(:warm)),
               count(*) FILTER (WHERE cache = ANY(:warm) OR {FILTERS["not_warm"]}),
               coalesce((array_agg(DISTINCT edge) FILTER (WHERE edge IS NOT NULL))[1:20], '{{}}')
        FROM {TASKS_AS_REPORTED} t GROUP BY 1 ORDER BY min(variant)
    """)
    rows = connection.execute(query, {"job": job_id, "names": names, "warm": list(WARM)})
    return [NodeResult(*row) for row in rows]
