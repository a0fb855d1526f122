"""A stored job, as each of its readers needs it. A view reads only its own fields."""

from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.db.tables import IS_COLD
from bee.jobs.results import OWN_VISITS
from bee.jobs.sections import Sections
from bee.jobs.specification import COLUMNS, JobSpec, Secrets
from bee.jobs.states import JobStatus
from bee.limits import DEFAULT_LANES
from bee.tiers import Engine, Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class JobCounts:
    """How much of a job is left."""

    id: str
    status: JobStatus
    robots_read: bool
    open_sources: int
    waiting_sources: int
    total: int
    waiting: int
    completed: int
    failed: int
    skipped: int

    @property
    def open_tasks(self) -> int:
        return self.total - self.completed - self.failed - self.skipped


@dataclass(frozen=True, slots=True, kw_only=True)
class QueuedJob(JobCounts):
    """For the frontier: its queue, and the pace at which its domain may be asked."""

    state_version: int
    organisation_id: int
    tier: Tier
    engine: Engine
    domain: str
    lanes: int
    cooldown: float
    finds_pace: bool
    obeys_robots: bool
    crawl_delay: float | None
    domain_paused_for: float
    kept_since: datetime | None
    awaits_sitemap: bool
    """Whether the job's visited pages wait to learn if their links are to be followed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SpecifiedJob:
    id: str
    spec: JobSpec
    secrets: Secrets | None
    """None once the job has ended for good."""


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerJob(SpecifiedJob):
    """For a consumer: how to make its requests."""

    options_version: int
    robots: str | None
    seconds_to_deadline: float | None
    seconds_running: float
    kept_since: datetime | None
    read_at: datetime | None


@dataclass(frozen=True, slots=True, kw_only=True)
class SampledJob:
    """What its samples have found of the cache."""

    origin: str
    sections: Sections
    varies: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ExpiredCopies:
    """Of a kept job's warm tasks, those whose copies have ended since."""

    lapsed: dict[str, int]
    visits_lapsed: int
    keeping: dict[str, Any]


_View = TypeVar("_View")
_CAUSES_SAMPLED = 100

_LAPSED = """job_id = j.id AND due_at <= coalesce(ended_at, now()) + interval '3 seconds'
    AND lapses_at <= coalesce(ended_at, now())
    AND cache IN ('warmed', 'already_warm', 'redirected')"""
# Any other field is the column of `jobs` with its name.
_EXPRESSIONS = {
    "spec": "spec || jsonb_build_object('domain', d.name, {})".format(
        ", ".join(f"'{name}', j.{name}" for name in COLUMNS)
    ),
    "organisation": "o.name",
    "credits": "o.credits",
    "domain": "d.name",
    "crawl_delay": "d.crawl_delay",
    "domain_paused_for": """greatest((SELECT extract(epoch FROM until - now()) FROM pauses
                                      WHERE (domain_id, organisation_id) = (d.id, o.id)), 0)""",
    "obeys_robots": "NOT (spec->'ignore_robots')::boolean",
    "finds_pace": "coalesce((spec->'finds_pace')::boolean, false)",
    "may_go_faster": f"""NOT coalesce(spec->'given' ?| '{{concurrency,cooldown}}', true)
        AND refresh IS NULL AND (spec->>'allowed_networks' IS NULL
             OR coalesce((o.bounds->'max_concurrency')::int > {DEFAULT_LANES}, false))""",
    "robots_read": "robots IS NOT NULL",
    "seconds_to_deadline": "extract(epoch FROM deadline_at - clock_timestamp())::float",
    "seconds_running": "coalesce(extract(epoch FROM clock_timestamp() - started_at), 0)::float",
    "replaces": "coalesce(spec->>'purge' IS NOT NULL OR (spec->'refreshes')::boolean, false)",
    "awaits_sitemap": """visits IS NOT NULL AND kept_since IS NULL AND open_sources > 0
        AND NOT listed AND (spec->'whole_site')::boolean AND spec->>'follow_links' IS NULL""",
    "visits_lapsed": f"""CASE WHEN keeping IS NULL OR visits IS NULL THEN 0 ELSE (
        SELECT coalesce(sum({OWN_VISITS}), 0) FROM tasks WHERE {_LAPSED}) END""",
    "lapsed": f"""CASE WHEN keeping IS NULL THEN '{{}}' ELSE (
        SELECT coalesce(jsonb_object_agg(cache, tasks), '{{}}') FROM (
            SELECT cache, count(*) AS tasks FROM tasks WHERE {_LAPSED} GROUP BY cache) lapsed)
        END""",
    "next_due": """CASE WHEN kept_since IS NOT NULL THEN (
        SELECT jsonb_build_array(extract(epoch FROM due_at - now()),
                                 (SELECT url FROM pages WHERE job_id = j.id AND number = t.number))
        FROM tasks t WHERE job_id = j.id AND due_at IS NOT NULL ORDER BY due_at LIMIT 1) END""",
    "causes": f"""CASE WHEN keeping IS NULL AND site IS NULL AND schedule_id IS NULL THEN '[]'
        ELSE (SELECT coalesce(jsonb_agg(jsonb_build_object(
                  'outcome', outcome, 'reason', reason, 'count', tasks, 'example',
                  (SELECT url FROM pages WHERE job_id = j.id AND number = first))), '[]')
              FROM (SELECT coalesce(cache, 'failed') AS outcome, reason, count(*) AS tasks,
                           min(number) AS first
                    FROM (SELECT cache, reason, number FROM tasks
                          WHERE job_id = j.id AND ({IS_COLD})
                          ORDER BY number LIMIT {_CAUSES_SAMPLED}) sampled
                    WHERE reason IS NOT NULL GROUP BY 1, 2) causes) END""",
    # The sum is that of `bee.jobs.retry.backoff` over the retries that are left.
    "retries_in": """CASE WHEN waiting > 0 AND ended_at IS NULL THEN (
        SELECT ARRAY[min(seconds), max(seconds + (spec -> 'retry_backoff')::float / 3
                                       * greatest(4 ^ (spec -> 'retries')::int - 4 ^ failures, 0))]
        FROM tasks, LATERAL (SELECT greatest(extract(epoch FROM not_before - now()), 0)::float
                             AS seconds) wait
        WHERE not_before IS NOT NULL AND job_id || '' = j.id HAVING count(*) > 0) END""",
    "jobs_ahead": """CASE WHEN status = 'pending' THEN (
        SELECT count(*) FROM jobs ahead
        WHERE (domain_id, organisation_id, tier) = (j.domain_id, j.organisation_id, j.tier)
          AND status = 'pending' AND start_at <= now() AND created_at < j.created_at) END""",
    "refresh_of": "spec->>'refresh_of'",
    "now": "clock_timestamp()",
    **{
        key: f"spec->'{key}'"
        for key in ("origin", "dry_run", "retries", "retry_backoff", "covered_vary")
    },
}
_OWNED = "(CAST(:owner AS text) IS NULL OR o.name = :owner)"


