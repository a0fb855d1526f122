"""What an operator can do to a site. Each returns the job that it has changed, if any."""

import sqlalchemy as sa

from bee.jobs import transitions
from bee.keep import rescans, spot_checks
from bee.sites import schedule_rows
from bee.sites.conditions import SiteRow


def check_now(connection: sa.Connection, site: SiteRow) -> str | None:
    """A kept site is sampled and its sitemaps are read again. A scheduled one runs."""
    if site.schedule_id:
        schedule_rows.make_due(connection, site.schedule_id)
    elif site.kept_id:
        spot_checks.check_now(connection, site.kept_id)
        rescans.begin(connection, [site.kept_id])
    return site.kept_id


def set_paused(connection: sa.Connection, site: SiteRow, is_paused: bool) -> str | None:
    job_id = site.job_id
    if site.schedule_id:
        job_id = schedule_rows.set_paused(connection, site.schedule_id, is_paused)
    if job_id:
        (transitions.pause if is_paused else transitions.resume)(connection, job_id)
    return job_id
