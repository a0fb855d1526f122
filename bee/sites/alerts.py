"""Looking at each named site, and queueing an alert when it goes cold or recovers."""

import json
from dataclasses import replace

import sqlalchemy as sa

from bee.jobs import job_views
from bee.keep import share
from bee.reports.causes import job_with_causes
from bee.reports.summaries import summarise
from bee.reports.summary import JobSummary, Warmth
from bee.reports.views import ReportedJob
from bee.sites import alert_rows, site_rows
from bee.sites.alert_state import LOOK_EVERY, AlertState, observe
from bee.sites.site_rows import Watched

_LONGEST_GAP = 1.5 * LOOK_EVERY
"""Nothing is known of a longer time between two looks."""


def queue_alerts(connection: sa.Connection, alert_seconds: float) -> int:
    watched, queued = site_rows.lock_watched(connection), 0
    found = job_views.by_ids(connection, ReportedJob, [site.job_id for site in watched])
    jobs = {job.id: job for job in found}
    for site in watched:
        job = jobs[site.job_id]
        summary = summarise(job, {}, None)
        watch = _observed(site, summary, job.now.timestamp(), alert_seconds)
        if site.watch.is_cold and job.keeping and share.is_failing(job.keeping.share):
            watch = replace(site.watch, doubt=0, seen_at=watch.seen_at)
        if watch != site.watch:
            site_rows.store_watch(connection, site.id, watch)
        if watch.is_cold != site.watch.is_cold:
            body = {
                "type": "site.cold" if watch.is_cold else "site.warm",
                "site": summary.site,
                "at": job.now.isoformat(),
                "warm_percent": summary.warm_percent,
                "min_warm": site.min_warm,
            }
            alert_rows.insert(
                connection, site.id, json.dumps(body | job_with_causes(connection, summary))
            )
            queued += 1
    return queued


def _observed(site: Watched, job: JobSummary, now: float, alert_seconds: float) -> AlertState:
    watch = site.watch
    is_warm = Warmth.of(job).reaches(site.min_warm)
    if job.status.ended:
        if job.id == watch.seen_job:
            return watch
        if job.min_warm == site.min_warm:  # Else it ran under another gate, or none.
            is_warm = bool(job.gate_passed)
        return replace(observe(watch, is_warm, 1, to_recover=1), seen_job=job.id)
    if not job.kept_since:
        return watch
    # Not the gate: a kept job holds on to the pages of a sitemap that fails.
    periods = min(now - watch.seen_at, _LONGEST_GAP) / alert_seconds
    return replace(observe(watch, is_warm, periods, to_recover=2), seen_at=now)
