"""The line of jobs that wait to start on one domain.

A hook may submit a thousand small jobs at once. Only a few of an organisation's run at a time in
each tier, in the order that they came. The rest are rows that cost nothing until their turn, and
each takes over what an earlier one has learned of the site.
"""

from collections.abc import Collection

import sqlalchemy as sa

from bee.jobs import counters, transitions

_AT_ONCE = 16
_SMALL = 20
"""Tasks. A job with more, or one that waits for a retry, gives up its place after `_HEAD_START`."""
_HEAD_START = "interval '10 seconds'"
_FRESH_FOR = "interval '10 minutes'"
_IN_LINE = """(o.domain_id, o.organisation_id, o.tier)
              = (line.domain_id, line.organisation_id, line.tier)"""
# The first job goes alone until it has read robots.txt and taken a sample, which the others share.
# A refresh waits while an earlier one holds a page of its own: a slow, older answer would win.
_NEXT = sa.text(f"""
    WITH lines AS (
        SELECT DISTINCT domain_id, organisation_id, tier FROM jobs
        WHERE status = 'pending' AND start_at <= now() AND (
            CAST(:ids AS text[]) IS NULL
            OR domain_id = ANY(ARRAY(SELECT DISTINCT domain_id FROM jobs WHERE id = ANY(:ids))))
    )
    SELECT next.id FROM lines line, LATERAL (
        SELECT count(*) AS places, count(*) FILTER (
            WHERE started_at > now() - interval '2 seconds' AND (robots IS NULL
                  OR visitors = '{{}}' AND total <= {_SMALL} AND keeping IS NULL)
                  AND NOT EXISTS (SELECT FROM jobs WHERE domain_id = o.domain_id
                                     AND ended_at > now() - interval '2 seconds')) AS reading
        FROM jobs o WHERE {_IN_LINE} AND ended_at IS NULL AND status <> 'pending'
           AND status <> 'paused' AND refresh IS NULL AND (started_at > now() - {_HEAD_START}
               OR total <= {_SMALL} AND waiting + waiting_sources = 0 AND keeping IS NULL)
    ) taken, LATERAL (
        SELECT id FROM jobs o
        WHERE {_IN_LINE} AND status = 'pending' AND start_at <= now() AND refresh IS NULL
        ORDER BY created_at LIMIT greatest(0, CASE
            WHEN reading > 0 THEN 0
            WHEN places > 0 OR EXISTS (
                SELECT FROM jobs WHERE ended_at > now() - interval '2 seconds'
                                   AND domain_id = line.domain_id) THEN {_AT_ONCE} - places
            ELSE 1 END)
    ) next
    UNION ALL
    SELECT o.id FROM lines line JOIN jobs o ON {_IN_LINE}
    WHERE status = 'pending' AND start_at <= now() AND refresh IS NOT NULL AND NOT EXISTS (
        SELECT FROM jobs WHERE (domain_id, organisation_id) = (o.domain_id, o.organisation_id)
           AND ended_at IS NULL AND status <> 'pending' AND refresh IS NOT NULL
           AND EXISTS (
               SELECT FROM tasks t JOIN pages theirs USING (job_id, number)
                   JOIN pages own ON (own.job_id, own.key) = (o.id, theirs.key)
               WHERE t.job_id = jobs.id AND t.claim IS NOT NULL))
""")
# Only within a burst: whoever submits a job after the last has ended may have changed the site.
_EARLIER = sa.text(f"""
    SELECT own.id, earlier.id AS earlier FROM jobs own, LATERAL (
        SELECT id, ended_at, robots_at FROM jobs
        -- By the organisation's index, each of a batch of new jobs would read all the others.
        WHERE access_digest = own.access_digest AND organisation_id + 0 = own.organisation_id
          AND started_at > now() - {_FRESH_FOR} AND robots_at IS NOT NULL
        ORDER BY started_at DESC LIMIT {2 * _AT_ONCE}) earlier
    WHERE own.id = ANY(:ids) AND own.robots IS NULL
      AND NOT (own.spec -> 'whole_site')::boolean AND NOT (own.spec -> 'dry_run')::boolean
      AND own.spec -> 'probes' = '[]' AND own.spec -> 'sitemaps' = '[]' AND own.keeping IS NULL
      AND earlier.robots_at > now() - {_FRESH_FOR}
      AND coalesce(earlier.ended_at, 'infinity') > own.created_at
    ORDER BY (SELECT visitors <> '{{}}' FROM jobs WHERE id = earlier.id), earlier.robots_at
""")
_TAKE_OVER = sa.text("""
    WITH taken AS (
        UPDATE jobs own SET robots = earlier.robots, robots_at = earlier.robots_at,
            crawl_delay = earlier.crawl_delay, open_sources = 0
        FROM unnest(CAST(:ids AS text[]), CAST(:earlier AS text[])) pair (own, earlier)
            JOIN jobs earlier ON earlier.id = pair.earlier
        WHERE own.id = pair.own AND earlier.robots IS NOT NULL
        RETURNING own.id, earlier.sections
    ), read AS (
        UPDATE sources SET status = 'completed' WHERE job_id = ANY(ARRAY(SELECT id FROM taken))
    )
    SELECT * FROM taken
""")


def start_next(connection: sa.Connection, near: Collection[str] | None = None) -> list[str]:
    """Start the jobs whose turn it is, on the domains of those `near` or on all. Return them."""
    ids = list(connection.scalars(_NEXT, {"ids": None if near is None else list(near)}))
    if ids and (started := transitions.start(connection, ids)):
        pairs = connection.execute(_EARLIER, {"ids": started})
        take_over(connection, {row.id: row.earlier for row in pairs})
    return ids


def take_over(connection: sa.Connection, earlier: dict[str, str]) -> None:
    """Give new jobs of named pages the robots.txt and the samples of earlier jobs."""
    if not earlier:
        return
    values = {"ids": list(earlier), "earlier": list(earlier.values())}
    taken = connection.execute(_TAKE_OVER, values).all()
    with counters.locked(connection, [row.id for row in taken]) as jobs:
        for row in taken:
            jobs[row.id].inherit(row.sections)
