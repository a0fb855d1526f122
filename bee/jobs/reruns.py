"""A job as a draft again, to be run once more."""

import sqlalchemy as sa

from bee.discovery.priority import visits_of
from bee.errors import InvalidInput
from bee.jobs import seeds
from bee.jobs.specification import Draft, Plan, Secrets
from bee.tiers import Engine, Tier

MOST_NAMED_PAGES = 100_000


def obstacle(connection: sa.Connection, job_id: str) -> str | None:
    query = sa.text("SELECT plan->'has_secrets', site FROM jobs WHERE id = :job")
    has_secrets, site = connection.execute(query, {"job": job_id}).one()
    if has_secrets is False:
        return None
    command = f"`bee warm --site {site}`" if site else "the command that made it"
    return f"Bee does not keep an ended job's headers or credentials. To warm again, run {command}."


def draft_of(connection: sa.Connection, job_id: str) -> Draft:
    if problem := obstacle(connection, job_id):
        raise InvalidInput(problem)
    query = sa.text("""
        SELECT j.*, d.name AS domain, extract(epoch FROM deadline_at - start_at)::float AS deadline
        FROM jobs j JOIN domains d ON d.id = domain_id WHERE j.id = :job
    """)
    job = connection.execute(query, {"job": job_id}).one()
    query = sa.text(f"""
        SELECT url, priority FROM pages p, LATERAL (
            SELECT priority FROM tasks WHERE job_id = :job AND number = p.number LIMIT 1) t
        WHERE job_id = :job AND found_on IS NULL AND kind <> 'asset'
        ORDER BY number LIMIT {MOST_NAMED_PAGES + 1}
    """)
    pages, plan = connection.execute(query, {"job": job_id}).all(), Plan.model_validate(job.plan)
    if len(pages) > MOST_NAMED_PAGES:
        raise InvalidInput(f"Its list has over {MOST_NAMED_PAGES:,} URLs: run its command again.")
    starts = seeds.starting_urls(plan)
    visited = [(url, visits_of(priority)) for url, priority in pages if visits_of(priority)]
    return Draft(
        domain=job.domain,
        tier=Tier(job.tier),
        engine=Engine(job.engine),
        plan=plan,
        secrets=Secrets(),
        **{
            name: getattr(job, name)
            for name in ("lanes", "cooldown", "max_pages", "min_warm", "site")
        },
        deadline=job.deadline,
        # A sitemap on the site is read anew, but one from a file is still as short as it was.
        lacks_pages=job.lacks_pages and not (starts or plan.sitemaps),
        pages=[(url, rank) for url, rank in pages if not visits_of(rank) and url not in starts],
        traffic=[f"job {job_id}"] if job.visits is not None else [],
        visited=visited,
        visits_beyond=max((job.visits or 0) // len(plan.variants) - sum(n for _, n in visited), 0),
    )
