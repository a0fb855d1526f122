"""Tasks that are out of retries. A task's own row keeps its result throughout."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.errors import InvalidInput
from bee.jobs import claims, counters, transitions
from bee.jobs.variants import shown
from bee.tenants import open_jobs
from bee.tenants.organisation import Organisation
from bee.tiers import Engine, Tier


@dataclass(frozen=True, slots=True)
class Attempt:
    at: datetime
    error: str


@dataclass(frozen=True, slots=True, kw_only=True)
class DeadLetter:
    id: int
    job_id: str
    url: str
    profile: str
    node: str | None
    tier: Tier
    engine: Engine
    priority: float
    found_on: str | None
    error: str
    http_status: int | None
    trace: str
    """The stack trace. An error status raises nothing, and has only its status line."""
    attempts: list[Attempt]
    created_at: datetime
    can_retry: bool = True
    """False once its job has been cancelled, or its credentials erased."""


_LETTER = TypeAdapter(DeadLetter)


def newest(
    connection: sa.Connection,
    owner: str | None,
    *,
    limit: int,
    job_id: str | None = None,
    before: int | None = None,
    letter_id: int | None = None,
) -> list[DeadLetter]:
    rows = connection.execute(
        sa.text("""
            SELECT d.id, d.job_id, url, spec->'variants' AS variants, d.variant,
                   tier, engine, priority, found_on,
                   t.reason AS error, http_status, trace, history AS attempts, d.created_at,
                   secrets IS NOT NULL AS can_retry
            FROM dead_letters d
            JOIN jobs j ON j.id = d.job_id
            JOIN organisations o ON o.id = j.organisation_id,
            LATERAL (SELECT * FROM tasks WHERE job_id = d.job_id AND number = d.number
                                           AND variant = d.variant LIMIT 1) t,
            LATERAL (SELECT * FROM pages WHERE job_id = d.job_id AND number = d.number LIMIT 1) p
            WHERE (CAST(:owner AS text) IS NULL OR o.name = :owner)
              AND (CAST(:job AS text) IS NULL OR d.job_id = :job)
              AND (CAST(:before AS bigint) IS NULL OR d.id < :before)
              AND (CAST(:id AS bigint) IS NULL OR d.id = :id)
            ORDER BY d.id DESC LIMIT :limit
        """),
        {"owner": owner, "job": job_id, "before": before, "id": letter_id, "limit": limit},
    )
    return [
        _LETTER.validate_python(row._asdict() | shown(row.variants, row.variant)._asdict())
        for row in rows
    ]


def retry(
    connection: sa.Connection,
    job_id: str,
    letter_id: int | None,
    bounded: Organisation | None = None,
) -> int:
    """Give one letter's task, or all of a job's, a full set of retries. Return how many."""
    values = {"job": job_id, "id": letter_id}
    with counters.locked(connection, [job_id]) as locked:
        revived = connection.execute(
            sa.text("""
                WITH letters AS (
                    DELETE FROM dead_letters
                    WHERE job_id = :job AND (CAST(:id AS bigint) IS NULL OR id = :id)
                    RETURNING job_id, number, variant)
                UPDATE tasks SET status = 'pending', failures = 0, crashes = 0, reason = NULL,
                                 http_status = NULL, redirects = NULL
                WHERE ctid = ANY(ARRAY(
                    SELECT t.ctid FROM letters d,
                        LATERAL (SELECT ctid FROM tasks WHERE job_id = d.job_id
                                    AND number = d.number AND variant = d.variant LIMIT 1) t))
            """),
            values,
        ).rowcount
        if not revived:
            return 0
        if connection.scalar(sa.text("SELECT secrets IS NULL FROM jobs WHERE id = :job"), values):
            raise InvalidInput(
                f"Job {job_id} cannot be reopened, as it was cancelled or its credentials are "
                "erased: warm its pages again."
            )
        counts = locked[job_id]
        counts.failed -= revived
        if counts.ended:
            transitions.reopen(connection, job_id)
            claims.release_all(connection, job_id)
            if bounded:
                open_jobs.require_within_bound(connection, bounded)
    return revived


def purge_older_than(connection: sa.Connection, days: float, limit: int) -> int:
    return connection.execute(
        sa.text("""
            DELETE FROM dead_letters WHERE id IN (
                SELECT id FROM dead_letters WHERE created_at < now() - :days * interval '1 day'
                LIMIT :limit FOR UPDATE SKIP LOCKED)
        """),
        {"days": days, "limit": limit},
    ).rowcount


def erase_unneeded_secrets(connection: sa.Connection) -> None:
    connection.execute(
        sa.text("""
            UPDATE jobs SET secrets = NULL WHERE id IN (
                SELECT id FROM jobs WHERE secrets IS NOT NULL AND ended_at IS NOT NULL
                   AND NOT EXISTS (SELECT FROM dead_letters WHERE job_id = jobs.id)
                FOR NO KEY UPDATE SKIP LOCKED)
        """)
    )
    # A webhook's URL often holds a token.
    connection.execute(
        sa.text("""
            DELETE FROM webhooks WHERE job_id IN (
                SELECT job_id FROM webhooks JOIN jobs ON id = job_id
                WHERE due_at IS NULL AND secrets IS NULL AND ended_at IS NOT NULL
                FOR UPDATE OF webhooks SKIP LOCKED)
        """)
    )


def counts(connection: sa.Connection, job_id: str | None) -> tuple[int, list[str]]:
    """How many there are, and the jobs whose letters can be retried."""
    query = sa.text("""
        SELECT job_id, count(*), bool_or(secrets IS NOT NULL)
        FROM dead_letters JOIN jobs ON jobs.id = job_id
        WHERE CAST(:job AS text) IS NULL OR job_id = :job GROUP BY job_id
    """)
    rows = connection.execute(query, {"job": job_id}).all()
    return sum(row[1] for row in rows), [row[0] for row in rows if row[2]]


def dismiss(connection: sa.Connection, job_id: str | None, letter_id: int | None) -> None:
    """Dismiss one dead letter, a job's, or all. Their tasks stay failed."""
    statement = sa.text("""
        DELETE FROM dead_letters WHERE (CAST(:job AS text) IS NULL OR job_id = :job)
                                   AND (CAST(:id AS bigint) IS NULL OR id = :id)
    """)
    connection.execute(statement, {"job": job_id, "id": letter_id})
