"""Named sites as stored: what `bee apply` made for each, and whether it has gone cold."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.jobs.specification import NewJob
from bee.sites.alert_state import AlertState


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredSite:
    id: int
    name: str
    file: str
    domain: str
    digests: dict[str, str] = field(repr=False)
    """Of each key's value, so that a change can be named and no secret is stored twice."""
    job_id: str | None
    """The site's kept job, or its schedule's job, while that has not ended."""
    is_paused: bool
    schedule_id: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Applied:
    """What was done, or would be, for one site."""

    site: str
    action: Literal["created", "updated", "unchanged", "ended", "left"]
    detail: str
    changed: list[str] = field(default_factory=list)
    job_id: str | None = None
    schedule_id: int | None = None


_WATCH = TypeAdapter(AlertState)
_APPLYING = 0x626565
# A kept site's job, or the last run of its schedule that came to an end by itself.
_JUDGED_BY = """coalesce(
    (SELECT id FROM jobs WHERE id = s.job_id AND status <> 'cancelled'),
    (SELECT id FROM jobs WHERE schedule_id = s.schedule_id AND status IN ('completed', 'failed')
     ORDER BY created_at DESC LIMIT 1))"""


class Watched(NamedTuple):
    id: int
    job_id: str
    min_warm: float
    watch: AlertState


def lock(connection: sa.Connection, organisation_id: int) -> None:
    """Lock the sites for this transaction, so that two applies at once make one job."""
    statement = sa.text("SELECT pg_advisory_xact_lock(:kind, CAST(:organisation AS int))")
    connection.execute(statement, {"kind": _APPLYING, "organisation": organisation_id})


def of(connection: sa.Connection, organisation_id: int) -> dict[str, StoredSite]:
    query = sa.text("""
        SELECT s.id, name, file, domain, digests, j.id AS job_id, s.schedule_id,
               (j.status = 'paused') IS TRUE AS is_paused
        FROM sites s LEFT JOIN jobs j ON j.ended_at IS NULL AND j.id = coalesce(
            s.job_id, (SELECT last_job_id FROM schedules WHERE id = s.schedule_id))
        WHERE s.organisation_id = :organisation ORDER BY name
    """)
    rows = connection.execute(query, {"organisation": organisation_id})
    return {row.name: StoredSite(**row._asdict()) for row in rows}


def store(
    connection: sa.Connection,
    organisation_id: int,
    file: str,
    new_job: NewJob,
    digests: Mapping[str, str],
    made: tuple[str | None, int | None],
) -> None:
    """`made` is its kept job and its schedule. A site that is cold stays so until it recovers."""
    statement = sa.text("""
        INSERT INTO sites (organisation_id, name, file, domain, digests, job_id, schedule_id,
                           min_warm, webhook)
        VALUES (:organisation, :name, :file, :domain, :digests, :job, :schedule, :min_warm,
                :webhook)
        ON CONFLICT (organisation_id, name) DO UPDATE
        SET (file, domain, digests, job_id, schedule_id, min_warm, webhook)
          = (:file, :domain, :digests, :job, :schedule, :min_warm, :webhook)
    """)
    values = {
        "domain": new_job.spec.domain,
        "min_warm": new_job.spec.min_warm,
        "webhook": new_job.webhook,
    }
    values |= {"organisation": organisation_id, "name": new_job.spec.site, "file": file}
    values |= {"digests": json.dumps(digests), "job": made[0], "schedule": made[1]}
    connection.execute(statement, values)


def delete(connection: sa.Connection, site_id: int) -> None:
    connection.execute(sa.text("DELETE FROM sites WHERE id = :id"), {"id": site_id})


def current_jobs(connection: sa.Connection) -> dict[str, float | None]:
    """The job that each site is judged by, with the site's `min_warm`."""
    rows = connection.execute(sa.text(f"SELECT {_JUDGED_BY} AS job, min_warm FROM sites s"))
    return {row.job: row.min_warm for row in rows if row.job}


def lock_watched(connection: sa.Connection) -> list[Watched]:
    rows = connection.execute(
        sa.text(f"""
            SELECT id, {_JUDGED_BY} AS job, min_warm, watch FROM sites s
            WHERE min_warm IS NOT NULL AND webhook IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED
        """)
    )
    return [
        Watched(r.id, r.job, r.min_warm, _WATCH.validate_python(r.watch)) for r in rows if r.job
    ]


def store_watch(connection: sa.Connection, site_id: int, watch: AlertState) -> None:
    connection.execute(
        sa.text("UPDATE sites SET watch = :watch WHERE id = :id"),
        {"id": site_id, "watch": _WATCH.dump_json(watch).decode()},
    )


def move(connection: sa.Connection, site_id: int, file: str) -> None:
    statement = sa.text("UPDATE sites SET file = :file WHERE id = :id AND file <> :file")
    connection.execute(statement, {"id": site_id, "file": file})
