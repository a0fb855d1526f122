"""Adding pages, tasks and sources to a job whose counters are locked."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence

import sqlalchemy as sa
from pydantic_core import to_json

from bee.discovery.found import Found, Kind, LeftOut, Omission, ScriptLoad
from bee.discovery.scope import MOST_CALENDAR_PAGES, calendar_shape
from bee.discovery.scripts import finding_of
from bee.discovery.unlisted import FEWEST_ALLOWED
from bee.findings import Finding, FindingKind
from bee.jobs.counters import JobCounters, Stage
from bee.limits import MAX_SITEMAPS, MAX_URL_LENGTH
from bee.scheduler.queues import PriorityUpdate
from bee.text import storable
from bee.urls import url_key

CRAWL_MAX_PAGES = 100_000
"""Links can go on for ever, so they have a limit even when the job sets none."""
_MAX_ASSETS = 1_000_000
_MOST_SHAPES = 100


# Columns travel as one string each: PostgreSQL splits those far faster than it parses literals.
_INSERT = sa.text("""
    WITH new_pages AS (
        INSERT INTO pages (job_id, number, key, url, kind, depth, found_on)
        SELECT :job, :last + n::int, key, url, kind, depth, found_on
        FROM unnest(CAST(:keys AS bigint[]), string_to_array(:urls, ' '),
                    string_to_array(:kinds, ' '), CAST(:depths AS smallint[]),
                    string_to_array(:parents, ' ', ''))
             WITH ORDINALITY AS f(key, url, kind, depth, found_on, n)
        ON CONFLICT (job_id, key) DO NOTHING
        RETURNING number, kind, depth, CAST(:skips AS jsonb) ->> (number - :last - 1) AS skip
    ), new_tasks AS (
        INSERT INTO tasks (job_id, number, variant, priority, progress, status, reason)
        SELECT :job, number, variant, (CAST(:priorities AS real[]))[number - :last],
               CAST(:uses AS jsonb) -> (number - :last)::text,
               CASE WHEN skip IS NULL THEN 'pending' ELSE 'skipped' END, skip
        FROM new_pages, generate_series(0, :variants - 1) AS variant
    )
    SELECT count(*) AS added, count(*) FILTER (WHERE kind = 'asset') AS assets,
           count(*) FILTER (WHERE kind = 'page' AND depth > 0) AS unlisted, count(skip) AS skipped
    FROM new_pages
""")
# A link may be found before the sitemap that lists its page is read.
_LIST = sa.text("""
    UPDATE pages SET depth = 0
    WHERE job_id = :job AND key = ANY(:keys) AND kind = 'page' AND depth > 0
""")
_KNOWN = sa.text("""
    SELECT k.key, p.number,
           (SELECT min(priority) FROM tasks t
            WHERE t.job_id = p.job_id AND t.number = p.number
              AND t.status IN ('pending', 'waiting')) AS priority
    FROM unnest(CAST(:jobs AS text[]), CAST(:keys AS bigint[])) AS k(job, key),
         LATERAL (SELECT job_id, number FROM pages
                  WHERE job_id = k.job AND key = k.key LIMIT 1) p
