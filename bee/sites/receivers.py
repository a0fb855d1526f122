"""The receivers of webhooks and alerts whose deliveries fail. Their URLs are secrets."""

from datetime import datetime
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import urlsplit

import sqlalchemy as sa

from bee.tenants.organisations import OPERATOR

_OF_ONE = "(organisation_id, digest) = (:organisation, :digest)"


class Trouble(NamedTuple):
    site_id: int | None
    owner: str
    """The site's name, or the job whose webhook it is."""
    receiver: str
    problem: str
    since: datetime


def digest_of(url: str) -> str:
    return sha256(url.encode()).hexdigest()


def is_gone(connection: sa.Connection, organisation_id: int, url: str) -> bool:
    """Whether it has answered 410. One message a day still goes, in case it is back."""
    query = sa.text(f"""
        SELECT FROM receivers WHERE {_OF_ONE} AND is_gone AND failed_at > now() - interval '1 day'
    """)
    values = {"organisation": organisation_id, "digest": digest_of(url)}
    return connection.execute(query, values).rowcount > 0


def note(
    connection: sa.Connection, organisation_id: int, url: str, problem: str | None, is_gone: bool
) -> None:
    statement = """
        INSERT INTO receivers VALUES (:organisation, :digest, :problem, :is_gone)
        ON CONFLICT (organisation_id, digest)
        DO UPDATE SET problem = :problem, is_gone = :is_gone, failed_at = now()
    """
    values = {"organisation": organisation_id, "digest": digest_of(url)}
    connection.execute(
        sa.text(statement if problem else f"DELETE FROM receivers WHERE {_OF_ONE}"),
        values | {"problem": problem, "is_gone": is_gone},
    )


def failing(connection: sa.Connection) -> list[Trouble]:
    """Those of named sites, and the webhooks of the operator's jobs that are being retried."""
    query = sa.text(f"""
        SELECT site_id, owner, url, place, problem, failing_since FROM (
            SELECT id AS site_id, name AS owner, organisation_id, url, place - 1 AS place
            FROM sites, jsonb_array_elements_text(jsonb_build_array(webhook) || notify)
                        WITH ORDINALITY listed (url, place)
            UNION ALL
            SELECT NULL, 'job ' || j.id, organisation_id, url, 0
            FROM webhooks JOIN jobs j ON j.id = job_id
            WHERE due_at IS NOT NULL AND site IS NULL
              AND organisation_id = (SELECT id FROM organisations WHERE name = '{OPERATOR}')
        ) used JOIN receivers r ON r.organisation_id = used.organisation_id
                               AND digest = encode(sha256(convert_to(url, 'UTF8')), 'hex')
        ORDER BY failing_since, owner
    """)
    return [
        Trouble(site_id, owner, _named(url, place), problem, since)
        for site_id, owner, url, place, problem, since in connection.execute(query)
    ]


def forget_old(connection: sa.Connection) -> None:
    connection.execute(sa.text("DELETE FROM receivers WHERE failed_at < now() - interval '1 year'"))


def _named(url: str, place: int) -> str:
    """In many of Apprise's URLs the host is a token."""
    if place:
        return f"URL {place} of notify ({url.partition(':')[0]}://…)"
    return f"the webhook at {urlsplit(url).hostname}"
