"""A job's changes of state.

Each one raises the job's `revision`, by which the frontier tells fresh news from stale.
"""

from dataclasses import dataclass, fields
from datetime import datetime

import sqlalchemy as sa

from bee.db.database import Database
from bee.model.plan import Plan, Secrets
from bee.model.states import Engine, JobStatus, Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class NewJob:
    id: str
    organisation_id: int
    domain_id: int
    tier: Tier
    engine: Engine
    plan: Plan
    secrets: Secrets
    lanes: int
    rest: float
    max_pages: int | None
    min_warm: float | None
    idempotency_key: str | None
    at: datetime | None
    deadline: float | None


def insert_unless_repeated(connection: sa.Connection, job: NewJob) -> str:
    """Return the new job's id, or that of the job which already has its idempotency key."""
    values = {field.name: getattr(job, field.name) for field in fields(job)}
    values |= {"plan": job.plan.model_dump_json(), "secrets": job.secrets.model_dump_json()}
    inserted = connection.scalar(
        sa.text("""
            INSERT INTO jobs (id, organisation_id, domain_id, tier, engine, plan, secrets, lanes,
                              rest, max_pages, min_warm, idempotency_key, start_at, deadline_at)
            SELECT :id, :organisation_id, :domain_id, :tier, :engine, :plan, :secrets, :lanes,
                   :rest, :max_pages, :min_warm, :idempotency_key,
                   start_at, start_at + make_interval(secs => :deadline)
            FROM greatest(CAST(:at AS timestamptz), now()) AS start_at
            ON CONFLICT (organisation_id, idempotency_key, domain_id) DO NOTHING
            RETURNING id
        """),
        values,
    )
    earlier = sa.text("""
        SELECT id FROM jobs WHERE organisation_id = :organisation_id
          AND idempotency_key = :idempotency_key AND domain_id = :domain_id
    """)
    return str(inserted or connection.execute(earlier, values).scalar_one())


def start_those_due(connection: sa.Connection, ids: list[str]) -> None:
    connection.execute(
        sa.text("""
            UPDATE jobs SET status = 'running', started_at = now(), revision = revision + 1
            WHERE id IN (SELECT id FROM jobs
                         WHERE id = ANY(:ids) AND status = 'pending' AND start_at <= now()
                         FOR NO KEY UPDATE SKIP LOCKED)
        """),
        {"ids": ids},
    )


def pause_unless_ended(connection: sa.Connection, job_id: str) -> None:
    connection.execute(
        sa.text("""
            UPDATE jobs SET status = 'paused', revision = revision + 1
            WHERE id = :id AND status IN ('pending', 'running')
        """),
        {"id": job_id},
    )


def resume_if_paused(connection: sa.Connection, job_id: str) -> None:
    connection.execute(
        sa.text("""
            UPDATE jobs SET status = CASE WHEN started_at IS NULL THEN 'pending' ELSE 'running' END,
                            revision = revision + 1
            WHERE id = :id AND status = 'paused'
        """),
        {"id": job_id},
    )


def end_unless_ended(
    connection: sa.Connection, job_id: str, status: JobStatus, reason: str | None
) -> None:
    """Open tasks keep their rows, so that ending a job of a million takes no longer than of ten.

    Credentials stay only while a dead letter could be retried with them.
    """
    connection.execute(
        sa.text("""
            UPDATE jobs SET status = :status, reason = :reason, ended_at = clock_timestamp(),
                revision = revision + 1,
                secrets = CASE WHEN :status <> 'cancelled'
                                AND EXISTS (SELECT FROM dead_letters WHERE job_id = :id)
                               THEN secrets END
            WHERE id = :id AND ended_at IS NULL
        """),
        {"id": job_id, "status": status, "reason": reason},
    )


def reopen_if_ended(connection: sa.Connection, job_id: str) -> None:
    connection.execute(
        sa.text("""
            UPDATE jobs SET status = 'running', reason = NULL, ended_at = NULL, deadline_at = NULL,
                            revision = revision + 1
            WHERE id = :id AND status IN ('completed', 'failed')
        """),
        {"id": job_id},
    )


def store_robots(connection: sa.Connection, job_id: str, robots: str) -> None:
    connection.execute(
        sa.text("UPDATE jobs SET robots = :robots WHERE id = :id"), {"id": job_id, "robots": robots}
    )


def overdue_for_ending(connection: sa.Connection, limit: int) -> list[str]:
    query = sa.text("""
        SELECT id FROM jobs
        WHERE ended_at IS NULL AND open_sources = 0 AND total = completed + failed + skipped
        LIMIT :limit
    """)
    return list(connection.scalars(query, {"limit": limit}))


def anything_to_do(database: Database) -> bool:
    query = sa.text(
        "SELECT EXISTS (SELECT FROM jobs WHERE ended_at IS NULL AND status <> 'paused')"
    )
    return bool(database.run(lambda connection: connection.scalar(query)))
