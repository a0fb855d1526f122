"""Reading a kept job's sources again: pages join, change and leave."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import to_json

from bee.cache.replacing import EARLIEST_START
from bee.discovery.found import Found, Kind, LeftOut
from bee.findings import Finding, FindingKind
from bee.jobs import counters, final_checks
from bee.jobs.admission import add_sources
from bee.jobs.counters import JobCounters, Stage
from bee.jobs.ending_reasons import ROBOTS
from bee.jobs.results import VISITS
from bee.keep import kept_jobs, tracking
from bee.keep.kept_jobs import KeptJob
from bee.keep.state import RenewalState
from bee.urls import url_key

PARTLY_READ = "it was not read in full, or lists nothing"
"""A sitemap's reason, which keeps its pages in the job."""
_STATE = TypeAdapter(RenewalState)
_BATCH = 5000
_RULES_HOLD_AFTER = 120
"""Seconds by which every worker has read the job again."""

_CLOCK_SLACK = "interval '2 seconds'"
_NEVER = "'-infinity'"
# A date in the future was a mistake, and the first true one after it counts.
_HAS_MOVED = "(told.lastmod > p.lastmod OR p.lastmod > now() AND told.lastmod <= now())"
FORGOTTEN = f"{counters.COUNTED}, memory"

_BEGIN = (
    "DELETE FROM omissions WHERE job_id = :job",
    # robots.txt names sitemaps again, and they their children. A target stays what it proved to be.
    """DELETE FROM sources s WHERE job_id = :job AND (
           kind = 'sitemap' AND url NOT IN (
               SELECT jsonb_array_elements_text(spec->'probes') FROM jobs WHERE id = :job)
           OR kind = 'guess' AND status <> 'completed' AND NOT :listed)""",
    """UPDATE sources s SET status = 'pending', reason = NULL, attempts = 0, failures = 0,
                            crashes = 0, claim = NULL, lease_until = NULL, not_before = NULL
       WHERE job_id = :job AND (kind <> 'probe' OR
           NOT EXISTS (SELECT FROM pages WHERE job_id = :job AND key = s.key))
    """,
)
_BEGIN_IF_KEPT = (
    """DELETE FROM replacements r WHERE job_id = :job
       AND NOT EXISTS (SELECT FROM pages WHERE job_id = :job AND key = r.key)""",
    "UPDATE jobs SET read_at = now(), crawled_at = coalesce(crawled_at, now()) WHERE id = :job",
    # A crawl starts again where it first did, but not from each of thousands of visited pages.
    f"""UPDATE tasks t SET due_at = now(), memory = memory || '{{"refreshes": false}}'
        FROM pages p, jobs j
        WHERE j.id = :job AND t.job_id = :job AND p.job_id = :job AND p.number = t.number
          AND due_at > now() AND kind = 'crawl' AND found_on IS NULL
          AND ({VISITS} = 0 OR url = (spec->>'origin') || '/')""",
)
# The next crawl begins with the next reading, which has every page's links read.
_END_CRAWL = sa.text("UPDATE jobs SET crawled_at = NULL WHERE id = :job")


def begin(connection: sa.Connection, job_ids: Collection[str]) -> None:
    with kept_jobs.locked(connection, job_ids) as jobs:
        for job in jobs.values():
            if job.counts.is_kept and not job.counts.open_sources:
                job.stats.is_reconfigured = False
                begin_at_once(connection, job)


def begin_at_once(connection: sa.Connection, job: KeptJob) -> None:
    """Begin a rescan, even in the middle of another, or of the first pass."""
    counts = job.counts
    for statement in _BEGIN + _BEGIN_IF_KEPT * counts.is_kept:
        connection.execute(sa.text(statement), {"job": counts.id, "listed": counts.listed})
    query = sa.text("""
        SELECT count(*), count(*) FILTER (WHERE status = 'pending') FROM sources WHERE job_id = :job
    """)
    counts.sources, counts.open_sources = connection.execute(query, {"job": counts.id}).one()
    counts.waiting_sources = 0
    counts.left_out, counts.lacks_pages = {}, False
    counts.forget(Stage.RUN)
    job.stats.is_rescanning = counts.is_kept


