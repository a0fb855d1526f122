"""Taking in the outlines that come with a batch of results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from bee.cache import causes
from bee.discovery.found import Found
from bee.discovery.outlines import Outline
from bee.discovery.priority import DEFAULT_PRIORITY
from bee.jobs import admission, counters, job_views
from bee.jobs.counters import JobCounters
from bee.jobs.job_views import SpecifiedJob
from bee.jobs.tasks import Outcome
from bee.keep import renewals
from bee.refresh import calls, outline_rows, spreading
from bee.refresh.outline_rows import Site

_JOBS = sa.text("""
    SELECT j.id, organisation_id, domain_id, o.name AS organisation,
           spec ->>  'refresh_of' AS kept_job
    FROM jobs j JOIN organisations o ON o.id = organisation_id WHERE j.id = ANY(:ids)
""")
# A later refresh of the whole site makes the rest of an earlier one needless.
_EARLIER = sa.text("""
    UPDATE jobs o SET refresh = o.refresh || '{"has_reached_the_end": true}'
    FROM jobs own WHERE own.id = :job AND o.id = ANY(ARRAY(
        SELECT id FROM jobs
        WHERE (organisation_id, domain_id) = (own.organisation_id, own.domain_id)
           AND ended_at IS NULL AND status <> 'pending' AND created_at < own.created_at
           AND refresh -> 'is_whole' = 'true' AND spec -> 'refresh_of' = own.spec -> 'refresh_of'))
    RETURNING o.id
""")
_DROP_THE_REST = sa.text("""
    WITH gone AS (
        DELETE FROM tasks WHERE job_id = :job AND status = 'pending' AND claim IS NULL
           AND attempts = 0 AND priority <= 0.5 AND number NOT IN (
               SELECT number FROM tasks WHERE job_id = :job
                  AND (status <> 'pending' OR claim IS NOT NULL OR attempts > 0))
        RETURNING number),
    pages_gone AS (DELETE FROM pages WHERE job_id = :job AND number IN (SELECT number FROM gone))
    SELECT count(*), count(DISTINCT number) FROM gone
""")


def record(
    connection: sa.Connection, jobs: Mapping[str, JobCounters], written: Sequence[Outcome]
) -> set[str]:
    """Return the jobs that have gained or lost pages."""
    by_job: dict[str, list[tuple[Outcome, Outline]]] = defaultdict(list)
    unreplaced: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in written:
        if outcome.result.failed_at or causes.OLD in (outcome.result.reason or ""):
            unreplaced[outcome.job_queue.job_id].append(outcome)
        if outcome.discoveries and outcome.discoveries.outline:
            by_job[outcome.job_queue.job_id].append((outcome, outcome.discoveries.outline))
    changed: set[str] = set()
    refreshes = {one.job_queue.job_id for one in written if jobs[one.job_queue.job_id].is_refresh}
    ids = [*refreshes.union(by_job)]
    for job in connection.execute(_JOBS, {"ids": ids}).all() if ids else ():
        site, seen = Site(job.organisation_id, job.domain_id), by_job[job.id]
        if job.kept_job is None:
            changed |= _record_ordinary(connection, job, site, seen)
        else:
            changed |= _record_refresh(connection, jobs, job, site, seen, unreplaced[job.id])
    return changed


def _is_unstored(outcome: Outcome) -> bool:
    return (outcome.result.reason or "").startswith(causes.NOT_STORED)


def _record_ordinary(
    connection: sa.Connection, job: sa.Row[Any], site: Site, seen: list[tuple[Outcome, Outline]]
) -> set[str]:
    """A page that a sitemap calls new or changed, and that is so, sets off a refresh."""
    told = {now.url: now for outcome, now in seen if outcome.renewal and outcome.renewal.changed_at}
    known = outline_rows.read(connection, site, told) if told else {}
    edited = [
        url
        for url, now in told.items()
        if now.fingerprint is not None
        and now.fingerprint != known.get(url, Outline(url)).fingerprint
    ]
    # The refresh needs their outlines as they were.
    outlines = [now for _, now in seen if now.url not in edited]
    outline_rows.store(connection, site, outlines, is_news=False)
    if not edited:
        return set()
    [kept] = job_views.by_ids(connection, SpecifiedJob, [job.id])
    assert kept.secrets
    source = calls.Source(kept.spec, kept.secrets, job.id, job.id)
    return {calls.store(connection, job.organisation, source, edited)}


def _record_refresh(
    connection: sa.Connection,
    jobs: Mapping[str, JobCounters],
    job: sa.Row[Any],
    site: Site,
    seen: list[tuple[Outcome, Outline]],
    unreplaced: list[Outcome],
) -> set[str]:
    outlines = [now for _, now in seen]
    known = outline_rows.read(connection, site, [now.url for now in outlines])
    with spreading.opened(connection, jobs[job.id]) as refresh:
        was_whole = refresh.state.is_whole
        changed = [
            outcome.number for outcome, now in seen if refresh.follow(now, known.get(now.url))
        ]
        outline_rows.store(connection, site, outlines, is_news=True)
        refresh.follow_unstored([one.number for one in unreplaced if _is_unstored(one)])
        left = refresh.urls_at([one.number for one in unreplaced])
        refresh.take_more_of_the_site()
    statement = sa.text("""
        UPDATE tasks SET reason = :reason WHERE job_id = :job AND number = ANY(:numbers)
           AND variant = 0 AND reason IS NULL
    """)
    connection.execute(statement, {"job": job.id, "numbers": changed, "reason": causes.CHANGED})
    is_now_whole = refresh.state.is_whole and not was_whole
    earlier = list(connection.scalars(_EARLIER, {"job": job.id})) if is_now_whole else []
    others = [one for one in (*earlier, job.kept_job) if one and one not in jobs]
    with counters.locked(connection, others) as more:
        for counts in (jobs.get(one) or more[one] for one in earlier):
            tasks, pages = connection.execute(_DROP_THE_REST, {"job": counts.id}).one()
            counts.total, counts.pages = counts.total - tasks, counts.pages - pages
        kept = jobs.get(job.kept_job) or more.get(job.kept_job)
        if kept and not kept.ended:
            new = [
                now.url
                for now in outlines
                if now.url not in known and not now.is_gone and now.fingerprint
            ]
            found = [Found(url, DEFAULT_PRIORITY, depth=1, found_on=refresh.home) for url in new]
            admission.admit_listed(connection, kept, admission.keyed(found))
            renewals.note_replaced(connection, kept.id, outlines)
            urls = [now.url for outcome, now in seen if outcome.number in changed]
            renewals.take_over(connection, kept.id, urls, left)
    return {job.id, *earlier, *filter(None, [job.kept_job])}
