"""What a site has asked of Bee, kept where a flush of Redis cannot lose it."""

import sqlalchemy as sa


def id_of(connection: sa.Connection, name: str) -> int:
    connection.execute(
        sa.text("INSERT INTO domains (name) VALUES (:name) ON CONFLICT DO NOTHING"), {"name": name}
    )
    found = connection.execute(sa.text("SELECT id FROM domains WHERE name = :name"), {"name": name})
    return int(found.scalar_one())


def pause(connection: sa.Connection, name: str, job_id: str, seconds: float) -> None:
    """For the organisation whose job was refused."""
    connection.execute(
        sa.text("""
            INSERT INTO pauses (domain_id, organisation_id, until)
            SELECT :domain, organisation_id, now() + make_interval(secs => :seconds)
            FROM jobs WHERE id = :job
            ON CONFLICT (domain_id, organisation_id) DO UPDATE
            SET until = greatest(pauses.until, excluded.until)
        """),
        {"domain": id_of(connection, name), "job": job_id, "seconds": seconds},
    )


def learn_crawl_delay(connection: sa.Connection, job_id: str, seconds: float) -> float:
    """Return the delay now in force: the longest that any unended job has read.

    A job that lacks the password, say, reads none, and must not lift another's.
    """
    values = {"job": job_id, "seconds": seconds}
    # With and without www., a site has two files and one set of lanes.
    learn = sa.text("UPDATE jobs SET crawl_delay = greatest(crawl_delay, :seconds) WHERE id = :job")
    connection.execute(learn, values)
    its_domain = "(SELECT domain_id FROM jobs WHERE id = :job)"
    connection.execute(
        sa.text(f"SELECT FROM domains WHERE id = {its_domain} FOR NO KEY UPDATE"), values
    )
    longest = sa.text(f"""
        UPDATE domains d SET crawl_delay = (SELECT max(crawl_delay) FROM jobs
                                            WHERE domain_id = d.id AND ended_at IS NULL)
        WHERE id = {its_domain} RETURNING crawl_delay
    """)
    return float(connection.execute(longest, values).scalar_one())