def forget_sources(connection: sa.Connection, counts: JobCounters, origin: str) -> None:
    """Drop the sources of a job whose target has changed."""
    connection.execute(sa.text("DELETE FROM sources WHERE job_id = :job"), {"job": counts.id})
    connection.execute(_END_CRAWL, {"job": counts.id})
    counts.sources, counts.listed = 0, False
    add_sources(connection, counts, [f"{origin}/robots.txt"], Kind.ROBOTS)


def doubt(connection: sa.Connection, counts: JobCounters, numbers: list[int], origin: str) -> None:
    """These pages leave, unless the next reading finds them in a sitemap or behind a link."""
    statement = sa.text(f"""
        UPDATE pages SET found_on = :origin, depth = (kind = 'crawl')::int,
            -- The crawl that is under way may have found its link already.
            seen_at = coalesce(CASE WHEN kind = 'crawl' THEN seen_at END, {_NEVER})
        WHERE job_id = :job AND number = ANY(:numbers)
    """)
    connection.execute(statement, {"job": counts.id, "numbers": numbers, "origin": origin})


def note_crawl(connection: sa.Connection, job_id: str) -> None:
    """The site has no sitemap, so the links of the pages that the job has already count too."""
    statement = sa.text(f"""
        WITH unread AS (
            UPDATE pages SET kind = 'crawl', depth = (found_on IS NOT NULL)::int
            WHERE job_id = :job AND kind = 'page' AND (found_on IS NULL OR seen_at = {_NEVER})
            RETURNING number)
        UPDATE tasks SET claim = NULL, lease_until = NULL,
            due_at = CASE WHEN due_at IS NOT NULL THEN least(due_at, now()) END,
            memory = memory || '{{"parsed_at": 0, "refreshes": false}}'
        WHERE job_id = :job AND number IN (SELECT number FROM unread)
          AND (claim IS NOT NULL OR memory IS NOT NULL)
    """)
    connection.execute(statement, {"job": job_id})


def note_robots(connection: sa.Connection, counts: JobCounters, text: str) -> None:
    """Call before it is stored. If it has changed, it may allow the pages that it forbade."""
    statement = sa.text("""
        UPDATE tasks SET due_at = now() + make_interval(secs => :wait)
        WHERE job_id = :job AND due_at > now() + make_interval(secs => :wait) AND reason = :reason
          AND (SELECT robots <> :text FROM jobs WHERE id = :job)
    """)
    values = {"job": counts.id, "text": text, "reason": ROBOTS, "wait": _RULES_HOLD_AFTER}
    connection.execute(statement, values)


def note_sitemap(connection: sa.Connection, counts: JobCounters, url: str) -> None:
    """A target has proved to be a sitemap, so no error page can make a page of it later."""
    statement = sa.text("UPDATE sources SET kind = 'sitemap' WHERE job_id = :job AND key = :key")
    connection.execute(statement, {"job": counts.id, "key": url_key(url)})


def note_joined(connection: sa.Connection, counts: JobCounters, last_number: int) -> None:
    """Have the pages past that number replaced, as a cache may hold a 404 for a new page."""
    statement = sa.text("""
        UPDATE pages SET changed_at = now() WHERE job_id = :job AND number > :last
           AND (SELECT keeping->'is_reconfigured' IS DISTINCT FROM 'true' FROM jobs WHERE id = :job)
    """)
    if counts.is_kept and counts.last_number > last_number:
        connection.execute(statement, {"job": counts.id, "last": last_number})


