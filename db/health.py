"""What PostgreSQL says of itself."""

from typing import NamedTuple

import sqlalchemy as sa


class ConnectionUse(NamedTuple):
    """The connections of the whole server, whoever holds them."""

    used: int
    limit: int

    @property
    def fraction(self) -> float:
        return self.used / self.limit


def connection_use(connection: sa.Connection) -> ConnectionUse:
    query = sa.text("""
        SELECT sum(numbackends)::int, current_setting('max_connections')::int
                                      - current_setting('superuser_reserved_connections')::int
        FROM pg_stat_database
    """)
    return ConnectionUse(*connection.execute(query).one())


class Activity(NamedTuple):
    """Since the database's statistics were last reset."""

    version: str
    commits: int
    rollbacks: int
    deadlocks: int
    live_tuples: int
    dead_tuples: int


def activity(connection: sa.Connection) -> Activity:
    query = sa.text("""
        SELECT split_part(current_setting('server_version'), ' ', 1),
               xact_commit, xact_rollback, deadlocks, live::bigint, dead::bigint
        FROM pg_stat_database,
             (SELECT coalesce(sum(n_live_tup), 0) AS live, coalesce(sum(n_dead_tup), 0) AS dead
              FROM pg_stat_user_tables WHERE schemaname = current_schema()) tuples
        WHERE datname = current_database()
    """)
    return Activity(*connection.execute(query).one())


def lock_holder(connection: sa.Connection, job_id: str) -> str:
    """Row locks are listed nowhere, but a row's `xmax` is the transaction that locks it.

    That fails for a lock that is shared, or on a table: then it is the oldest with any lock.
    """
    query = sa.text("""
        WITH lockers AS (
            SELECT xmax AS id FROM jobs WHERE id = :job
            UNION ALL SELECT xmax FROM organisations
                WHERE id = (SELECT organisation_id FROM jobs WHERE id = :job)
            UNION ALL SELECT xmax FROM tasks WHERE job_id = :job AND lease_until IS NOT NULL
            UNION ALL SELECT xmax FROM sources WHERE job_id = :job AND lease_until IS NOT NULL)
        SELECT a.pid, coalesce(nullif(application_name, ''), usename) AS name
        FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_stat_activity a USING (pid)
        WHERE granted AND mode <> 'AccessShareLock' AND datname = current_database()
          AND c.relnamespace = to_regnamespace(current_schema()) AND pid <> pg_backend_pid()
        ORDER BY application_name = 'bee', NOT EXISTS (SELECT FROM lockers WHERE id = backend_xid),
                 xact_start NULLS FIRST
        LIMIT 1
    """)
    row = connection.execute(query, {"job": job_id}).first()
    return f"PostgreSQL's process {row.pid} ({row.name})" if row else "another session"


def stuck_tasks(connection: sa.Connection) -> int:
    """Claims that recovery should have renewed or freed by now."""
    query = sa.text("""
        SELECT count(*) FROM (SELECT job_id, lease_until FROM tasks
                              UNION ALL SELECT job_id, lease_until FROM sources) claimed
        JOIN jobs ON jobs.id = job_id
        WHERE lease_until < now() - interval '30 seconds'
          AND ended_at IS NULL AND jobs.status <> 'paused'
    """)
    return int(connection.execute(query).scalar_one())


def miscounted_jobs(connection: sa.Connection, newest: int) -> list[str]:
    """Which of the newest jobs have counters that differ from their rows."""
    query = sa.text("""
        SELECT id FROM (SELECT * FROM jobs ORDER BY created_at DESC LIMIT :newest) j,
        LATERAL (SELECT count(*) AS total,
                        count(*) FILTER (WHERE status = 'waiting') AS waiting,
                        count(*) FILTER (WHERE status = 'completed') AS completed,
                        count(*) FILTER (WHERE status = 'failed') AS failed,
                        count(*) FILTER (WHERE status = 'skipped') AS skipped
                 FROM tasks WHERE job_id = j.id) t,
        LATERAL (SELECT count(*) AS open FROM sources
                 WHERE job_id = j.id AND status IN ('pending', 'waiting')) s
        WHERE (j.total, j.waiting, j.completed, j.failed, j.skipped, j.open_sources)
           <> (t.total, t.waiting, t.completed, t.failed, t.skipped, s.open)
    """)
    return list(connection.scalars(query, {"newest": newest}))
