"""Every site as it is now, the worst first. All that shows a site reads it here."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import redis
import sqlalchemy as sa

from bee.jobs import job_views
from bee.jobs.frontier import Frontier, job_queues_of
from bee.reports.summaries import findings_of, summarise
from bee.reports.summary import JobSummary
from bee.reports.views import ReportedJob
from bee.scheduler import registry
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import JobQueue
from bee.sites import conditions
from bee.sites.conditions import Evidence, SiteRow
from bee.sites.status import SiteState, SiteStatus
from bee.tenants.organisations import OPERATOR
from bee.tiers import Engine

_OWN_RUN = """jobs.site = s.name AND jobs.organisation_id = s.organisation_id AND refresh IS NULL
    AND NOT (spec -> 'dry_run')::boolean AND spec -> 'is_partial' IS DISTINCT FROM 'true'"""
_HAS_RESULT = "status IN ('completed', 'failed') ORDER BY created_at DESC LIMIT 1"
_ROWS = sa.text(f"""
    WITH applied AS (
        SELECT id AS site_id, organisation_id, name, domain, min_warm, schedule_id,
               CASE WHEN schedule_id IS NULL THEN coalesce(job_id, (
                   SELECT id FROM jobs WHERE {_OWN_RUN} AND keeping IS NOT NULL AND ended_at IS NULL
                   ORDER BY created_at DESC LIMIT 1)) END AS kept_id
        FROM sites s
    ), every AS (
        SELECT * FROM applied
        UNION ALL
        -- A first pass that failed is shown for a day, or until the site is kept again.
        SELECT NULL, organisation_id, site, d.name, min_warm, NULL, j.id
        FROM jobs j JOIN domains d ON d.id = domain_id
        WHERE keeping IS NOT NULL AND NOT EXISTS (SELECT FROM applied WHERE kept_id = j.id) AND (
            ended_at IS NULL
            OR status = 'failed' AND site IS NULL AND ended_at > now() - interval '1 day'
               AND NOT EXISTS (
                   SELECT FROM jobs WHERE keeping IS NOT NULL AND created_at > j.created_at
                      AND (domain_id, organisation_id) = (j.domain_id, j.organisation_id)))
        UNION ALL
        SELECT NULL, organisation_id, job #>> '{{spec,site}}',
               coalesce(job #>> '{{spec,domain}}', '?'),
               jsonb_path_query_first(job, '$.spec.min_warm ? (@ >= 0)')::float, id, NULL
        FROM schedules WHERE NOT EXISTS (SELECT FROM sites WHERE schedule_id = schedules.id)
    ), keyed AS (
        SELECT s.*, o.name AS organisation,
               CASE WHEN site_id IS NULL THEN '~' || coalesce(kept_id, schedule_id::text)
                    WHEN o.name = '{OPERATOR}' THEN s.name ELSE s.name || '@' || o.name END AS key
        FROM every s JOIN organisations o ON o.id = organisation_id
    )
    SELECT s.*, next_at, skipped_because, is_paused IS TRUE AS is_paused, now(),
           CASE WHEN kept_id IS NOT NULL THEN kept_id
                WHEN schedule_id IS NOT NULL THEN coalesce(
                    (SELECT id FROM jobs WHERE schedule_id = s.schedule_id AND {_HAS_RESULT}),
                    (SELECT id FROM jobs WHERE id = last_job_id AND ended_at IS NULL))
                ELSE coalesce(
                    (SELECT id FROM jobs WHERE {_OWN_RUN} AND {_HAS_RESULT}),
                    (SELECT id FROM jobs WHERE {_OWN_RUN} AND ended_at IS NULL LIMIT 1))
           END AS job_id
    FROM keyed s LEFT JOIN schedules ON schedules.id = schedule_id
    WHERE (CAST(:owner AS text) IS NULL OR organisation = :owner)
      AND (CAST(:name AS text) IS NULL OR :name IN (key, name, domain))
      AND (CAST(:ids AS bigint[]) IS NULL OR site_id = ANY(:ids))
""")


@dataclass(frozen=True, slots=True)
class Site:
    row: SiteRow
    status: SiteStatus
    evidence: Evidence | None

    @property
    def summary(self) -> JobSummary | None:
        return self.evidence and self.evidence.summary


def read(
    connection: sa.Connection,
    frontier: Frontier,
    owner: str | None = None,
    *,
    name: str | None = None,
    ids: Collection[int] | None = None,
) -> list[Site]:
    """`name` is a site's name, key or domain. `ids` are of the sites of `bee apply`."""
    values = {"owner": owner, "name": name, "ids": None if ids is None else list(ids)}
    rows = [SiteRow(**row._asdict()) for row in connection.execute(_ROWS, values)]
    jobs = job_views.by_ids(connection, ReportedJob, [row.job_id for row in rows if row.job_id])
    busy = [job for job in jobs if not job.status.ended and job.open_tasks + job.open_sources]
    states: dict[JobQueue, JobQueueState] = {}
    served: set[Engine] | None = None
    with suppress(redis.RedisError):
        states = frontier.survey([job_queue for job in busy for job_queue in job_queues_of(job)])
        served = registry.engines_served(registry.live_workers(frontier.store))
    evidence = {
        job.id: Evidence(
            job,
            summarise(job, states, served),
            findings_of(job, states.get(JobQueue(job.id))),
            job.engine in (served or ()),
        )
        for job in jobs
    }
    return sorted((_site(row, evidence.get(row.job_id or "")) for row in rows), key=_worst_first)


def _site(row: SiteRow, evidence: Evidence | None) -> Site:
    state, cause = conditions.judge(row, evidence)
    checked_at, next_at = _times(row, evidence and evidence.job)
    status = SiteStatus(
        name=row.name,
        domain=row.domain,
        organisation=row.organisation,
        mode=row.mode,
        state=state,
        warm_percent=evidence and evidence.summary.warm_percent,
        min_warm=row.min_warm,
        cause=cause and cause.problem,
        advice=(cause and cause.advice) or None,
        checked_at=checked_at,
        next_at=None if state == SiteState.PAUSED else next_at,
        job_id=row.job_id,
    )
    return Site(row, status, evidence)


def _times(row: SiteRow, job: ReportedJob | None) -> tuple[datetime | None, datetime | None]:
    if not (job and job.keeping) or job.ended_at:
        return job.ended_at if job else None, row.next_at
    stats = job.keeping
    checked_at = datetime.fromtimestamp(stats.fetched_at, UTC) if stats.fetched_at else None
    seconds = stats.share.next_check_at - job.now.timestamp()
    seconds = min(seconds, job.next_due[0]) if job.next_due else seconds
    return checked_at, max(job.start_at, job.now + timedelta(seconds=max(seconds, 0)))


def _worst_first(site: Site) -> tuple[int, float, str]:
    """In steps of five points, so that rows do not swap places as a share wavers."""
    rank, percent = list(SiteState).index(site.status.state), site.status.warm_percent or 0
    return rank, (percent + 2.5) // 5, site.row.name or site.row.domain
