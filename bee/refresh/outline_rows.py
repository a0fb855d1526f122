"""A site's outlines as stored: each page's fingerprint and links, and who links to it."""

import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json

from bee.discovery.outlines import Outline, short_key
from bee.urls import url_key

_SITE = "(organisation_id, domain_id) = (:organisation_id, :domain_id)"
# A refresh may stay paused for good, and the outlines must not go stale with it.
_REFRESHES = f"""
    SELECT refresh -> 'edited' AS edited FROM jobs WHERE {_SITE} AND ended_at IS NULL
       AND refresh IS NOT NULL AND created_at > now() - interval '1 hour'
"""
_SMALLEST = -(2**63)


class Site(NamedTuple):
    organisation_id: int
    domain_id: int


def read(connection: sa.Connection, site: Site, urls: Collection[str]) -> dict[str, Outline]:
    query = f"""
        SELECT url, fingerprint, links, frame, is_signed FROM outlines
        WHERE {_SITE} AND key = ANY(:keys)
    """
    rows = connection.execute(sa.text(query), site._asdict() | {"keys": [*map(url_key, urls)]})
    return {
        row.url: Outline(
            row.url, row.fingerprint, (*row.links,), (*row.frame,), is_signed=row.is_signed
        )
        for row in rows
    }


def store(
    connection: sa.Connection, site: Site, outlines: Sequence[Outline], *, is_news: bool
) -> None:
    """`is_news` is for a refresh, which must find the outlines as they were before its edits.

    So while one is open, another job changes none, and adds none for an edited page. Nor does it
    ever write the same one again.
    """
    by_key = {url_key(one.url): one for one in outlines}
    gone = [key for key, one in by_key.items() if one.is_gone and one.fingerprint is None]
    rows = [{"key": key, **one._asdict()} for key, one in by_key.items() if key not in gone]
    statement = f"""
        WITH awaited AS ({_REFRESHES} AND NOT :is_news), gone AS (
            DELETE FROM outlines
            WHERE {_SITE} AND key = ANY(:gone) AND NOT EXISTS (SELECT FROM awaited))
        INSERT INTO outlines AS old
        SELECT :organisation_id, :domain_id, key, fingerprint, now(), is_signed, url, links, frame
        FROM jsonb_to_recordset(:rows) AS new (
            key bigint, fingerprint bigint, is_signed boolean, url text, links int[], frame int[])
        WHERE NOT EXISTS (SELECT FROM awaited WHERE edited ? new.url)
        ON CONFLICT (organisation_id, domain_id, key) DO UPDATE
        SET (fingerprint, seen_at, is_signed, links, frame) = (
            excluded.fingerprint, now(), excluded.is_signed, excluded.links, excluded.frame)
        WHERE (:is_news OR old.fingerprint IS DISTINCT FROM excluded.fingerprint)
          AND NOT EXISTS (SELECT FROM awaited)
    """
    values = {"gone": gone, "rows": to_json(rows).decode(), "is_news": is_news}
    connection.execute(sa.text(statement), site._asdict() | values)


def linking_to(
    connection: sa.Connection, site: Site, url: str, limit: int, *, in_frame: bool
) -> list[str]:
    # The planner takes any link to be rare or common by its statistics, and would then scan.
    query = f"""
        WITH found AS MATERIALIZED (
            SELECT organisation_id, domain_id, url FROM outlines
            WHERE {"frame" if in_frame else "links"} @> ARRAY[CAST(:key AS int)])
        SELECT url FROM found WHERE {_SITE} LIMIT :limit
    """
    values = {"key": short_key(url), "limit": limit}
    return list(connection.scalars(sa.text(query), site._asdict() | values))


def urls_of(connection: sa.Connection, site: Site, keys: Collection[int]) -> list[str]:
    """The cached pages with these short keys."""
    query = f"""
        SELECT url FROM unnest(CAST(:keys AS bigint[])) short, LATERAL (
            SELECT url FROM outlines WHERE {_SITE} AND fingerprint IS NOT NULL
               AND key BETWEEN short << 32 AND (short << 32) + {2**32 - 1} LIMIT 5) page
    """
    return (
        list(connection.scalars(sa.text(query), site._asdict() | {"keys": list(keys)}))
        if keys
        else []
    )


def by_chance(connection: sa.Connection, site: Site, job_id: str, count: int) -> list[str]:
    """Pages that are not in the job, and whose outlines are from before it."""
    rows = f"""
        SELECT url FROM outlines o WHERE {_SITE} AND key {{}} :start
           AND cardinality(links || frame) > 0
           AND seen_at < (SELECT created_at FROM jobs WHERE id = :job)
           AND NOT EXISTS (SELECT FROM pages WHERE job_id = :job AND key = o.key)
        ORDER BY key LIMIT :count
    """
    query = f"({rows.format('>=')}) UNION ALL ({rows.format('<')}) LIMIT :count"
    # Keys are hashes, so neighbours are a random sample.
    values = {"job": job_id, "count": count, "start": random.randrange(_SMALLEST, -_SMALLEST)}
    return list(connection.scalars(sa.text(query), site._asdict() | values))


def after(connection: sa.Connection, site: Site, key: int | None, limit: int) -> list[str]:
    """The site's cached pages, in the order of their keys."""
    query = f"""
        SELECT url FROM outlines WHERE {_SITE} AND key > :key AND fingerprint IS NOT NULL
        ORDER BY key LIMIT :limit
    """
    values = {"key": _SMALLEST if key is None else key, "limit": limit}
    return list(connection.scalars(sa.text(query), site._asdict() | values))


def delete_unused(connection: sa.Connection, limit: int) -> int:
    """Those of a domain that has no named site and no job under way."""
    statement = sa.text("""
        WITH RECURSIVE sites_with_outlines AS (
            (SELECT organisation_id, domain_id FROM outlines ORDER BY 1, 2 LIMIT 1)
            UNION ALL
            SELECT next.* FROM sites_with_outlines s, LATERAL (
                SELECT organisation_id, domain_id FROM outlines
                WHERE (organisation_id, domain_id) > (s.organisation_id, s.domain_id)
                ORDER BY 1, 2 LIMIT 1) next)
        DELETE FROM outlines WHERE ctid = ANY(ARRAY(
            SELECT o.ctid FROM sites_with_outlines s
                JOIN outlines o USING (organisation_id, domain_id)
            WHERE NOT EXISTS (SELECT FROM jobs WHERE ended_at IS NULL
                                AND (organisation_id, domain_id) = (s.organisation_id, s.domain_id))
              AND NOT EXISTS (SELECT FROM sites JOIN domains d ON d.name = domain
                              WHERE (organisation_id, d.id) = (s.organisation_id, s.domain_id))
            LIMIT :limit))
    """)
    return connection.execute(statement, {"limit": limit}).rowcount
