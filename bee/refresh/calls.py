"""Storing a call for a refresh. Calls that come before its job has started are merged into it."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee import urls
from bee.discovery.scope import Scope
from bee.errors import InvalidInput, NotFound
from bee.jobs import counters, job_views, line, submission
from bee.jobs.job_views import SpecifiedJob
from bee.jobs.specification import JobSpec, NewJob, Secrets
from bee.refresh import outline_rows, spreading
from bee.tenants import organisations

MOST_URLS = 1000
_REFRESHING = 0x626566
_NEW_JOB = TypeAdapter(NewJob)
# The first edit is refreshed at once. The rest of a burst is collected for 3 s at a time.
_NOT_BEFORE = sa.text("""
    SELECT started_at + interval '3 seconds' FROM jobs
    WHERE domain_id = (SELECT id FROM domains WHERE name = :domain) AND organisation_id = :owner
      AND refresh IS NOT NULL ORDER BY created_at DESC LIMIT 1
""")
_ONLY_THESE_PAGES: dict[str, object] = {
    **dict.fromkeys(("keep", "whole_site", "assets", "follow_links"), False),
    **dict.fromkeys(("ttl", "min_warm", "deadline", "max_pages"), None),
    "probes": [],
    "sitemaps": [],
    "engine": "http",
    "verify": True,
}


class Source(NamedTuple):
    """A site, as the job or schedule that has its options and secrets."""

    spec: JobSpec
    secrets: Secrets
    kept_job: str | None
    last_job: str | None


def checked(given: object) -> list[str]:
    pages = [given] if isinstance(given, str) else given
    if not isinstance(pages, list | tuple) or not all(isinstance(one, str) for one in pages):
        raise InvalidInput("Give a URL to refresh, or a list of them.", "page")
    if not 0 < len(pages) <= MOST_URLS:
        raise InvalidInput(f"Give from 1 to {MOST_URLS:,} URLs to refresh.", "page")
    return list(pages)


def absolute(pages: Sequence[str], origin: str | None) -> list[str]:
    """A path needs the `origin` of a site that was named."""
    try:
        if origin is None and any(page.startswith("/") for page in pages):
            raise urls.BadUrl("a path needs the site's name")
        whole = (
            f"{origin}{page}" if page.startswith("/") else urls.with_scheme(page) for page in pages
        )
        return [urls.canonical(url) for url in whole]
    except urls.BadUrl as error:
        raise InvalidInput(f"Cannot refresh that page: {error}.", "page") from None


def request(
    connection: sa.Connection, organisation: str, pages: list[str], site: str | None
) -> str:
    """Return the id of the job that refreshes them."""
    owner = organisations.named(connection, organisation)
    domain = None if site else urls.domain_of(absolute(pages, None)[0])
    source = _choose(_sources(connection, owner.id, site, domain), site, domain)
    edited = absolute(pages, source.spec.origin)
    scope = Scope(source.spec.domain, (), source.spec.exclude)
    if stray := next((url for url in edited if scope.refusal(url)), None):
        name = source.spec.site or source.spec.domain
        raise InvalidInput(f"{urls.quotable(stray)} is not a page of {name}.", "page")
    return store(connection, organisation, source, edited)


def store(connection: sa.Connection, organisation: str, source: Source, edited: list[str]) -> str:
    owner, spec = organisations.named(connection, organisation), source.spec
    lock = sa.text("SELECT pg_advisory_xact_lock(:kind, hashtext(:site))")
    connection.execute(lock, {"kind": _REFRESHING, "site": f"{owner.id} {spec.domain}"})
    # The row's lock keeps the leader from starting it before these pages are in it.
    query = sa.text("""
        SELECT id FROM jobs WHERE status = 'pending' AND refresh IS NOT NULL
           AND domain_id = (SELECT id FROM domains WHERE name = :domain)
           AND organisation_id = :owner
           AND site IS NOT DISTINCT FROM :site AND spec ->> 'refresh_of' = :kept
        LIMIT 1 FOR NO KEY UPDATE
    """)
    kept = source.kept_job or ""
    job_id = connection.scalar(
        query, {"domain": spec.domain, "owner": owner.id, "site": spec.site, "kept": kept}
    )
    if job_id is None:
        changes = _ONLY_THESE_PAGES | {
            "refresh_of": kept,
            "is_signed": _is_signed(connection, owner.id, spec),
        }
        new_job = NewJob(spec=JobSpec.model_validate(dict(spec) | changes), secrets=source.secrets)
        at = connection.scalar(_NOT_BEFORE, {"domain": spec.domain, "owner": owner.id})
        job_id = submission.store(connection, new_job, owner, at)
        line.take_over(connection, {job_id: source.last_job} if source.last_job else {})
    with (
        counters.locked(connection, [job_id]) as jobs,
        spreading.opened(connection, jobs[job_id]) as refresh,
    ):
        refresh.add_edits(edited)
    return str(job_id)


def _is_signed(connection: sa.Connection, owner: int, spec: JobSpec) -> bool:
    query = sa.text("SELECT id FROM domains WHERE name = :name")
    site = outline_rows.Site(owner, connection.scalar(query, {"name": spec.domain}) or 0)
    some = outline_rows.read(connection, site, outline_rows.after(connection, site, None, 5))
    return any(outline.is_signed for outline in some.values())


def _sources(
    connection: sa.Connection, owner: int, site: str | None, domain: str | None
) -> list[Source]:
    values = {"owner": owner, "site": site, "domain": domain}
    kept = sa.text("""
        SELECT j.id FROM jobs j JOIN domains d ON d.id = domain_id
        WHERE organisation_id = :owner AND keeping IS NOT NULL AND ended_at IS NULL
          AND (site = :site OR d.name = :domain) ORDER BY created_at DESC
    """)
    ids = list(connection.scalars(kept, values))
    jobs = sorted(
        job_views.by_ids(connection, SpecifiedJob, ids), key=lambda job: ids.index(job.id)
    )
    found = [Source(job.spec, job.secrets, job.id, job.id) for job in jobs if job.secrets]
    scheduled = sa.text("""
        SELECT job, (SELECT id FROM jobs WHERE schedule_id = s.schedule_id AND status = 'completed'
                        AND ended_at > now() - interval '6 hours'
                     ORDER BY created_at DESC LIMIT 1) AS last_job
        FROM sites s JOIN schedules ON schedules.id = schedule_id
        WHERE s.organisation_id = :owner AND (name = :site OR domain = :domain)
    """)
    for row in connection.execute(scheduled, values):
        new_job = _NEW_JOB.validate_python(row.job)
        found.append(Source(new_job.spec, new_job.secrets, None, row.last_job))
    return found


def _choose(sources: list[Source], site: str | None, domain: str | None) -> Source:
    wanted = urls.quotable(site or domain or "")
    if not sources:
        raise NotFound(
            f"Bee neither keeps nor schedules {wanted}: give it `keep` or a schedule in bee.toml "
            "and run `bee apply`, or start `bee warm --keep`."
        )
    able = [one for one in sources if one.spec.refreshes or one.spec.purge]
    if not able:
        raise InvalidInput(
            f"Bee has no way to replace a page of {wanted}: give it `refresh_header` or `purge`."
        )
    names = sorted({one.spec.site for one in able if one.spec.site})
    if len(names) > 1:
        raise InvalidInput(
            f"Option site: {wanted} has several, so name one of {', '.join(names)}.", "site"
        )
    return next((one for one in able if one.spec.site), able[0])
