"""A job's tasks as they are reported, and the causes of those that are not warm."""

from typing import Literal

import sqlalchemy as sa

from bee.cache.causes import CANCELLED, LAPSED, NOT_REACHED, Reason
from bee.cache.states import WARM
from bee.jobs.variants import FURTHER

Filter = Literal["broken", "slow", "not_warm"]
SLOW_MS = 1000
VISITS = "greatest(floor(priority)::bigint - 1, 0)"
"""As `bee.discovery.priority.visits_of`."""
OWN_VISITS = f"CASE WHEN variant < {FURTHER} THEN {VISITS} ELSE 0 END"
"""A further task's visits are among those of the task that it was added for."""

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
           CASE WHEN j.status = 'cancelled' AND (has_lapsed OR is_open) THEN '{CANCELLED}'
                WHEN has_lapsed THEN '{LAPSED}'
                WHEN j.ended_at IS NULL OR NOT is_open THEN t.reason
                ELSE coalesce(t.reason, '{NOT_REACHED}') END AS reason
    FROM tasks t JOIN jobs j ON j.id = t.job_id,
        LATERAL (SELECT t.status IN ('pending', 'waiting') AS is_open,
                        (lapses_at <= coalesce(j.ended_at, now())
                         AND cache IN ('warmed', 'already_warm', 'redirected'))
                        IS TRUE AS has_lapsed) derived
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
    "not_warm": f"(status <> 'skipped' OR reason = '{CANCELLED}') AND {_IS_NOT_WARM}",
}


def latest_error(connection: sa.Connection, job_id: str) -> str | None:
    query = sa.text("""
        SELECT reason FROM tasks WHERE job_id = :job AND history IS NOT NULL
        ORDER BY history->-1->>'at' DESC LIMIT 1
    """)
    error: str | None = connection.scalar(query, {"job": job_id})
    return error


def url_of(connection: sa.Connection, job_id: str, number: int) -> str:
    query = sa.text("SELECT url FROM pages WHERE job_id = :job AND number = :number")
    return str(connection.scalar(query, {"job": job_id, "number": number}))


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