def note_listed(
    connection: sa.Connection, counts: JobCounters, by_key: Mapping[int, Found]
) -> None:
    """Call once they are admitted. A page whose `lastmod` is later than before is due at once.

    Some sites only tell the time there. So a `lastmod` from during this reading waits for the
    next, and pages that have moved theirs with no change are not believed when they move together.
    """
    statement = sa.text(f"""
        WITH told AS (
            SELECT (e->>0)::bigint AS key, e->>2 AS found_on, to_timestamp((e->>1)::float) AS at
            FROM jsonb_array_elements(:entries) e
        ), listed AS (
            SELECT p.ctid, told.found_on, told.lastmod, {_HAS_MOVED} AS has_moved,
                   {_HAS_MOVED} AND EXISTS (
                       SELECT FROM tasks WHERE job_id = :job AND number = p.number
                          AND (memory->'is_lastmod_idle')::boolean) AS is_idle
            FROM (SELECT key, told.found_on, CASE WHEN at NOT BETWEEN read_at - {_CLOCK_SLACK}
                      AND now() + {_CLOCK_SLACK} OR read_at IS NULL THEN at END AS lastmod
                  FROM told, jobs WHERE id = :job) told,
                LATERAL (SELECT ctid, number, lastmod FROM pages
                         WHERE job_id = :job AND key = told.key LIMIT 1) p
        ), judged AS (
            SELECT *, :is_kept AND has_moved
                      AND NOT (is_idle AND count(*) FILTER (WHERE is_idle) OVER () > 1)
                      AS has_changed
            FROM listed
        ), seen AS (
            UPDATE pages p SET seen_at = now(), depth = 0,
                lastmod = CASE WHEN has_moved THEN l.lastmod
                               ELSE greatest(p.lastmod, l.lastmod) END,
                found_on = CASE WHEN p.found_on IS NOT NULL THEN l.found_on END,
                changed_at = CASE WHEN has_changed THEN now() ELSE changed_at END
            FROM judged l WHERE p.job_id = :job AND p.ctid = l.ctid
            RETURNING p.number, p.key, has_changed
        ), forgotten AS (
            DELETE FROM replacements
            WHERE job_id = :job AND key IN (SELECT key FROM seen WHERE has_changed)
        ), due AS (
            UPDATE tasks SET claim = NULL, lease_until = NULL, due_at = CASE WHEN due_at IS NOT NULL
                             THEN least(due_at, now() + make_interval(secs => :hold)) END
            WHERE job_id = :job AND number = ANY(ARRAY(SELECT number FROM seen WHERE has_changed))
        )
        SELECT EXISTS (SELECT FROM judged WHERE is_idle AND NOT has_changed)
    """)
    entries = to_json([(key, page.lastmod, page.found_on) for key, page in by_key.items()]).decode()
    values = {"entries": entries, "is_kept": counts.is_kept, "hold": EARLIEST_START}
    if connection.scalar(statement, {"job": counts.id, **values}):
        counts.note(Finding(FindingKind.IDLE_LASTMOD))


def note_linked(connection: sa.Connection, counts: JobCounters, keys: Collection[int]) -> None:
    statement = sa.text("""
        UPDATE pages SET seen_at = now()
        WHERE ctid = ANY(ARRAY(
            SELECT p.ctid FROM unnest(CAST(:keys AS bigint[])) k,
                LATERAL (SELECT ctid, depth, found_on, seen_at FROM pages
                         WHERE job_id = :job AND key = k LIMIT 1) p
            WHERE (depth > 0 OR found_on IS NULL)
              AND (seen_at > (SELECT crawled_at FROM jobs WHERE id = :job)) IS NOT TRUE))
    """)
    connection.execute(statement, {"job": counts.id, "keys": list(keys)})


