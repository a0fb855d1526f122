"""A dry run's tasks get their results in bulk, as they need no request and so no lane."""

from collections.abc import Mapping

import sqlalchemy as sa
from pydantic_core import to_json

from bee.jobs import counters, endings
from bee.jobs.counters import JobCounters
from bee.jobs.results import PAGE_OF_TASK, VISITS
from bee.jobs.states import TaskStatus


def unclaimed_pages(connection: sa.Connection, job_id: str, limit: int) -> dict[int, str]:
    """The next URLs by their numbers."""
    query = sa.text(f"""
        SELECT number, url FROM (
            SELECT job_id, number FROM tasks
            WHERE job_id = :job AND status = 'pending' AND claim IS NULL
            ORDER BY failures, priority DESC, number, variant LIMIT :limit) t, {PAGE_OF_TASK} p
    """)
    return {row[0]: row[1] for row in connection.execute(query, {"job": job_id, "limit": limit})}


def skip_if_pending(
    connection: sa.Connection, job_id: str, reasons: Mapping[int, str]
) -> JobCounters | None:
    """By pages' numbers. It ends any claim, so a result that is on its way is not counted too."""
    statement = sa.text(f"""
        WITH skipped AS (
            UPDATE tasks t SET status = 'skipped', reason = r.value, claim = NULL,
                               lease_until = NULL
            FROM json_each_text(:reasons) r,
                LATERAL (SELECT ctid, status FROM tasks
                         WHERE job_id = :job AND number = r.key::int FOR NO KEY UPDATE) found
            WHERE t.ctid = found.ctid AND found.status = 'pending' RETURNING {VISITS} AS visits)
        SELECT count(*), coalesce(sum(visits), 0)::bigint FROM skipped
    """)
    values = {"job": job_id, "reasons": to_json(reasons).decode()}
    with counters.locked(connection, [job_id]) as locked:
        counts = locked.get(job_id)
        if not counts or counts.ended:
            return None
        tasks, visits = connection.execute(statement, values).one()
        counts.count_skipped(tasks)
        counts.count_visits(TaskStatus.SKIPPED, None, visits)
        endings.settle(connection, [counts])
    return counts
