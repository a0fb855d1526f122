"""Jobs as the scheduler, the consumers and the reports each need to see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from bee.model.plan import Plan, Secrets
from bee.model.states import Engine, JobStatus, Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class JobRecord:
    id: str
    organisation: str
    organisation_id: int
    credits: int | None
    domain: str
    tier: Tier
    engine: Engine
    status: JobStatus
    reason: str | None
    revision: int
    lanes: int
    rest: float
    obeys_robots: bool
    robots_read: bool
    dry_run: bool
    retries: int
    retry_backoff: float
    min_warm: float | None
    crawl_delay: float | None
    domain_paused_for: float
    open_sources: int
    waiting_sources: int
    total: int
    waiting: int
    completed: int
    failed: int
    skipped: int
    verdicts: dict[str, int]
    varies: list[str]
    covered_vary: list[str]
    shortest_ttl: int | None
    left_out: dict[str, int]
    notes: list[str]
    created_at: datetime
    start_at: datetime
    deadline_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    now: datetime
    """PostgreSQL's clock, the only one that the times above may be compared with."""

    @property
    def open_tasks(self) -> int:
        return self.total - self.completed - self.failed - self.skipped


_RECORDS = """
    SELECT j.id, o.name AS organisation, organisation_id, credits, d.name AS domain, tier, engine,
           status, reason,
           revision, lanes, rest, NOT (plan->'ignore_robots')::boolean AS obeys_robots,
           robots IS NOT NULL AS robots_read, (plan->'dry_run')::boolean AS dry_run,
           (plan->'retries')::int AS retries, (plan->'retry_backoff')::float AS retry_backoff,
           min_warm, d.crawl_delay,
           greatest(extract(epoch FROM paused_until - now()), 0)::float AS domain_paused_for,
           open_sources, waiting_sources, total, waiting, completed, failed, skipped,
           verdicts, varies, plan->'covered_vary' AS covered_vary, shortest_ttl, left_out, notes,
           j.created_at, start_at, deadline_at, started_at, ended_at, clock_timestamp() AS now
    FROM jobs j
    JOIN organisations o ON o.id = j.organisation_id
    JOIN domains d ON d.id = j.domain_id
"""
_OWNED = "(CAST(:owner AS text) IS NULL OR o.name = :owner)"


def by_ids(connection: sa.Connection, ids: list[str], owner: str | None = None) -> list[JobRecord]:
    return _records(connection, f"WHERE j.id = ANY(:ids) AND {_OWNED}", ids=ids, owner=owner)


def unended(connection: sa.Connection) -> list[JobRecord]:
    return _records(connection, "WHERE ended_at IS NULL")


def newest_unended(connection: sa.Connection, limit: int) -> list[str]:
    query = sa.text("SELECT id FROM jobs WHERE ended_at IS NULL ORDER BY created_at DESC LIMIT :n")
    return list(connection.scalars(query, {"n": limit}))


def newest(
    connection: sa.Connection, limit: int, before: str | None, owner: str | None
) -> list[JobRecord]:
    clauses = f"""
        WHERE {_OWNED} AND (CAST(:before AS text) IS NULL OR (j.created_at, j.id) <
              (SELECT created_at, id FROM jobs
               WHERE id = :before AND (CAST(:owner AS text) IS NULL OR organisation_id = o.id)))
        ORDER BY j.created_at DESC, j.id DESC LIMIT :limit
    """
    return _records(connection, clauses, limit=limit, before=before, owner=owner)


def _records(connection: sa.Connection, clauses: str, **values: object) -> list[JobRecord]:
    return [
        JobRecord(
            **{
                **row._asdict(),
                "tier": Tier(row.tier),
                "engine": Engine(row.engine),
                "status": JobStatus(row.status),
            }
        )
        for row in connection.execute(sa.text(_RECORDS + clauses), values)
    ]


class Instructions(NamedTuple):
    domain: str
    tier: Tier
    engine: Engine
    rest: float
    plan: Plan
    secrets: Secrets | None
    """None once the job has ended for good."""
    robots: str | None
    seconds_to_deadline: float | None


def instructions(connection: sa.Connection, job_id: str) -> Instructions | None:
    row = connection.execute(
        sa.text("""
            SELECT d.name, tier, engine, rest, plan, secrets, robots,
                   extract(epoch FROM deadline_at - clock_timestamp())::float AS seconds
            FROM jobs j JOIN domains d ON d.id = j.domain_id WHERE j.id = :id
        """),
        {"id": job_id},
    ).first()
    if row is None:
        return None
    secrets = None if row.secrets is None else Secrets.model_validate(row.secrets)
    plan = Plan.model_validate(row.plan)
    return Instructions(
        row.name,
        Tier(row.tier),
        Engine(row.engine),
        row.rest,
        plan,
        secrets,
        row.robots,
        row.seconds,
    )