# A listed page leaves if its own sitemap was read in full without it, or if all of them were.
# If the job's own robots.txt failed, some were not even tried.
_UNLISTED = f"""
    depth = 0 AND found_on IS NOT NULL AND seen_at < j.read_at AND (
        found_on IN (SELECT url FROM sitemaps WHERE is_whole)
        OR NOT j.lacks_pages AND coalesce((SELECT bool_and(is_whole) FROM sitemaps),
                                          seen_at = {_NEVER}))
"""
# A linked page leaves once every page has been read again, and none of them links to it.
_UNLINKED = """
    :has_crawled AND depth > 0 AND coalesce(seen_at < j.crawled_at, true) AND found_on NOT IN (
        SELECT url FROM tasks JOIN pages USING (job_id, number) WHERE job_id = :job
           AND status = 'failed' AND (http_status IN (404, 410)) IS NOT TRUE)
"""
_GONE = sa.text(f"""
    WITH sitemaps AS (
        SELECT url, status = 'completed' AND reason IS NULL AS is_whole FROM sources s
        WHERE job_id = :job AND (kind <> 'guess' OR status = 'completed' OR EXISTS (
                  SELECT FROM pages WHERE job_id = :job AND found_on = s.url))
          AND (kind <> 'robots' OR status = 'failed' AND number > 0)
          AND NOT EXISTS (SELECT FROM pages WHERE job_id = :job AND key = s.key)
    )
    SELECT number FROM pages, jobs j
    WHERE job_id = :job AND j.id = :job AND ({_UNLISTED} OR {_UNLINKED}) LIMIT {_BATCH}
""")
_REMOVE = sa.text(f"""
    WITH gone AS (
        DELETE FROM pages WHERE job_id = :job AND number = ANY(:numbers) RETURNING number, kind)
    DELETE FROM tasks t USING gone WHERE job_id = :job AND t.number = gone.number
    RETURNING t.number, kind, {FORGOTTEN}
""")
_UNLISTED_PAGES = sa.text(
    "SELECT count(*) FROM pages WHERE job_id = :job AND kind = 'page' AND depth > 0"
)
_HAS_CRAWLED = sa.text("""
    SELECT NOT EXISTS (
        SELECT FROM tasks WHERE job_id = j.id AND status <> 'skipped'
           AND coalesce((memory->'parsed_at')::float, 0) < extract(epoch FROM crawled_at))
    FROM jobs j WHERE id = :job
""")


def finish(connection: sa.Connection, job_ids: Collection[str]) -> None:
    """Remove a batch of the pages that are gone. With the last one, the reading is over."""
    with kept_jobs.locked(connection, job_ids) as jobs:
        for job in jobs.values():
            if (counts := job.counts).open_sources:
                continue
            values = {"job": counts.id}
            has_crawled = connection.scalar(_HAS_CRAWLED, values)
            gone = list(connection.scalars(_GONE, values | {"has_crawled": has_crawled}))
            remove(connection, job, gone)
            if len(gone) == _BATCH:
                continue
            if has_crawled:
                connection.execute(_END_CRAWL, values)
            if counts.left_out.get(LeftOut.MAX_PAGES) and counts.pages < (counts.max_pages or 0):
                begin_at_once(connection, job)  # There is room now for those turned away.
                continue
            job.stats.is_rescanning = False
            counts.unlisted = connection.execute(_UNLISTED_PAGES, values).scalar_one()
            final_checks.run(connection, [counts])


def remove(connection: sa.Connection, job: KeptJob, numbers: list[int]) -> None:
    counts = job.counts
    rows = connection.execute(_REMOVE, {"job": counts.id, "numbers": numbers}).all()
    forget_tasks(job, rows)
    kinds = [*{row.number: row.kind for row in rows}.values()]
    counts.assets -= kinds.count("asset")
    counts.pages -= len(kinds) - kinds.count("asset")


def forget_tasks(job: KeptJob, rows: Sequence[sa.Row[Any]]) -> None:
    """Take deleted tasks, with the columns of `FORGOTTEN`, out of their job's counters."""
    for row in rows:
        job.counts.uncount(row)
        tracking.count(job.stats, _STATE.validate_python(row.memory or {}), -1)
    job.counts.total -= len(rows)
