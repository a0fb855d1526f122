"""The robots.txt of a job's further hosts. Each is a source, which keeps what it read."""

from typing import NamedTuple

import sqlalchemy as sa

from bee.jobs import counters
from bee.urls import url_key


class RobotsReading(NamedTuple):
    is_over: bool
    is_read: bool
    problem: str | None


def reading_of(connection: sa.Connection, job_id: str, origin: str) -> RobotsReading | None:
    query = sa.text("""
        SELECT status NOT IN ('pending', 'waiting'), robots IS NOT NULL, reason FROM sources
        WHERE job_id = :job AND key = :key
    """)
    row = connection.execute(query, {"job": job_id, "key": url_key(origin)}).first()
    return RobotsReading(*row) if row else None


def text_of(connection: sa.Connection, job_id: str, origin: str | None) -> str:
    """A host's robots.txt. With no origin, that of the job's first host."""
    query = "SELECT robots FROM jobs WHERE id = :job"
    if origin:
        query = "SELECT robots FROM sources WHERE job_id = :job AND key = :key"
    return connection.scalar(sa.text(query), {"job": job_id, "key": url_key(origin or "")}) or ""


def add_unless_ended(connection: sa.Connection, job_id: str, origin: str) -> None:
    """Its number is negative, so that it is claimed before the sitemaps that wait for it.

    Its key is the origin's, as the file's own URL may have been named as a page or a sitemap.
    """
    insert = sa.text("""
        INSERT INTO sources (job_id, number, key, url, kind, depth)
        VALUES (:job, :number, :key, :url, 'robots', 0) ON CONFLICT (job_id, key) DO NOTHING
    """)
    values = {"job": job_id, "key": url_key(origin), "url": f"{origin}/robots.txt"}
    with counters.locked(connection, [job_id]) as locked:
        if (counts := locked.get(job_id)) and not counts.ended:
            counts.last_number += 1
            added = connection.execute(insert, values | {"number": -counts.last_number})
            counts.open_sources += added.rowcount


def store(connection: sa.Connection, job_id: str, number: int, text: str) -> None:
    connection.execute(
        sa.text("UPDATE sources SET robots = :text WHERE job_id = :job AND number = :number"),
        {"job": job_id, "number": number, "text": text},
    )
