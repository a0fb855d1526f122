"""Looking at all of a job's pages together, as it ends."""

import sqlalchemy as sa

from bee.model.states import WARM
from bee.policy.causes import SHARED_REDIRECT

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
        SELECT moved.* FROM moved, LATERAL (SELECT url FROM pages WHERE job_id = :job
                                              AND number = moved.number LIMIT 1) p
        WHERE place IN (SELECT place FROM moved GROUP BY place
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


def demote_shared_redirects(
    connection: sa.Connection, job_id: str, pages: int
) -> list[tuple[str | None, int, int]]:
    """Pages that all lead to one other are not warm, whether that is warm, cold or off limits.

    Return the verdicts that they had, with None for those that were skipped. With each, how many
    had it, and how many of those were replaced.
    """
    values = {"job": job_id, "pages": pages, "sign_in": _SIGN_IN, "reason": SHARED_REDIRECT}
    return [(row[0], row[1], row[2]) for row in connection.execute(_DEMOTE, values)]


def unread_pages(connection: sa.Connection, job_id: str) -> int:
    """Pages of a crawl that may well have links, and gave no answer to read them in."""
    query = sa.text("""
        SELECT count(DISTINCT number) FROM tasks t,
            LATERAL (SELECT kind FROM pages WHERE job_id = :job AND number = t.number LIMIT 1) p
        WHERE job_id = :job AND status = 'failed' AND coalesce(http_status, 500) >= 500
          AND kind = 'crawl'
    """)
    return int(connection.scalar(query, {"job": job_id}) or 0)


def signs(connection: sa.Connection, job_ids: list[str]) -> list[tuple[str, bool, int | None]]:
    """For each job: whether it has redirects, and how many warm pages, if they are all alike."""
    query = sa.text(f"""
        SELECT job, found.* FROM unnest(CAST(:jobs AS text[])) job, LATERAL (
            SELECT count(redirects) > 0,
                   CASE WHEN min(bytes) = max(bytes) AND count(bytes) >= {_FEWEST_ALIKE}
                        THEN count(bytes) END
            FROM tasks, LATERAL (
                SELECT CASE WHEN variant = 0 AND cache = ANY(:warm) AND redirects IS NULL
                            THEN digest END AS bytes) warm
            WHERE job_id = job) found
    """)
    rows = connection.execute(query, {"jobs": job_ids, "warm": list(WARM)})
    return [(row[0], row[1], row[2]) for row in rows]
