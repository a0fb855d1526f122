"""Looking at each named site, and queueing an alert when it goes cold or recovers."""

import json
from dataclasses import replace
from typing import cast

import sqlalchemy as sa

from bee.jobs.frontier import Frontier
from bee.jobs.states import JobStatus
from bee.keep import share
from bee.reports.causes import job_with_causes
from bee.reports.summary import JobSummary, Warmth
from bee.sites import alert_rows, history, listing, messages, site_rows
from bee.sites.alert_state import LOOK_EVERY, AlertState, observe
from bee.sites.history import Entry
from bee.sites.listing import Site
from bee.sites.status import SiteState

_LONGEST_GAP = 1.5 * LOOK_EVERY
"""Nothing is known of a longer time between two looks."""


def queue_alerts(connection: sa.Connection, frontier: Frontier, alert_seconds: float) -> int:
    watched, queued = site_rows.lock_watched(connection), []
    for site in listing.read(connection, frontier, ids=watched) if watched else ():
        row, evidence = site.row, site.evidence
        if not (evidence and row.site_id) or evidence.job.status == JobStatus.CANCELLED:
            continue
        (before, receivers), keeping = watched[row.site_id], evidence.job.keeping
        watch = _observed(before, site, evidence.summary, alert_seconds)
        if before.is_cold and keeping and share.is_failing(keeping.share):
            watch = replace(before, doubt=0, seen_at=watch.seen_at)
        if watch != before:
            site_rows.store_watch(connection, row.site_id, watch)
        if watch.is_cold != before.is_cold:
            body = _body(connection, site, evidence.summary, is_cold=watch.is_cold)
            alert_rows.insert(connection, row.site_id, body, receivers)
            queued.append(Entry(row.key, row.now, alerts=1))
    history.add(connection, queued)
    return len(queued)


def _body(connection: sa.Connection, site: Site, job: JobSummary, *, is_cold: bool) -> str:
    causes = job_with_causes(connection, job)
    body = {
        "type": "site.cold" if is_cold else "site.warm",
        "text": messages.of_alert(site, cast(list[str], causes["examples"]), is_cold=is_cold),
        "site": site.row.name,
        "at": site.row.now.isoformat(),
        "warm_percent": job.warm_percent,
        "min_warm": site.row.gate,
    }
    return json.dumps(body | causes)


def _observed(watch: AlertState, site: Site, job: JobSummary, alert_seconds: float) -> AlertState:
    row = site.row
    is_warm, now = Warmth.of(job).reaches(row.gate), row.now.timestamp()
    if job.status.ended:
        if job.id == watch.seen_job:
            return watch
        if job.min_warm == row.gate:  # Else it ran under another gate, or none.
            is_warm = bool(job.gate_passed)
        return replace(observe(watch, is_warm, 1, to_recover=1), seen_job=job.id)
    if not job.kept_since and site.status.state != SiteState.COLD:
        return watch
    # Not the gate: a kept job holds on to the pages of a sitemap that fails.
    periods = min(now - watch.seen_at, _LONGEST_GAP) / alert_seconds
    return replace(observe(watch, is_warm, periods, to_recover=2), seen_at=now)
