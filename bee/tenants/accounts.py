"""Making organisations and keys."""

import hashlib
import re
import secrets
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from bee.errors import InvalidInput, NotFound
from bee.tenants import organisations
from bee.tenants.organisation import Bounds
from bee.validation import first_problem

_PREFIX_LENGTH = 12


def digest_of(key: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def create(connection: sa.Connection, name: str) -> None:
    if not re.fullmatch(r"\w[\w .@-]{0,99}", name):
        raise InvalidInput("An organisation's name is up to 100 letters, digits, spaces and .@-_")
    if not organisations.insert_unless_taken(connection, name):
        raise InvalidInput(f"{name} exists already: `bee org add-key` gives it another key.")


def change_bounds(connection: sa.Connection, name: str, changes: dict[str, Any]) -> None:
    organisation = organisations.named(connection, name)
    try:
        bounds = Bounds(**organisation.bounds.model_dump() | changes)
    except ValidationError as error:
        key, problem = first_problem(error, Bounds)
        raise InvalidInput(f"Option {key}: {problem}.", key) from None
    organisations.set_bounds(connection, organisation.id, bounds)


def add_key(connection: sa.Connection, name: str, site: str | None = None) -> str:
    """Return the key, which is not stored and cannot be shown again."""
    key = f"bee_{secrets.token_hex(4)}{secrets.token_urlsafe(32)}"
    owner = organisations.named(connection, name)
    query = sa.text("SELECT true FROM sites WHERE organisation_id = :owner AND name = :site")
    if site is not None and not connection.scalar(query, {"owner": owner.id, "site": site}):
        raise NotFound(f"{name} has no site {site!r}: add it to bee.toml, and run `bee apply`.")
    organisations.add_key(connection, owner.id, key[:_PREFIX_LENGTH], digest_of(key), site)
    return key


def revoke_key(connection: sa.Connection, name: str, key_or_start: str) -> None:
    owner = organisations.named(connection, name)
    if not organisations.revoke_key(connection, owner.id, key_or_start[:_PREFIX_LENGTH]):
        raise NotFound(f"{name} has no such key: `bee org show {name}` lists how its keys start.")
