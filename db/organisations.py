"""Organisations."""

import sqlalchemy as sa

from bee.errors import NotFound

OPERATOR = "default"
"""Owns the jobs of whoever runs Bee and names no organisation."""


def id_of(connection: sa.Connection, name: str) -> int:
    found = connection.scalar(
        sa.text("SELECT id FROM organisations WHERE name = :name"), {"name": name}
    )
    if found is None:
        raise NotFound(f"There is no organisation called {name!r}.")
    return int(found)
