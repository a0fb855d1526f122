"""How much Bee stores, and how fast that grows."""

from typing import NamedTuple

import sqlalchemy as sa

from bee.sites.recurrence import Recurrence


class Stored(NamedTuple):
    bytes: int
    tasks: int
    unscheduled_last_week: int
    """The tasks of jobs that no schedule made. A kept job's are left out, as they do not grow."""


class Rhythm(NamedTuple):
    """How much a schedule stores, judged by its last run that has ended."""

    recurrence: Recurrence
    tasks: int
    seconds: float


def stored(connection: sa.Connection) -> Stored:
    query = sa.text("""
        SELECT (SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables
                WHERE schemaname = current_schema()),
               coalesce(sum(total), 0),
               coalesce(sum(total) FILTER (WHERE schedule_id IS NULL AND keeping IS NULL
                                             AND created_at > now() - interval '7 days'), 0)
        FROM jobs
    """)
    return Stored(*connection.execute(query).one())


def rhythms(connection: sa.Connection) -> list[Rhythm]:
    query = sa.text("""
        SELECT every, cron, timezone, total, seconds FROM schedules s, LATERAL (
            SELECT total, extract(epoch FROM coalesce(ended_at, now()) - start_at)::float AS seconds
            FROM (SELECT * FROM jobs WHERE schedule_id = s.id ORDER BY created_at DESC LIMIT 2) two
            ORDER BY ended_at IS NULL, created_at DESC LIMIT 1) last
    """)
    return [Rhythm(Recurrence(*row[:3]), *row[3:]) for row in connection.execute(query)]


def try_writing(connection: sa.Connection) -> None:
    """Raises on a full disk, where reading still works. It leaves nothing behind."""
    if connection.scalar(sa.text("SELECT has_database_privilege(current_database(), 'TEMP')")):
        connection.exec_driver_sql(
            "CREATE TEMPORARY TABLE room ON COMMIT DROP AS SELECT generate_series(1, 10000)"
        )
