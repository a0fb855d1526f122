"""What a site has asked of Bee, kept where a flush of Redis cannot lose it."""

from collections.abc import Iterable

import sqlalchemy as sa


def add_missing(connection: sa.Connection, names: Iterable[str]) -> None:
    """Add domains in a fixed order, as transactions wait for each other's new names."""
    statement = sa.text("""
        INSERT INTO domains (name) SELECT unnest(CAST(:names AS text[])) ON CONFLICT DO NOTHING
    """)
    connection.execute(statement, {"names": sorted(names)})


def pause(connection: sa.Connection, name: str, job_id: str, seconds: float) -> None:
    """Pause the domain for the organisation whose job was refused."""
    add_missing(connection, [name])
    connection.execute(
        sa.text("""
            INSERT INTO pauses (domain_id, organisation_id, until)
            SELECT (SELECT id FROM domains WHERE name = :name), organisation_id,
                   now() + make_interval(secs => :seconds)
            FROM jobs WHERE id = :job
            ON CONFLICT (domain_id, organisation_id) DO UPDATE
            SET until = greatest(pauses.until, excluded.until)
        """),
        {"name": name, "job": job_id, "seconds": seconds},
    )


def learn_crawl_delay(
    connection: sa.Connection, name: str, job_id: str, seconds: float, *, is_anew: bool = False
) -> float:
    """Return the delay now in force: the longest that any unended job has read.

    A job that lacks the password, say, reads none, and must not lift another's.
    `is_anew`: a rescan begins with this file, and what the job read before no longer holds.
    """
    values = {"job": job_id, "name": name, "seconds": seconds}
    if seconds or is_anew:
        # With and without www., a site has two files and one set of lanes.
        delay = "nullif(:seconds, 0)" if is_anew else "greatest(crawl_delay, :seconds)"
        connection.execute(
            sa.text(f"UPDATE jobs SET crawl_delay = {delay} WHERE id = :job"), values
        )
    # This takes the row's lock, so that the next statement sees what other jobs have read.
    at_least = sa.text("""
        UPDATE domains SET crawl_delay = greatest(crawl_delay, :seconds) WHERE name = :name
        RETURNING crawl_delay
    """)
    if not connection.scalar(at_least, values):
        return 0
    longest = sa.text("""
        UPDATE domains d SET crawl_delay = (SELECT coalesce(max(crawl_delay), 0) FROM jobs
                                            WHERE domain_id = d.id AND ended_at IS NULL)
        WHERE name = :name RETURNING crawl_delay
    """)
    return float(connection.execute(longest, values).scalar_one())
