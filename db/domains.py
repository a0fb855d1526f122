"""What a site has asked of Bee, kept where a flush of Redis cannot lose it."""

import sqlalchemy as sa


def id_of(connection: sa.Connection, name: str) -> int:
    connection.execute(
        sa.text("INSERT INTO domains (name) VALUES (:name) ON CONFLICT DO NOTHING"), {"name": name}
    )
    found = connection.execute(sa.text("SELECT id FROM domains WHERE name = :name"), {"name": name})
    return int(found.scalar_one())


def pause(connection: sa.Connection, name: str, seconds: float) -> None:
    connection.execute(
        sa.text("""
            INSERT INTO domains (name, paused_until)
            VALUES (:name, now() + make_interval(secs => :seconds))
            ON CONFLICT (name) DO UPDATE
            SET paused_until = greatest(domains.paused_until, excluded.paused_until)
        """),
        {"name": name, "seconds": seconds},
    )


def set_crawl_delay(connection: sa.Connection, name: str, seconds: float) -> None:
    connection.execute(
        sa.text("UPDATE domains SET crawl_delay = :seconds WHERE name = :name"),
        {"name": name, "seconds": seconds},
    )
