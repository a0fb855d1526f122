"""Vacuum, reindex, retention, and the leases that keep two beats from doing them twice."""

import sqlalchemy as sa

from bee.db.database import SCHEMA
from bee.db.savepoints import LockTimeout, impatient
from bee.db.tables import metadata

CHURNED_INDEXES = ("tasks_next", "tasks_leased", "tasks_retrying", "tasks_due", "jobs_ended_at_idx")
"""Every row passes through these and leaves again, so they bloat and the others do not."""


def take_lease(connection: sa.Connection, name: str, seconds: float) -> bool:
    take = sa.text("""
        INSERT INTO leases VALUES (:name, now() + make_interval(secs => :seconds))
        ON CONFLICT (name) DO UPDATE SET held_until = excluded.held_until
        WHERE leases.held_until <= now()
    """)
    try:
        with impatient(connection):
            return bool(connection.execute(take, {"name": name, "seconds": seconds}).rowcount)
    except LockTimeout:
        return False


def end_lease(connection: sa.Connection, name: str) -> None:
    connection.execute(sa.text("DELETE FROM leases WHERE name = :name"), {"name": name})


def tables_worth_vacuuming(connection: sa.Connection) -> list[str]:
    """The most dead tuples first. Autovacuum waits for a fifth of a table, which is too long."""
    query = sa.text("""
        SELECT relname FROM pg_stat_user_tables
        WHERE schemaname = current_schema() AND relname = ANY(:tables)
          AND (n_dead_tup > 1000 + n_live_tup / 50 OR n_mod_since_analyze > 1000 + n_live_tup / 10)
        ORDER BY n_dead_tup DESC
    """)
    return list(connection.scalars(query, {"tables": list(metadata.tables)}))


def vacuum(connection: sa.Connection, table: str) -> None:
    """Truncating would take an exclusive lock."""
    connection.exec_driver_sql(f"VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) {SCHEMA}.{table}")


def vacuum_full_unless_locked(connection: sa.Connection, table: str) -> bool:
    """Never queues for its lock, because every other statement would then queue behind it."""
    table = f"{SCHEMA}.{table}"
    file_of_table = sa.text("SELECT pg_relation_filenode(CAST(:table AS regclass))")
    before = connection.scalar(file_of_table, {"table": table})
    connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE, SKIP_LOCKED) {table}")
    return bool(connection.scalar(file_of_table, {"table": table}) != before)


def reindex(connection: sa.Connection, index: str) -> None:
    # A rebuild that was cut off leaves an invalid twin, which every write must still update.
    for leftover in ("ccnew", "ccold"):
        connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {SCHEMA}.{index}_{leftover}")
    connection.exec_driver_sql(f"REINDEX INDEX CONCURRENTLY {SCHEMA}.{index}")


def delete_part_of_an_old_job(
    connection: sa.Connection, days: float, limit: int, passed_over: set[str]
) -> bool | None:
    """Return whether that finished the job off, or None if no job is old enough.

    A job that has a locked row is added to `passed_over`.
    """
    job_id = connection.scalar(
        sa.text("""
            SELECT id FROM jobs
            WHERE ended_at < now() - :days * interval '1 day' AND id <> ALL(:passed_over)
            ORDER BY ended_at LIMIT 1 FOR UPDATE SKIP LOCKED
        """),
        {"days": days, "passed_over": list(passed_over)},
    )
    if job_id is None:
        return None
    try:
        with impatient(connection):
            return _delete_part(connection, job_id, limit)
    except LockTimeout:
        passed_over.add(job_id)
        return False


def _delete_part(connection: sa.Connection, job_id: str, limit: int) -> bool:
    values = {"job": job_id, "limit": limit}
    # Half a job must not be reopened.
    connection.execute(sa.text("UPDATE jobs SET secrets = NULL WHERE id = :job"), values)
    for table in ("tasks", "pages", "omissions", "sources", "replacements"):
        statement = sa.text(f"""
            DELETE FROM {table}
            WHERE ctid = ANY(ARRAY(SELECT ctid FROM {table} WHERE job_id = :job LIMIT :limit))
        """)
        if connection.execute(statement, values).rowcount == limit:
            return False
    connection.execute(sa.text("DELETE FROM jobs WHERE id = :job"), values)
    return True
