"""Running a job once more."""

import sqlalchemy as sa

from bee.discovery.priority import visits_of
from bee.errors import InvalidInput
from bee.jobs import job_views, seeds, traffic
from bee.jobs.job_views import SpecifiedJob
from bee.jobs.specification import NewJob, Secrets

MOST_NAMED_PAGES = 100_000


def obstacle(connection: sa.Connection, job_id: str) -> str | None:
    query = sa.text("SELECT spec->'has_secrets', site FROM jobs WHERE id = :job")
    has_secrets, site = connection.execute(query, {"job": job_id}).one()
    if has_secrets is False:
        return None
    command = f"`bee warm --site {site}`" if site else "the command that made it"
    return f"Bee does not keep an ended job's headers or credentials. To warm again, run {command}."


def rerun_of(connection: sa.Connection, job_id: str) -> NewJob:
    if problem := obstacle(connection, job_id):
        raise InvalidInput(problem)
    [specified] = job_views.by_ids(connection, SpecifiedJob, [job_id])
    query = sa.text("SELECT lacks_pages, visits FROM jobs WHERE id = :job")
    job = connection.execute(query, {"job": job_id}).one()
    query = sa.text(f"""
        SELECT url, priority FROM pages p, LATERAL (
            SELECT priority FROM tasks WHERE job_id = :job AND number = p.number LIMIT 1) t
        WHERE job_id = :job AND found_on IS NULL AND kind <> 'asset'
        ORDER BY number LIMIT {MOST_NAMED_PAGES + 1}
    """)
    pages, spec = connection.execute(query, {"job": job_id}).all(), specified.spec
    if len(pages) > MOST_NAMED_PAGES:
        raise InvalidInput(f"Its list has over {MOST_NAMED_PAGES:,} URLs: run its command again.")
    starts = seeds.starting_urls(spec)
    visited = [(url, visits_of(priority)) for url, priority in pages if visits_of(priority)]
    return NewJob(
        spec=spec,
        secrets=Secrets(),
        # A sitemap on the site is read anew, but one from a file is still as short as it was.
        lacks_pages=job.lacks_pages and not (starts or spec.sitemaps),
        pages=[(url, rank) for url, rank in pages if not visits_of(rank) and url not in starts],
        traffic=[f"job {job_id}"] if job.visits is not None else [],
        visited=visited,
        log_facts=traffic.read(connection, job_id),
        visits_beyond=max((job.visits or 0) // len(spec.variants) - sum(n for _, n in visited), 0),
    )
