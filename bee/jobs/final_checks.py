"""Final checks: faults and advice that show only in all of a job's pages together."""

from collections.abc import Sequence

import sqlalchemy as sa

from bee.cache import causes
from bee.cache.states import WARM, Verdict
from bee.discovery.found import LeftOut
from bee.findings import Finding, FindingKind
from bee.jobs import counters, results, traffic
from bee.jobs.counters import JobCounters, Stage
from bee.jobs.ending_reasons import asset_hosts_left_out, limits_met

_TOO_MANY = 5
"""A few old pages may rightly lead to one new one."""
_FEWEST_ALIKE = 3
_SIGN_IN = r"[/-]((log|sign)[-_]?(in|on)|auth|authorize|sso|saml2?)(\.\w+)?(/|$)"


def _page_of(url: str) -> str:
    """The same for /a, /A/, /a/index.html and /a?b=c, on any host."""
    path = f"regexp_replace(split_part({url}, '?', 1), '^https?://[^/]*', '')"
    return rf"lower(regexp_replace({path}, '/?(index\.\w+)?$', ''))"


# A query makes a page of its own, as in /item?id=3, but not at a sign-in page, where other queries
# give the same bytes, or by a parameter that holds a path, as in /welcome?next=/a.
_DEMOTE = sa.text(f"""
    WITH redirected AS (
        SELECT t.ctid AS row, number, cache, replaced, digest, target,
               regexp_replace(target, '[?;].*', '') AS path
        FROM tasks t, LATERAL (SELECT redirects->>-1 AS target) last
        WHERE job_id = :job AND redirects IS NOT NULL AND status IN ('completed', 'skipped')
    ), moved AS (
        SELECT row, number, cache, replaced,
               CASE WHEN target = path OR path ~* :sign_in
                      OR digest IS NOT NULL AND min(target) OVER alike < max(target) OVER alike
                    THEN path
                    ELSE regexp_replace(target, '[?&][^&=]*=[^&]*(/|%2[Ff])[^&]*', '', 'g')
               END AS place
        FROM redirected WINDOW alike AS (PARTITION BY digest, path)
    ), suspects AS (
        SELECT moved.* FROM moved, LATERAL (SELECT url, kind, depth FROM pages WHERE job_id = :job
                                              AND number = moved.number LIMIT 1) p
        WHERE (kind <> 'page' OR depth = 0) AND place IN (SELECT place FROM moved GROUP BY place
                        HAVING min(number) < max(number) OR :pages = 1)
          AND {_page_of("url")} <> {_page_of("place")}
    ), shared AS (
        SELECT place FROM suspects GROUP BY place
        HAVING count(DISTINCT number) >= {_TOO_MANY}
            OR 2 * count(DISTINCT number) > :pages
               AND (count(DISTINCT number) > 1 OR {_page_of("place")} = '')
    ), demoted AS (
        UPDATE tasks t SET status = 'completed', cache = 'not_warming', reason = :reason || place,
                           warm_ms = NULL, warm_ttfb_ms = NULL, replaced = NULL
        FROM suspects s JOIN shared USING (place)
        WHERE t.job_id = :job AND t.ctid = s.row RETURNING s.cache, s.replaced
    )
    SELECT cache, count(*), count(replaced) FROM demoted GROUP BY cache
""")
_OLD = sa.text("""
    SELECT job_id, count(*), min(number) FROM tasks
    WHERE job_id = ANY(ARRAY(SELECT id FROM jobs WHERE id = ANY(:jobs) AND (
              spec ->> 'purge' IS NOT NULL OR (spec -> 'refreshes')::boolean)))
      AND strpos(reason, :old) > 0
    GROUP BY job_id
""")
# Only HTML has a digest. A large file is slow for its size.
_IS_SLOW_HIT = "digest IS NOT NULL AND warm_ms >= greatest(500, coalesce(cold_ms, 2000) / 2)"


def run(connection: sa.Connection, done: Sequence[JobCounters]) -> None:
    """Note what shows only when a job, or a pass of a kept one, is over."""
    check_pages(connection, done)
    for counts in done:
        counts.left_out, strays = left_out(connection, counts)
        for finding in limits_met(counts.left_out, strays):
            counts.note(finding, Stage.CHECKS)
        if counts.left_out.get(LeftOut.ASSET_HOST):
            hosts = _hosts_left_out(connection, counts.id, LeftOut.ASSET_HOST)
            counts.note(asset_hosts_left_out(hosts), Stage.CHECKS)


def left_out(connection: sa.Connection, counts: JobCounters) -> tuple[dict[str, int], list[str]]:
    """Return the URLs that became no task, by reason, and the other sites that some were on."""
    reasons = _recount_omissions(connection, counts.id) if counts.left_out else {}
    if not reasons.get(LeftOut.OUT_OF_SCOPE):
        return reasons, []
    return reasons, _hosts_left_out(connection, counts.id, LeftOut.OUT_OF_SCOPE)


