"""Schedules as stored."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from bee.errors import InvalidInput
from bee.jobs.as_options import options_of, targets_of
from bee.jobs.specification import NewJob
from bee.sites.alert_rows import FIRST_OF_EACH_SITE
from bee.sites.recurrence import Recurrence
from bee.tiers import Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class Schedule:
    id: int
    organisation: str
    domain: str
    tier: Tier
    every: float | None
    """Seconds. Either this or `cron` is set."""
    cron: str | None
    timezone: str
    next_at: datetime
    last_job_id: str | None
    skipped_because: str | None
    """Why it made no job when it was last due."""
    site: str | None = None
    targets: list[str] = field(default_factory=list)
    """Of pages that were named, only the first three, and how many more."""
    options: dict[str, Any] = field(default_factory=dict)
    """The options that are not at their defaults, with secrets hidden."""


_NEW_JOB = TypeAdapter(NewJob)
_SCHEDULE = TypeAdapter(Schedule)
_OWNED = "(CAST(:owner AS text) IS NULL OR o.name = :owner)"
_FAILS = "It fails: "
OVERLAPS = "Its last job had not ended."
# Nothing can be written on a locked row, so that cause is found when it is asked for.
_SKIPPED_BECAUSE = f"""
    CASE WHEN is_paused THEN 'It is paused.'
         WHEN next_at > now() - interval '10 seconds' THEN skipped_because
         WHEN EXISTS (SELECT FROM schedules WHERE id = s.id FOR UPDATE SKIP LOCKED)
         THEN skipped_because
         ELSE '{_FAILS}another session keeps its row locked.' END
"""


@dataclass(frozen=True, slots=True)
class DueSchedule:
    id: int
    owner: str | None
    """The organisation whose bounds apply, or None for the operator's own."""
    stored_job: object = field(repr=False)
    recurrence: Recurrence
    at: datetime
    now: datetime
    overlaps: bool

    def new_job(self) -> NewJob:
        try:
            return _NEW_JOB.validate_python(self.stored_job)
        except ValidationError:  # Its text quotes the job, which may hold credentials.
            raise InvalidInput("its stored options cannot be read") from None


def insert(
    connection: sa.Connection,
    organisation_id: int,
    bounded: bool,
    new_job: NewJob,
    when: Recurrence,
) -> int:
    statement = sa.text("""
        INSERT INTO schedules (organisation_id, bounded, job, every, cron, timezone, next_at)
        VALUES (:organisation, :bounded, :job, :every, :cron, :timezone, :next_at) RETURNING id
    """)
    values = _values(connection, new_job, when) | {
        "organisation": organisation_id,
        "bounded": bounded,
    }
    return int(connection.execute(statement, values).scalar_one())


def update(connection: sa.Connection, schedule_id: int, new_job: NewJob, when: Recurrence) -> None:
    """The schedule keeps its next time, unless its recurrence changes."""
    statement = sa.text("""
        UPDATE schedules SET job = :job, every = :every, cron = :cron, timezone = :timezone,
            next_at = CASE WHEN (every, cron, timezone)
                                IS NOT DISTINCT FROM (CAST(:every AS float), :cron, :timezone)
                           THEN next_at ELSE :next_at END
        WHERE id = :id
    """)
    connection.execute(statement, _values(connection, new_job, when) | {"id": schedule_id})


def _values(connection: sa.Connection, new_job: NewJob, when: Recurrence) -> dict[str, object]:
    return {
        "job": _NEW_JOB.dump_json(new_job).decode(),
        "every": when.every,
        "cron": when.cron,
        "timezone": when.timezone,
        "next_at": when.first(connection.execute(sa.text("SELECT now()")).scalar_one()),
    }


def newest(
    connection: sa.Connection, owner: str | None, limit: int, before: int | None
) -> list[Schedule]:
    rows = connection.execute(
        sa.text(f"""
            SELECT s.id, o.name AS organisation, coalesce(job#>>'{{spec,domain}}', '?') AS domain,
                   CASE WHEN job#>>'{{spec,tier}}' = ANY(:tiers) THEN job#>>'{{spec,tier}}'
                        ELSE 'medium' END AS tier,
                   every, cron, timezone, next_at, last_job_id,
                   CASE WHEN jsonb_typeof(job->'pages') = 'array' THEN
                       job - 'omissions' - 'visited' || jsonb_build_object(
                           'pages', jsonb_path_query_array(job, '$.pages[0 to 2]'),
                           'page_count', jsonb_array_length(job->'pages')) END AS brief,
                   {_SKIPPED_BECAUSE} AS skipped_because
            FROM schedules s JOIN organisations o ON o.id = organisation_id
            WHERE {_OWNED} AND (CAST(:before AS bigint) IS NULL OR s.id < :before)
            ORDER BY s.id DESC LIMIT :limit
        """),
        {"owner": owner, "limit": limit, "before": before, "tiers": list(map(str, Tier))},
    )
    return [_SCHEDULE.validate_python(row._asdict() | _described(row.brief)) for row in rows]


