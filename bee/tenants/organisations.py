"""Organisations, their keys and their credits."""

from collections.abc import Mapping

import sqlalchemy as sa

from bee.errors import NotFound
from bee.tenants.organisation import Bounds, Organisation

OPERATOR = "default"
"""Owns the jobs of whoever runs Bee and names no organisation."""

_ORGANISATIONS = """
    SELECT id, name, bounds, credits, webhook_secret,
           ARRAY(SELECT prefix FROM api_keys WHERE organisation_id = o.id AND revoked_at IS NULL
                 ORDER BY id) AS keys
    FROM organisations o
"""


def named(connection: sa.Connection, name: str) -> Organisation:
    row = connection.execute(
        sa.text(f"{_ORGANISATIONS} WHERE name = :name"), {"name": name}
    ).first()
    if row is None:
        raise NotFound(f"There is no organisation called {name!r}: `bee org list` names them.")
    return Organisation(**row._asdict())


def everyone(connection: sa.Connection) -> list[Organisation]:
    rows = connection.execute(sa.text(f"{_ORGANISATIONS} ORDER BY name"))
    return [Organisation(**row._asdict()) for row in rows]


def insert_unless_taken(connection: sa.Connection, name: str) -> bool:
    statement = sa.text("INSERT INTO organisations (name) VALUES (:name) ON CONFLICT DO NOTHING")
    return bool(connection.execute(statement, {"name": name}).rowcount)


def set_bounds(connection: sa.Connection, organisation_id: int, bounds: Bounds) -> None:
    connection.execute(
        sa.text("UPDATE organisations SET bounds = :bounds WHERE id = :id"),
        {"id": organisation_id, "bounds": bounds.model_dump_json()},
    )


def set_credits(connection: sa.Connection, organisation_id: int, credits: int | None) -> None:
    connection.execute(
        sa.text("UPDATE organisations SET credits = :credits WHERE id = :id"),
        {"id": organisation_id, "credits": credits},
    )


def spend_credits(connection: sa.Connection, spent: Mapping[int, int]) -> None:
    """Call with the jobs locked. Organisations are locked in the order of their ids."""
    for organisation_id in sorted(spent):
        connection.execute(
            sa.text("""
                UPDATE organisations SET credits = greatest(credits - :spent, 0)
                WHERE id = :id AND credits IS NOT NULL
            """),
            {"id": organisation_id, "spent": spent[organisation_id]},
        )


def unpledged_credits(connection: sa.Connection, organisation_id: int) -> int | None:
    """Its credits, less one for each task that its running jobs have claimed."""
    query = sa.text("""
        SELECT credits - (SELECT count(*) FROM tasks
                          WHERE lease_until IS NOT NULL AND job_id || '' IN (
                              SELECT id FROM jobs WHERE organisation_id = :id
                                 AND ended_at IS NULL AND status <> 'paused'))
        FROM organisations WHERE id = :id
    """)
    unpledged: int | None = connection.scalar(query, {"id": organisation_id})
    return unpledged


def add_key(
    connection: sa.Connection,
    organisation_id: int,
    prefix: str,
    digest: str,
    site: str | None = None,
) -> None:
    connection.execute(
        sa.text("""
            INSERT INTO api_keys (organisation_id, prefix, digest, site)
            VALUES (:id, :prefix, :digest, :site)
        """),
        {"id": organisation_id, "prefix": prefix, "digest": digest, "site": site},
    )


def revoke_key(connection: sa.Connection, organisation_id: int, prefix: str) -> bool:
    statement = sa.text("""
        UPDATE api_keys SET revoked_at = now()
        WHERE organisation_id = :id AND prefix = :prefix AND revoked_at IS NULL
    """)
    return bool(connection.execute(statement, {"id": organisation_id, "prefix": prefix}).rowcount)


def owner_of_key(connection: sa.Connection, digest: str) -> tuple[str, str | None] | None:
    """Its organisation, and the site if it may only refresh that."""
    query = sa.text("""
        SELECT name, site FROM api_keys JOIN organisations o ON o.id = organisation_id
        WHERE digest = :digest AND revoked_at IS NULL
    """)
    row = connection.execute(query, {"digest": digest}).first()
    return (row.name, row.site) if row else None
