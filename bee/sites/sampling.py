"""Adding to each site's history how it is now, and what its jobs have done since the last time."""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from bee.jobs import job_views
from bee.reports.summaries import summarise
from bee.reports.summary import Warmth
from bee.reports.views import ReportedJob
from bee.sites import history
from bee.sites.conditions import SiteRow
from bee.sites.history import Entry
from bee.sites.listing import Site
from bee.sites.status import SAMPLE_EVERY, SiteState

# With two beats, a sample stands for the time since either's last. A longer time is a gap.
_SINCE_THE_LAST = sa.text(f"""
    WITH last AS (SELECT held_until FROM leases WHERE name = 'sampled'),
    noted AS (INSERT INTO leases VALUES ('sampled', now())
              ON CONFLICT (name) DO UPDATE SET held_until = now())
    SELECT least((SELECT extract(epoch FROM now() - held_until) FROM last), {1.5 * SAMPLE_EVERY})
""")
# A job that is locked keeps its figures for the next time.
_TAKE = sa.text("""
    UPDATE jobs j SET rendered = 0, render_ms = 0, is_in_history = ended_at IS NOT NULL
    FROM (SELECT jobs.id, d.name AS domain, rendered, render_ms
          FROM jobs JOIN domains d ON d.id = domain_id
          WHERE d.name = ANY(:domains) AND (ended_at IS NULL AND rendered > 0
                OR ended_at > now() - interval '1 day' AND NOT is_in_history)
          FOR NO KEY UPDATE OF jobs SKIP LOCKED) old
    WHERE j.id = old.id
    RETURNING old.*, organisation_id, site, schedule_id, spec ->> 'refresh_of' AS refresh_of,
        coalesce(ended_at, now()) AS at, refresh IS NOT NULL AND ended_at IS NOT NULL AS is_refresh,
        status IN ('completed', 'failed') AND refresh IS NULL AND keeping IS NULL
            AND NOT (spec -> 'dry_run')::boolean AS is_run,
        site IS NOT NULL AND spec -> 'is_partial' IS DISTINCT FROM 'true' AS is_whole,
        pages > 1 AND (spec ->> 'purge' IS NOT NULL OR spec -> 'refreshes' = 'true') AS replaces
""")


def sample(connection: sa.Connection, sites: Sequence[Site]) -> None:
    seconds = max(float(connection.execute(_SINCE_THE_LAST).scalar_one()), 0)
    looks = [entry for site in sites if (entry := _look(site, seconds))]
    history.add(connection, [*looks, *_work(connection, [site.row for site in sites])])


def _look(site: Site, seconds: float) -> Entry | None:
    row, state, job = site.row, site.status.state, site.summary
    # A kept site's share is known while it is paused too.
    is_expiring = state == SiteState.PAUSED and job and job.kept_since
    if not job or not (state in (SiteState.WARM, SiteState.COLD) or is_expiring):
        return None
    is_warm = state != SiteState.COLD and Warmth.of(job).reaches(row.gate)
    percent = job.warm_percent or 0 if job.keep else None
    return Entry(row.key, row.now, seconds, seconds * is_warm, percent, job.visits_hit_percent)


def _work(connection: sa.Connection, rows: Sequence[SiteRow]) -> Iterator[Entry]:
    by_domain: dict[tuple[int, str], list[SiteRow]] = {}
    for row in rows:
        by_domain.setdefault((row.organisation_id, row.domain), []).append(row)
    jobs = connection.execute(_TAKE, {"domains": [row.domain for row in rows]}).all()
    runs = [job.id for job in jobs if job.is_run and (job.is_whole or job.schedule_id)]
    percents = {
        job.id: summarise(job, {}, None).warm_percent or 0
        for job in job_views.by_ids(connection, ReportedJob, runs)
    }
    for job in jobs:
        if owner := _owner(job, by_domain.get((job.organisation_id, job.domain), [])):
            is_deploy = job.is_run and not job.schedule_id and (job.is_whole or job.replaces)
            yield Entry(
                owner.key,
                job.at,
                percent=None if owner.kept_id else percents.get(job.id),
                rendered=job.rendered,
                render_ms=job.render_ms,
                deploys=int(bool(is_deploy)),
                refreshes=int(job.is_refresh),
            )


def _owner(job: sa.Row[Any], rows: list[SiteRow]) -> SiteRow | None:
    """Of the sites on the job's domain. A job that names none counts for the only one."""
    own = (
        row
        for row in rows
        if (row.kept_id and row.kept_id in (job.id, job.refresh_of))
        or (row.schedule_id and row.schedule_id == job.schedule_id)
        or (row.site_id and row.name == job.site)
    )
    return next(own, rows[0] if len(rows) == 1 and not (job.site or job.schedule_id) else None)
