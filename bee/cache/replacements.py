"""Which URLs a job has purged or refreshed, so that its tasks do that once between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from bee.limits import MAX_VARIANTS
from bee.urls import url_key

_MOST_CHECKSUMS = 50
_THESE = "job_id = :job AND node = :node AND key = ANY(:keys)"


class JobNode(NamedTuple):
    job: str
    node: str
    """Empty for a job with no nodes, and for a purge that reaches them all."""


class Record(NamedTuple):
    seconds_since: float | None
    """Seconds since the purge or refresh. None while another task is still making it."""
    fresh: list[int]


def read(connection: sa.Connection, place: JobNode, url: str) -> Record | None:
    """None if the URL is free to claim."""
    query = f"""
        SELECT extract(epoch FROM now() - done_at)::float AS seconds, fresh FROM replacements
        WHERE {_THESE} AND (done_at IS NOT NULL OR lease_until > now())
    """
    row = _run(connection, query, place, [url]).first()
    return Record(row.seconds, row.fresh) if row else None


def newer_copies(connection: sa.Connection, url: str, seconds: float) -> set[int]:
    """Checksums of what the origin gave any job that has replaced the URL in so many seconds."""
    query = sa.text("""
        SELECT unnest(fresh) FROM replacements
        WHERE key = :key AND done_at > now() - make_interval(secs => :seconds)
    """)
    return set(connection.scalars(query, {"key": url_key(url), "seconds": seconds}))


def claim_if_free(
    connection: sa.Connection, place: JobNode, url: str, others: Sequence[str], lease: float
) -> list[str]:
    """Claim the URL, and with it those of the others that are free. Return what was claimed."""
    # One claim of a job at a time: two batches could otherwise deadlock.
    _run(connection, "SELECT pg_advisory_xact_lock(hashtext('bee:' || :job))", place, [])
    if read(connection, place, url):
        return []
    statement = """
        INSERT INTO replacements (job_id, node, key, lease_until)
        SELECT :job, :node, key, now() + make_interval(secs => :lease)
        FROM unnest(CAST(:keys AS bigint[])) key
        ON CONFLICT (job_id, node, key) DO UPDATE SET lease_until = excluded.lease_until
        WHERE replacements.done_at IS NULL AND replacements.lease_until <= now()
        RETURNING key
    """
    urls = list(dict.fromkeys([url, *others]))
    won = set(_run(connection, statement, place, urls, lease=lease).scalars())
    return [one for one in urls if url_key(one) in won]


def finish(
    connection: sa.Connection, place: JobNode, urls: Sequence[str], fresh: Sequence[int] = ()
) -> None:
    """`fresh` is the checksums of answers that came straight from the origin."""
    statement = f"""
        UPDATE replacements SET done_at = coalesce(done_at, now()),
                                fresh = (CAST(:fresh AS bigint[]) || fresh)[1 : {_MOST_CHECKSUMS}]
        WHERE {_THESE}
    """
    _run(connection, statement, place, urls, fresh=list(fresh))


def mark_ready(
    connection: sa.Connection, place: JobNode, url: str, number: int, variant: int
) -> bool:
    """Note that a task needs no further refresh. Return whether that holds for all of its page."""
    statement = f"""
        UPDATE replacements SET ready = array_remove(ready, :variant) || :variant WHERE {_THESE}
        RETURNING ready @> ARRAY(
            SELECT variant::int FROM tasks, jobs j
            WHERE job_id = :job AND j.id = :job AND number = :number
              AND (tasks.status = 'pending' OR due_at < now() + interval '3 seconds')
              AND :node IN ('', spec -> 'variants' -> (variant % :further) ->> 1))
    """
    values = {"number": number, "variant": variant, "further": MAX_VARIANTS}
    return _run(connection, statement, place, [url], **values).scalar() is not False


def release(connection: sa.Connection, place: JobNode, urls: Sequence[str]) -> None:
    _run(connection, f"DELETE FROM replacements WHERE {_THESE} AND done_at IS NULL", place, urls)


def forget(connection: sa.Connection, place: JobNode, url: str) -> None:
    statement = f"DELETE FROM replacements WHERE {_THESE} AND done_at IS NOT NULL"
    _run(connection, statement, place, [url])


def mark_changed(connection: sa.Connection, job_id: str, number: int) -> None:
    """Have a kept job replace this page at its next fetch."""
    statement = "UPDATE pages SET changed_at = now() WHERE job_id = :job AND number = :number"
    connection.execute(sa.text(statement), {"job": job_id, "number": number})


def next_in_line(connection: sa.Connection, place: JobNode, limit: int) -> list[str]:
    """The URLs that the frontier will give out next, that have not failed, and are unclaimed."""
    query = """
        SELECT url FROM (SELECT number, max(failures) AS failures, max(priority) AS priority
                         FROM tasks WHERE job_id || '' = :job AND lease_until IS NOT NULL
                         GROUP BY number) t,
            LATERAL (SELECT url, key FROM pages WHERE job_id = :job AND number = t.number LIMIT 1) p
        WHERE failures = 0 AND NOT EXISTS (SELECT FROM replacements r
                                           WHERE (r.job_id, r.node, r.key) = (:job, :node, p.key))
        ORDER BY priority DESC, number LIMIT :limit
    """
    return list(_run(connection, query, place, [], limit=limit).scalars())


def _run(
    connection: sa.Connection, statement: str, place: JobNode, urls: Sequence[str], **values: object
) -> sa.CursorResult[Any]:
    keys = [url_key(url) for url in urls]
    return connection.execute(sa.text(statement), {**place._asdict(), "keys": keys, **values})
