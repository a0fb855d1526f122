"""Webhooks. A job's ending makes its webhook due, in the same transaction."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa


class Delivery(NamedTuple):
    job_id: str
    organisation_id: int
    url: str
    attempts: int
    secret: str
    allowed_networks: list[str] | None
    ended_at: datetime


def insert(connection: sa.Connection, job_id: str, url: str) -> None:
    connection.execute(
        sa.text("INSERT INTO webhooks (job_id, url) VALUES (:job, :url)"),
        {"job": job_id, "url": url},
    )


def replace(connection: sa.Connection, job_id: str, url: str | None) -> None:
    connection.execute(sa.text("DELETE FROM webhooks WHERE job_id = :job"), {"job": job_id})
    if url:
        insert(connection, job_id, url)


def claim_due(connection: sa.Connection, limit: int, lease: float) -> list[Delivery]:
    """Organisations take turns. If the sender dies, they are due again after the lease."""
    rows = connection.execute(
        sa.text("""
            UPDATE webhooks w
            SET attempts = attempts + 1, due_at = now() + make_interval(secs => :lease)
            FROM jobs j JOIN organisations o ON o.id = j.organisation_id
            WHERE j.id = w.job_id AND w.job_id = ANY(ARRAY(
                SELECT job_id FROM webhooks free JOIN (
                    SELECT job_id,
                           row_number() OVER (PARTITION BY organisation_id ORDER BY due_at) AS turn
                    FROM webhooks JOIN jobs ON id = job_id WHERE due_at <= now()
                ) due USING (job_id)
                WHERE due_at <= now() ORDER BY turn LIMIT :limit FOR UPDATE OF free SKIP LOCKED))
            RETURNING job_id, o.id, url, attempts, webhook_secret, spec->'allowed_networks',
                      ended_at
        """),
        {"limit": limit, "lease": lease},
    )
    return [Delivery(*row) for row in rows]


def settle(connection: sa.Connection, delivery: Delivery, retry_in: float | None) -> None:
    """Unless the job has meanwhile been reopened, which starts the count again."""
    connection.execute(
        sa.text("""
            UPDATE webhooks SET due_at = now() + make_interval(secs => :retry_in)
            WHERE job_id = :job AND attempts = :attempts
        """),
        {"job": delivery.job_id, "attempts": delivery.attempts, "retry_in": retry_in},
    )