def check_pages(connection: sa.Connection, done: Sequence[JobCounters]) -> None:
    """Some faults show only in all of a job's pages together."""
    by_id = {counts.id: counts for counts in done}
    for counts in done:
        counts.forget(Stage.CHECKS)
    # First, as the gate goes by it and a job's findings are bounded.
    for job_id, old, number in connection.execute(_OLD, {"jobs": [*by_id], "old": causes.OLD}):
        example = results.url_of(connection, job_id, number)
        by_id[job_id].note(Finding(FindingKind.OLD_COPIES, example, count=old), Stage.CHECKS)
    for job_id, has_redirects, alike, slow, slow_page in _signs(
        connection, [c.id for c in done if c.completed]
    ):
        counts = by_id[job_id]
        if has_redirects:
            _demote_shared_redirects(connection, counts)
        if alike:
            counts.note(Finding(FindingKind.ALL_ALIKE, count=alike), Stage.CHECKS)
        if slow:
            example = results.url_of(connection, job_id, slow_page)
            counts.note(Finding(FindingKind.SLOW_HITS, example, count=slow), Stage.CHECKS)
        if counts.failed and (pages := _unread_pages(connection, job_id)):
            counts.note(Finding(FindingKind.LINKS_UNREAD, count=pages), Stage.CHECKS)
    for job_id, reasons in results.reasons_by_job(connection, [*by_id], of_warm_too=True).items():
        for finding in causes.findings_of(reasons):
            by_id[job_id].note(finding, Stage.CHECKS)
    for counts in done:
        traffic.count_missed(connection, counts)


def _demote_shared_redirects(connection: sa.Connection, counts: JobCounters) -> None:
    demoted = _demote(connection, counts.id, counts.pages)
    for verdict, tasks, replaced in demoted:
        counts.replaced -= replaced
        if verdict:
            counts.verdicts[verdict] -= tasks
        else:
            counts.skipped -= tasks
            counts.completed += tasks
        counts.verdicts[Verdict.NOT_WARMING] = counts.verdicts.get(Verdict.NOT_WARMING, 0) + tasks
    if demoted and counts.visits:
        counters.recount_visits(connection, counts)


def _recount_omissions(connection: sa.Connection, job_id: str) -> dict[str, int]:
    """A URL that was refused as one link may have been admitted as another, or from a list."""
    rows = connection.execute(
        sa.text("""
            SELECT reason, count(*) AS urls FROM omissions o
            WHERE job_id = :id AND NOT (
              reason IN ('max_depth', 'nofollow', 'action', 'unlisted', 'trap') AND EXISTS (
                SELECT FROM pages p WHERE p.job_id = o.job_id AND p.key = o.key))
            GROUP BY reason
        """),
        {"id": job_id},
    )
    return {row.reason: row.urls for row in rows}


def _hosts_left_out(connection: sa.Connection, job_id: str, reason: LeftOut) -> list[str]:
    query = sa.text("""
        SELECT split_part(url, '/', 3) FROM omissions WHERE job_id = :id AND reason = :reason
        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 4
    """)
    return list(connection.scalars(query, {"id": job_id, "reason": reason}))


def _demote(
    connection: sa.Connection, job_id: str, pages: int
) -> list[tuple[str | None, int, int]]:
    """Pages that all lead to one other are not warm, whether that is warm, cold or off limits.

    Return the verdicts that they had, with None for those that were skipped. With each, how many
    had it, and how many of those were replaced.
    """
    values = {"job": job_id, "pages": pages, "sign_in": _SIGN_IN, "reason": causes.SHARED_REDIRECT}
    return [(row[0], row[1], row[2]) for row in connection.execute(_DEMOTE, values)]


def _unread_pages(connection: sa.Connection, job_id: str) -> int:
    """Pages of a crawl that may well have links, and gave no answer to read them in."""
    query = sa.text("""
        SELECT count(DISTINCT number) FROM tasks t,
            LATERAL (SELECT kind FROM pages WHERE job_id = :job AND number = t.number LIMIT 1) p
        WHERE job_id = :job AND status = 'failed' AND coalesce(http_status, 500) >= 500
          AND kind = 'crawl'
    """)
    return int(connection.scalar(query, {"job": job_id}) or 0)


def _signs(
    connection: sa.Connection, job_ids: list[str]
) -> Sequence[sa.Row[str, bool, int | None, int, int]]:
    """For each job: whether it has redirects, its warm pages if all are alike, its slow hits."""
    query = sa.text(f"""
        SELECT job, found.* FROM unnest(CAST(:jobs AS text[])) job, LATERAL (
            SELECT count(redirects) > 0,
                   CASE WHEN min(bytes) = max(bytes) AND count(bytes) >= {_FEWEST_ALIKE}
                        THEN count(bytes) END,
                   count(DISTINCT number) FILTER (WHERE {_IS_SLOW_HIT}),
                   min(number) FILTER (WHERE {_IS_SLOW_HIT})
            FROM tasks, LATERAL (
                SELECT CASE WHEN variant = 0 AND cache = ANY(:warm) AND redirects IS NULL
                            THEN digest END AS bytes) warm
            WHERE job_id = job) found
    """)
    return connection.execute(query, {"jobs": job_ids, "warm": list(WARM)}).all()