def by_ids(
    connection: sa.Connection, view: type[_View], ids: list[str], owner: str | None = None
) -> list[_View]:
    return _read(connection, view, f"WHERE j.id = ANY(:ids) AND {_OWNED}", ids=ids, owner=owner)


def unended(connection: sa.Connection, view: type[_View]) -> list[_View]:
    return _read(connection, view, "WHERE ended_at IS NULL")


def out_of_line(connection: sa.Connection, view: type[_View]) -> list[_View]:
    """Unended jobs, without those that only wait for their turn."""
    return _read(
        connection,
        view,
        """WHERE ended_at IS NULL
             AND (status <> 'pending' OR start_at > now() OR deadline_at <= now())""",
    )


def lately_active(connection: sa.Connection, limit: int) -> dict[str, datetime | None]:
    """Jobs that have just ended, and those under way, each with the time of its end."""
    query = sa.text("""
        (SELECT id, ended_at FROM jobs WHERE ended_at > now() - interval '1 minute'
         ORDER BY ended_at DESC LIMIT :limit)
        UNION ALL
        (SELECT id, NULL FROM jobs WHERE ended_at IS NULL AND started_at IS NOT NULL
         ORDER BY started_at DESC LIMIT :limit)
    """)
    return {row[0]: row[1] for row in connection.execute(query, {"limit": limit})}


def newest(
    connection: sa.Connection,
    limit: int,
    before: str | None,
    owner: str | None,
    domain: str | None = None,
    status: str | None = None,
) -> list[str]:
    clauses = f"""
        WHERE {_OWNED} AND (CAST(:before AS text) IS NULL OR (j.created_at, j.id) <
              (SELECT created_at, id FROM jobs
               WHERE id = :before AND (CAST(:owner AS text) IS NULL OR organisation_id = o.id)))
          AND refresh IS NULL
          AND (CAST(:domain AS text) IS NULL OR d.name = :domain)
          AND (CAST(:status AS text) IS NULL OR j.status = :status)
        ORDER BY j.created_at DESC, j.id DESC LIMIT :limit
    """
    values = {"before": before, "owner": owner, "domain": domain, "status": status}
    found = _read(connection, JobCounts, clauses, limit=limit, **values)
    return [job.id for job in found]


def _read(
    connection: sa.Connection, view: type[_View], clauses: str, **values: object
) -> list[_View]:
    select, adapter = _reader(view)  # type: ignore[arg-type]
    rows = connection.execute(sa.text(select + clauses), values)
    names = list(rows.keys())
    return [adapter.validate_python(dict(zip(names, row, strict=True))) for row in rows.all()]


@cache
def _reader(view: type) -> tuple[str, TypeAdapter[Any]]:
    names = [field.name for field in fields(view)]
    columns = ", ".join(f"{_EXPRESSIONS.get(name, f'j.{name}')} AS {name}" for name in names)
    # An outer join is dropped from the plan where none of its columns is read.
    select = f"""
        SELECT {columns} FROM jobs j
        LEFT JOIN organisations o ON o.id = j.organisation_id
        JOIN domains d ON d.id = j.domain_id
    """
    return select, TypeAdapter(view)
