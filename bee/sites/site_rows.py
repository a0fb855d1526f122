"""Named sites as stored: what `bee apply` made for each, and whether it has gone cold."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.jobs.specification import NewJob
from bee.sites.alert_state import AlertState
from bee.sites.receivers import digest_of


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
_RUNS = "(s.job_id IS NOT NULL OR s.schedule_id IS NOT NULL)"


class Watched(NamedTuple):
    watch: AlertState
    receivers: list[str | None]


def lock(connection: sa.Connection, organisation_id: int) -> None:
    """Lock the sites for this transaction, so that two applies at once make one job."""
    statement = sa.text("SELECT pg_advisory_xact_lock(:kind, CAST(:organisation AS int))")
    connection.execute(statement, {"kind": _APPLYING, "organisation": organisation_id})


def of(connection: sa.Connection, organisation_id: int) -> dict[str, StoredSite]:
    """Those that are kept or scheduled."""
    query = sa.text(f"""
        SELECT s.id, name, file, domain, digests, j.id AS job_id, s.schedule_id,
               (j.status = 'paused') IS TRUE AS is_paused
        FROM sites s LEFT JOIN jobs j ON j.ended_at IS NULL AND j.id = coalesce(
            s.job_id, (SELECT last_job_id FROM schedules WHERE id = s.schedule_id))
        WHERE s.organisation_id = :organisation AND {_RUNS} ORDER BY name
    """)
    rows = connection.execute(query, {"organisation": organisation_id})
    return {row.name: StoredSite(**row._asdict()) for row in rows}


def store(
    connection: sa.Connection,
    organisation_id: int,
    file: str,
    new_job: NewJob,
    digests: Mapping[str, str],
    notify: list[str],
    made: tuple[str | None, int | None],
) -> None:
    """`made` is its kept job and its schedule. A site that is cold stays so until it recovers."""
    statement = sa.text("""
        INSERT INTO sites (organisation_id, name, file, domain, digests, job_id, schedule_id,
                           min_warm, webhook, notify)
        VALUES (:organisation, :name, :file, :domain, :digests, :job, :schedule, :min_warm,
                :webhook, :notify)
        ON CONFLICT (organisation_id, name) DO UPDATE
        SET (file, domain, digests, job_id, schedule_id, min_warm, webhook, notify)
          = (:file, :domain, :digests, :job, :schedule, :min_warm, :webhook, :notify)
    """)
    values = {
        "domain": new_job.spec.domain,
        "min_warm": new_job.spec.min_warm,
        "webhook": new_job.webhook,
        "notify": json.dumps(notify),
    }
    values |= {"organisation": organisation_id, "name": new_job.spec.site, "file": file}
    values |= {"digests": json.dumps(digests), "job": made[0], "schedule": made[1]}
    connection.execute(statement, values)


def delete(connection: sa.Connection, site_id: int) -> None:
    connection.execute(sa.text("DELETE FROM sites WHERE id = :id"), {"id": site_id})


def keep_only_manual(
    connection: sa.Connection, organisation_id: int, files: Collection[str], names: Collection[str]
) -> None:
    """Delete these files' other sites that have no job and no schedule."""
    statement = sa.text(f"""
        DELETE FROM sites s WHERE organisation_id = :organisation AND NOT {_RUNS}
           AND file = ANY(:files) AND name <> ALL(:names)
    """)
    values = {"organisation": organisation_id, "files": list(files), "names": list(names)}
    connection.execute(statement, values)


def lock_watched(connection: sa.Connection) -> dict[int, Watched]:
    """The sites that have someone to alert. A webhook gets alerts only with a gate."""
    query = sa.text(f"""
        SELECT * FROM (
            SELECT id, watch, notify,
                   min_warm IS NOT NULL AND webhook IS NOT NULL AND {_RUNS} AS hooks
            FROM sites s) s
        WHERE hooks OR notify <> '[]' FOR NO KEY UPDATE SKIP LOCKED
    """)
    return {
        row.id: Watched(
            _WATCH.validate_python(row.watch), [None] * row.hooks + [*map(digest_of, row.notify)]
        )
        for row in connection.execute(query)
    }


def store_watch(connection: sa.Connection, site_id: int, watch: AlertState) -> None:
    connection.execute(
        sa.text("UPDATE sites SET watch = :watch WHERE id = :id"),
        {"id": site_id, "watch": _WATCH.dump_json(watch).decode()},
    )


def move(connection: sa.Connection, site_id: int, file: str) -> None:
    statement = sa.text("UPDATE sites SET file = :file WHERE id = :id AND file <> :file")
    connection.execute(statement, {"id": site_id, "file": file})
