"""Finding jobs and tasks for the dashboard."""

from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from bee.jobs.results import FILTERS
from bee.reports.summary import ResultRow
from bee.reports.task_rows import Position, select_rows

KEPT, REFRESH = "kept", "refresh"
_IS_KEPT = "keeping IS NOT NULL AND ended_at IS NULL"
TARGET = """coalesce(
    CASE WHEN (spec->'whole_site')::boolean THEN spec->>'origin' || '/' END,
    spec->'sitemaps'->>0, spec->'probes'->>0,
    (SELECT url FROM pages WHERE job_id = jobs.id ORDER BY number LIMIT 1)
        || CASE WHEN pages > 1 THEN ' and more' ELSE '' END, '')"""


@dataclass(frozen=True, slots=True)
class JobSearch:
    site: str = ""
    """Part of a domain or of a site's name, or a job's id."""
    status: str = ""
    since: date | None = None
    until: date | None = None
    before: str = ""


def find_jobs(connection: sa.Connection, search: JobSearch, limit: int) -> list[str]:
    """The newest first. Days are in UTC."""
    query = sa.text(f"""
        SELECT j.id FROM jobs j JOIN domains d ON d.id = domain_id
        WHERE (strpos(d.name, :site) > 0 OR strpos(lower(site), :site) > 0 OR j.id = :site)
          AND CASE WHEN refresh IS NOT NULL THEN :status = '{REFRESH}' OR j.id = :site
                   ELSE :status IN ('', status) OR :status = '{KEPT}' AND {_IS_KEPT} END
          AND created_at >= coalesce(CAST(:since AS timestamp) AT TIME ZONE 'UTC', '-infinity')
          AND created_at < coalesce((CAST(:until AS date) + 1)::timestamp AT TIME ZONE 'UTC',
                                    'infinity')
          AND (:before = '' OR (created_at, j.id) < (SELECT created_at, id FROM jobs
                                                     WHERE id = :before))
        ORDER BY created_at DESC, j.id DESC LIMIT :limit
    """)
    values = {name: getattr(search, name) for name in JobSearch.__slots__}
    return list(connection.scalars(query, values | {"limit": limit}))


def runs_of(
    connection: sa.Connection, organisation_id: int, domain: str, site: str | None, limit: int
) -> list[str]:
    """The newest jobs on a site's domain that are no other site's, and no refreshes."""
    query = sa.text("""
        SELECT id FROM jobs WHERE domain_id = (SELECT id FROM domains WHERE name = :domain)
           AND organisation_id + 0 = :organisation AND refresh IS NULL
           AND (site IS NULL OR site = :site)
        -- Not by the index on time, which would be read to its end for a site with few jobs.
        ORDER BY ended_at IS NULL DESC, created_at DESC LIMIT :limit
    """)
    values = {"organisation": organisation_id, "domain": domain, "site": site, "limit": limit}
    return list(connection.scalars(query, values))


def targets(connection: sa.Connection, job_ids: list[str]) -> dict[str, str]:
    """The first thing that each job was asked to warm."""
    query = sa.text(f"SELECT id, {TARGET} FROM jobs WHERE id = ANY(:jobs)")
    return {row[0]: row[1] for row in connection.execute(query, {"jobs": job_ids})}


def find_tasks(
    connection: sa.Connection, job_id: str, show: str, reason: str, after: Position, limit: int
) -> list[tuple[Position, ResultRow]]:
    """`show` is a verdict, a task's status, one of the report's filters, or empty."""
    shown = next((sql for name, sql in FILTERS.items() if name == show), None)
    clauses = f"""
        WHERE (number, variant) > (:number, :variant) AND :reason IN ('', reason)
          AND {shown or ":show IN ('', cache, status)"}
        ORDER BY number, variant LIMIT :limit
    """
    values = {"show": show, "reason": reason, "limit": limit, **after._asdict()}
    return select_rows(connection, job_id, clauses, **values)