""")


def admit_listed(
    connection: sa.Connection,
    counts: JobCounters,
    by_key: dict[int, Found],
    skips: Mapping[str, str] | None = None,
) -> None:
    """Add the pages of a sitemap or list, most of which are new. `keyed` prepares them.

    A URL in `skips` is stored as already skipped, for the reason there.
    """
    may_not_fit = counts.max_pages is not None and counts.pages + len(by_key) > counts.max_pages
    # A kept job lists the same pages again and again, and each would use up a number.
    if may_not_fit or counts.is_kept:
        known = {row.key for row in _known(connection, counts, by_key)}
        by_key = {key: page for key, page in by_key.items() if key not in known}
    _insert_while_room(connection, counts, by_key, skips)
    if counts.unlisted and not counts.is_kept:
        keys = [key for key, page in by_key.items() if not page.depth]
        counts.unlisted -= connection.execute(_LIST, {"job": counts.id, "keys": keys}).rowcount


def admit_linked(
    connection: sa.Connection, counts: JobCounters, found: Sequence[Found]
) -> list[PriorityUpdate]:
    """Add the targets of links, most of which are known. Return the priorities to raise."""
    by_key = keyed(found)
    updates = []
    for row in _known(connection, counts, by_key):
        link = by_key.pop(row.key)
        if row.priority is not None and link.priority > row.priority + 1e-6:
            updates.append(PriorityUpdate(counts.id, row.number, link.priority))
    traps = [key for key, page in by_key.items() if _is_past_a_calendars_end(counts, page)]
    omit(connection, counts, [Omission(by_key.pop(key).url, LeftOut.TRAP) for key in traps])
    unlisted = [key for key, page in by_key.items() if page.kind == Kind.PAGE and page.depth]
    if unlisted and not counts.open_sources:  # Until then, a sitemap may yet list them.
        room = max(counts.pages - counts.unlisted, FEWEST_ALLOWED) - counts.unlisted
        cut = [by_key.pop(key) for key in unlisted[max(room, 0) :]]
        omit(connection, counts, (Omission(page.url, LeftOut.UNLISTED) for page in cut))
    _insert_while_room(connection, counts, by_key)
    return updates


def _is_past_a_calendars_end(counts: JobCounters, page: Found) -> bool:
    """Counts the page too."""
    shape = page.found_on and page.kind != Kind.ASSET and calendar_shape(page.url, page.found_on)
    if not shape:
        return False
    if len(counts.calendars) >= _MOST_SHAPES:  # Most are one post's own, as in /2030/01/hello.
        counts.calendars = {known: n for known, n in counts.calendars.items() if n > 1}
    if shape in counts.calendars or len(counts.calendars) < _MOST_SHAPES:
        counts.calendars[shape] = counts.calendars.get(shape, 0) + 1
    return counts.calendars.get(shape, 0) > MOST_CALENDAR_PAGES


def note_unseen(
    connection: sa.Connection, counts: JobCounters, loads: Sequence[ScriptLoad]
) -> None:
    """Once for a job, and not for a URL that a tag names too."""
    noted = counts.findings.get(Stage.RUN, [])
    if not loads or any(one.kind == FindingKind.SCRIPT_LOADS for one in noted):
        return
    by_key = keyed([Found(load.url, 0) for load in loads if load.url])
    known = {by_key[row.key].url for row in _known(connection, counts, by_key)}
    if unseen := next((load for load in loads if load.url not in known), None):
        counts.note(finding_of(unseen))


def omit(connection: sa.Connection, counts: JobCounters, omissions: Iterable[Omission]) -> None:
    rows = [(url_key(url), reason, storable(url, MAX_URL_LENGTH)) for url, reason in omissions]
    if not rows:
        return
    counted = connection.execute(
        sa.text("""
            WITH new AS (
                INSERT INTO omissions (job_id, key, reason, url)
                SELECT :job, (o->>0)::bigint, o->>1, o->>2 FROM jsonb_array_elements(:rows) o
                ON CONFLICT DO NOTHING RETURNING reason)
            SELECT reason, count(*) AS urls FROM new GROUP BY reason
        """),
        {"job": counts.id, "rows": json.dumps(rows)},
    )
    for row in counted:
        counts.left_out[row.reason] = counts.left_out.get(row.reason, 0) + row.urls


def add_sources(
    connection: sa.Connection, counts: JobCounters, urls: Sequence[str], kind: Kind, depth: int = 0
) -> int:
    """Return how many were new. An index that lists itself adds nothing."""
    room = MAX_SITEMAPS - counts.sources
    if len(urls) > room:
        counts.note_unread(Finding(FindingKind.TOO_MANY_SITEMAPS, count=MAX_SITEMAPS))
        urls = urls[:room]
    if not urls:
        return 0
    last = _take_source_numbers(connection, counts, len(urls))
    added = connection.execute(
        sa.text("""
            INSERT INTO sources (job_id, number, key, url, kind, depth)
            SELECT :job, :last + n, key, url, :kind, :depth
            FROM unnest(CAST(:keys AS bigint[]), CAST(:urls AS text[]))
                 WITH ORDINALITY AS s(key, url, n)
            ON CONFLICT (job_id, key) DO NOTHING
        """),
        {
            "job": counts.id,
            "last": last,
            "keys": _array(map(url_key, urls)),
            "urls": list(urls),
            "kind": kind,
            "depth": depth,
        },
    ).rowcount
    counts.sources += added
    counts.open_sources += added
    return added


def _take_source_numbers(connection: sa.Connection, counts: JobCounters, count: int) -> int:
    """Return the number before them. A kept job's sitemaps reuse those of its last reading."""
    if counts.is_kept:
        query = sa.text("SELECT greatest(max(number), 0) FROM sources WHERE job_id = :job")
        return int(connection.scalar(query, {"job": counts.id}) or 0)
    counts.last_number += count
    return counts.last_number - count


