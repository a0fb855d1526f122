"""Storing a job, and what it learns. `bee.jobs.transitions` changes its status."""

import json
from collections.abc import Mapping
from datetime import datetime

import sqlalchemy as sa

from bee.db.database import Database
from bee.jobs.specification import COLUMNS, JobSpec, NewJob
from bee.scheduler.job_queue_state import Pace
from bee.urls import url_key


def insert_unless_repeated(
    connection: sa.Connection,
    new_jobs: Mapping[str, NewJob],
    organisation_id: int,
    at: datetime | None,
    idempotency_key: str | None,
) -> set[str]:
    """Store the jobs under these ids, in order, each with its robots.txt as its first source.

    Their domains must exist. Return the ids of those whose idempotency key was new.
    """
    statement = sa.text("""
        WITH new_jobs AS (
            SELECT * FROM json_to_recordset(:new_jobs) AS (
                id text, domain text, tier text, engine text, spec text, secrets text, lanes int,
                cooldown float, max_pages int, min_warm float, deadline float, keeping jsonb,
                site text, access_digest text, robots_url text, robots_key bigint)
        ), inserted AS (
            INSERT INTO jobs (id, organisation_id, domain_id, tier, engine, spec, secrets, lanes,
                              cooldown, max_pages, min_warm, idempotency_key, start_at, deadline_at,
                              keeping, site, access_digest, last_number, sources, open_sources)
            SELECT id, :organisation, (SELECT id FROM domains WHERE name = domain), tier, engine,
                   spec::jsonb, secrets::jsonb, lanes, cooldown, max_pages, min_warm, :key,
                   start_at, start_at + make_interval(secs => deadline), keeping, site,
                   access_digest, 1, 1, 1
            FROM new_jobs, greatest(CAST(:at AS timestamptz), now()) AS start_at
            ON CONFLICT (organisation_id, idempotency_key, domain_id) DO NOTHING
            RETURNING id)
        INSERT INTO sources (job_id, number, key, url, kind, depth)
        SELECT id, 1, robots_key, robots_url, 'robots', 0 FROM new_jobs JOIN inserted USING (id)
        RETURNING job_id
    """)
    rows = [
        new_job.spec.as_row()
        | {
            "id": job_id,
            "domain": new_job.spec.domain,
            "deadline": new_job.spec.deadline,
            "keeping": {} if new_job.spec.keep else None,
            "access_digest": new_job.access_digest,
            "secrets": new_job.secrets.model_dump_json(),
            "robots_url": (robots := f"{new_job.spec.origin}/robots.txt"),
            "robots_key": url_key(robots),
        }
        for job_id, new_job in new_jobs.items()
    ]
    values = {"organisation": organisation_id, "at": at, "key": idempotency_key}
    return set(connection.scalars(statement, values | {"new_jobs": json.dumps(rows)}))


def with_key(connection: sa.Connection, organisation_id: int, key: str | None) -> dict[str, str]:
    """The ids of the jobs that have this idempotency key, by domain."""
    if key is None:
        return {}
    query = sa.text("""
        SELECT name, jobs.id FROM jobs JOIN domains ON domains.id = domain_id
        WHERE organisation_id = :organisation AND idempotency_key = :key
    """)
    rows = connection.execute(query, {"organisation": organisation_id, "key": key})
    return {row.name: row.id for row in rows}


def later_release(connection: sa.Connection, job_id: str) -> str | None:
    """A later job on its domain that replaced pages, and expected another text or header."""
    query = sa.text("""
        SELECT later.id FROM jobs j JOIN jobs later USING (domain_id, organisation_id)
        WHERE j.id = :job AND later.created_at > j.ended_at AND later.replaced > 0
          AND later.refresh IS NULL AND later.keeping IS NULL
          AND (later.spec -> 'expect', later.spec -> 'expect_header')
              NOT IN ((j.spec -> 'expect', j.spec -> 'expect_header'), ('[]', '[]'))
        LIMIT 1
    """)
    return connection.scalar(query, {"job": job_id})  # type: ignore[no-any-return]


def store_spec(connection: sa.Connection, job_id: str, spec: JobSpec) -> None:
    assignments = ", ".join(f"{name} = :{name}" for name in ("spec", *COLUMNS))
    statement = f"UPDATE jobs SET {assignments}, state_version = state_version + 1 WHERE id = :id"
    connection.execute(sa.text(statement), spec.as_row() | {"id": job_id})


def store_robots(connection: sa.Connection, job_id: str, robots: str) -> None:
    connection.execute(
        sa.text("UPDATE jobs SET robots = :robots, robots_at = now() WHERE id = :id"),
        {"id": job_id, "robots": robots},
    )


def store_paces(connection: sa.Connection, paces: Mapping[str, Pace]) -> None:
    connection.execute(
        sa.text("""
            UPDATE jobs SET pace = CAST(:paces AS jsonb) -> id
            WHERE id IN (SELECT id FROM jobs WHERE id = ANY(:ids) AND ended_at IS NULL
                         FOR NO KEY UPDATE SKIP LOCKED)
        """),
        {"ids": list(paces), "paces": json.dumps(paces)},
    )


def anything_to_do(database: Database) -> bool:
    """A webhook counts only while its retries are close together."""
    query = sa.text("""
        SELECT EXISTS (SELECT FROM jobs WHERE ended_at IS NULL AND status <> 'paused')
            OR EXISTS (SELECT FROM schedules)
            OR EXISTS (SELECT FROM webhooks WHERE due_at < now() + interval '5 minutes')
            OR EXISTS (SELECT FROM alerts WHERE attempts < 5)
    """)
    return bool(database.run(lambda connection: connection.scalar(query)))
