"""Reading a job's tasks back."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Literal, NamedTuple

import sqlalchemy as sa

from bee.model.adapters import lazy_adapter
from bee.model.keeping import Memory
from bee.model.plan import Variant
from bee.model.states import WARM, TaskStatus, Verdict
from bee.model.summary import Reason, ResultRow
from bee.policy.causes import LAPSED
from bee.policy.lifetimes import learned
from bee.policy.priority import visits_of

Filter = Literal["broken", "slow", "not_warm"]
SLOW_MS = 1000
VISITS = "greatest(floor(priority)::bigint - 1, 0)"
"""As `bee.policy.priority.visits_of`."""
_MEMORY = lazy_adapter(Memory)

# An ended job's open rows are never rewritten, so what became of them is derived here. So is the
# expiry of a kept page, which no worker may be there to write.
_AS_REPORTED = f"""
    SELECT t.job_id, t.number, t.variant, http_status, attempts, cold_ms, warm_ms, cold_ttfb_ms,
           warm_ttfb_ms, size, redirects, edge, ttl, vary, t.replaced, memory, priority,
           CASE WHEN j.ended_at IS NULL THEN extract(epoch FROM due_at - now())::float
           END AS due_in,
           CASE WHEN NOT has_lapsed THEN cache END AS cache,
           CASE WHEN NOT (has_lapsed OR is_open) THEN t.status
                WHEN j.ended_at IS NULL THEN CASE WHEN is_open THEN t.status ELSE 'pending' END
                WHEN j.status = 'cancelled' THEN 'skipped' ELSE 'failed' END AS status,
           CASE WHEN j.status = 'cancelled' AND (has_lapsed OR is_open) THEN 'cancelled'
                WHEN has_lapsed THEN '{LAPSED}'
                WHEN j.ended_at IS NULL OR NOT is_open THEN t.reason
                ELSE coalesce(t.reason, 'not reached before the job ended') END AS reason
    FROM tasks t JOIN jobs j ON j.id = t.job_id,
        LATERAL (SELECT t.status IN ('pending', 'waiting') AS is_open,
                        (kept_since IS NOT NULL AND lapses_at <= coalesce(j.ended_at, now())
                         AND cache IN ('warmed', 'already_warm')) IS TRUE AS has_lapsed) derived
"""
TASKS_AS_REPORTED = f"({_AS_REPORTED} WHERE t.job_id = :job)"
PAGE_OF_TASK = """LATERAL (
    SELECT url, found_on FROM pages WHERE job_id = t.job_id AND number = t.number LIMIT 1
)"""
_IS_NOT_WARM = f"coalesce(cache, '') <> ALL('{{{','.join(WARM)}}}')"
FILTERS: dict[Filter | None, str] = {
    None: "true",
    "broken": "status = 'failed' AND attempts > 0",
    "slow": f"greatest(cold_ms, warm_ms) >= {SLOW_MS}",
    "not_warm": f"(status <> 'skipped' OR reason = 'cancelled') AND {_IS_NOT_WARM}",
}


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
    query = sa.text("SELECT plan->'variants' FROM jobs WHERE id = :job")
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
                profile=variants[row.variant].profile,
                node=variants[row.variant].node,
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
                lifetime=row.memory and learned(_MEMORY.validate_python(row.memory).lifetime),
                due_in=row.due_in and round(row.due_in, 1),
                visits=visits_of(row.priority) or None,
            ),
        )
        for row in rows
    ]


def latest_error(connection: sa.Connection, job_id: str) -> str | None:
    query = sa.text("""
        SELECT reason FROM tasks WHERE job_id = :job AND history IS NOT NULL
        ORDER BY history->-1->>'at' DESC LIMIT 1
    """)
    error: str | None = connection.scalar(query, {"job": job_id})
    return error


def reasons(
    connection: sa.Connection, job_id: str, *, of_warm_too: bool = False, of_open_too: bool = False
) -> list[Reason]:
    found = reasons_by_job(connection, [job_id], of_warm_too=of_warm_too, of_open_too=of_open_too)
    return found[job_id]


def reasons_by_job(
    connection: sa.Connection,
    job_ids: list[str],
    *,
    of_warm_too: bool = False,
    of_open_too: bool = False,
) -> dict[str, list[Reason]]:
    query = sa.text(f"""
        SELECT job, outcome, reason, tasks, url FROM unnest(CAST(:jobs AS text[])) job, LATERAL (
            SELECT job AS job_id, coalesce(cache, status) AS outcome, reason, count(*) AS tasks,
                   min(number) AS number
            FROM ({_AS_REPORTED} WHERE t.job_id = job) t
            WHERE reason IS NOT NULL
              AND (:of_open_too OR status IN ('completed', 'failed', 'skipped'))
              AND (:of_warm_too OR {_IS_NOT_WARM})
            GROUP BY 2, 3 ORDER BY tasks DESC, number LIMIT 50
        ) t, {PAGE_OF_TASK} p ORDER BY tasks DESC, number
    """)
    values = {"jobs": job_ids, "of_warm_too": of_warm_too, "of_open_too": of_open_too}
    found: dict[str, list[Reason]] = {job_id: [] for job_id in job_ids}
    for job_id, *reason in connection.execute(query, values):
        found[job_id].append(Reason(*reason))
    return found