def _described(brief: Any) -> dict[str, object]:
    try:
        new_job = _NEW_JOB.validate_python(brief)
    except ValidationError:  # It must still be listed, so that it can be removed.
        return {}
    targets = targets_of(new_job, brief["page_count"])
    return {"site": new_job.spec.site, "targets": targets, "options": options_of(new_job)}


def failing(connection: sa.Connection) -> dict[int, str]:
    """The cause for each schedule that fails. One that is refused or overlaps does not."""
    rows = connection.execute(
        sa.text(f"""
            SELECT id, cause FROM (SELECT id, {_SKIPPED_BECAUSE} AS cause FROM schedules s) causes
            WHERE starts_with(cause, :fails) ORDER BY id
        """),
        {"fails": _FAILS},
    )
    return {row.id: row.cause.removeprefix(_FAILS).rstrip(".") for row in rows}


def delete(connection: sa.Connection, owner: str | None, schedule_id: int) -> bool:
    statement = sa.text(f"""
        DELETE FROM schedules s USING organisations o
        WHERE s.id = :id AND o.id = organisation_id AND {_OWNED}
    """)
    return bool(connection.execute(statement, {"id": schedule_id, "owner": owner}).rowcount)


def set_paused(connection: sa.Connection, schedule_id: int, is_paused: bool) -> str | None:
    """Return its run, if one is under way. A run that was missed meanwhile is made at once."""
    statement = sa.text("""
        UPDATE schedules SET is_paused = :is_paused, next_at = greatest(next_at, now())
        WHERE id = :id RETURNING (SELECT id FROM jobs WHERE id = last_job_id AND ended_at IS NULL)
    """)
    job_id: str | None = connection.scalar(statement, {"id": schedule_id, "is_paused": is_paused})
    return job_id


def make_due(connection: sa.Connection, schedule_id: int) -> None:
    """Unless a run is under way."""
    statement = sa.text("""
        UPDATE schedules SET next_at = least(next_at, now()) WHERE id = :id
           AND NOT EXISTS (SELECT FROM jobs WHERE id = last_job_id AND ended_at IS NULL)
    """)
    connection.execute(statement, {"id": schedule_id})


def lock_one_due(connection: sa.Connection) -> DueSchedule | None:
    """The lock, and moving `next_at` under it, make a schedule fire once however many try."""
    row = connection.execute(
        sa.text("""
            SELECT s.*, now(), (SELECT name FROM organisations WHERE id = organisation_id),
                   EXISTS (SELECT FROM jobs WHERE id = last_job_id AND ended_at IS NULL) AS busy
            FROM schedules s WHERE next_at <= now() AND NOT is_paused
            ORDER BY next_at LIMIT 1 FOR UPDATE SKIP LOCKED
        """)
    ).first()
    if row is None:
        return None
    owner = row.name if row.bounded else None
    recurrence = Recurrence(row.every, row.cron, row.timezone)
    return DueSchedule(row.id, owner, row.job, recurrence, row.next_at, row.now, row.busy)


def advance(
    connection: sa.Connection,
    due: DueSchedule,
    next_at: datetime,
    job_id: str | None,
    skipped_because: str | None,
) -> None:
    connection.execute(
        sa.text("""
            WITH made AS (UPDATE jobs SET schedule_id = :id WHERE id = :job)
            UPDATE schedules SET next_at = :next_at, skipped_because = :because,
                                 last_job_id = coalesce(:job, last_job_id)
            WHERE id = :id
        """),
        {"id": due.id, "next_at": next_at, "because": skipped_because, "job": job_id},
    )


def put_off(connection: sa.Connection, due: DueSchedule, next_at: datetime, cause: str) -> None:
    advance(connection, due, next_at, None, f"{_FAILS}{cause}.")


def seconds_until_anything_is_due(connection: sa.Connection) -> float | None:
    """The next schedule, webhook or alert, if there is any."""
    query = sa.text(f"""
        SELECT extract(epoch FROM least(
            (SELECT min(next_at) FROM schedules WHERE NOT is_paused),
            (SELECT min(due_at) FROM webhooks),
            (SELECT min(due_at) FROM alerts WHERE id IN ({FIRST_OF_EACH_SITE}))) - now())::float
    """)
    seconds: float | None = connection.scalar(query)
    return seconds