def not_among_sources(connection: sa.Connection, job_id: str, urls: Sequence[str]) -> list[str]:
    if not urls:
        return []
    query = sa.text("SELECT key FROM sources WHERE job_id = :job AND key = ANY(:keys)")
    known = set(connection.scalars(query, {"job": job_id, "keys": [*map(url_key, urls)]}))
    return [url for url in urls if url_key(url) not in known]


def skip_open_sources(connection: sa.Connection, counts: JobCounters) -> None:
    """For a job that has all the pages it may have. Those still need their robots.txt."""
    connection.execute(
        sa.text("""
            UPDATE sources SET status = 'skipped', claim = NULL, lease_until = NULL,
                               not_before = NULL
            WHERE job_id = :job AND status IN ('pending', 'waiting') AND kind <> 'robots'
        """),
        {"job": counts.id},
    )
    left = sa.text("""
        SELECT count(*), count(not_before) FROM sources
        WHERE job_id = :job AND status IN ('pending', 'waiting')
    """)
    counts.open_sources, counts.waiting_sources = connection.execute(left, {"job": counts.id}).one()


def raise_priorities(connection: sa.Connection, updates: Sequence[PriorityUpdate]) -> None:
    """Scores only rise, so writing an update twice is harmless."""
    connection.execute(
        sa.text("""
            UPDATE tasks t SET priority = r.priority
            FROM (SELECT found.ctid, (r->>2)::real AS priority
                  FROM jsonb_array_elements(:updates) r,
                       LATERAL (SELECT ctid FROM tasks
                                WHERE job_id = r->>0 AND number = (r->>1)::int
                                  AND status IN ('pending', 'waiting') AND priority < (r->>2)::real
                                FOR NO KEY UPDATE SKIP LOCKED) found) r
            WHERE t.ctid = r.ctid
        """),
        {"updates": json.dumps(updates)},
    )


def keyed(found: Sequence[Found]) -> dict[int, Found]:
    """Each URL once, with its highest priority. It needs no lock, so it is done before one."""
    by_key: dict[int, Found] = {}
    for page in found:
        key = url_key(page.url)
        if key not in by_key or page.priority > by_key[key].priority:
            by_key[key] = page
    return by_key


def _known(
    connection: sa.Connection, counts: JobCounters, by_key: dict[int, Found]
) -> Sequence[sa.Row[int, int, float | None]]:
    if not by_key:
        return []
    values = {"jobs": _array([counts.id] * len(by_key)), "keys": _array(by_key)}
    return connection.execute(_KNOWN, values).all()


def _insert_while_room(
    connection: sa.Connection,
    counts: JobCounters,
    by_key: dict[int, Found],
    skips: Mapping[str, str] | None = None,
) -> None:
    admitted = _those_with_room(counts, by_key)
    if len(admitted) < len(by_key):
        cut = (by_key[key].url for key in by_key.keys() - admitted.keys())
        omit(connection, counts, (Omission(url, LeftOut.MAX_PAGES) for url in cut))
    if not admitted:
        return
    urls, priorities, kinds, depths, parents, uses, _ = zip(*admitted.values(), strict=True)
    row = connection.execute(
        _INSERT,
        {
            "job": counts.id,
            "last": counts.last_number,
            "variants": counts.variants,
            "keys": _array(admitted),
            "urls": " ".join(urls),
            "priorities": _array(priorities),
            "kinds": " ".join(kinds),
            "depths": _array(depths),
            "parents": " ".join([parent or "" for parent in parents]),
            "uses": json.dumps({n: {"use": use} for n, use in enumerate(uses, 1) if use}),
            "skips": to_json([*map(skips.get, urls)] if skips else []).decode(),
        },
    ).one()
    counts.last_number += len(admitted)
    counts.pages += row.added - row.assets
    counts.assets += row.assets
    counts.unlisted += row.unlisted
    counts.total += row.added * counts.variants
    counts.count_skipped(row.skipped * counts.variants)


def _those_with_room(counts: JobCounters, by_key: dict[int, Found]) -> dict[int, Found]:
    """A list or sitemap has no limit but the job's own."""
    room = {
        Kind.PAGE: (counts.max_pages or math.inf) - counts.pages,
        Kind.CRAWL: (counts.max_pages or CRAWL_MAX_PAGES) - counts.pages,
        Kind.ASSET: _MAX_ASSETS - counts.assets,
    }
    if len(by_key) <= min(room.values()):
        return by_key
    admitted = {}
    for key, page in by_key.items():
        if room[page.kind] > 0:
            room[page.kind] -= 1
            admitted[key] = page
    return admitted


def _array(values: Iterable[object]) -> str:
    """Only for numbers and ids, which JSON and PostgreSQL's arrays write alike."""
    return "{" + to_json(list(values)).decode()[1:-1] + "}"
