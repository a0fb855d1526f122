"""Holding an organisation to its bound on jobs that have not ended."""

import sqlalchemy as sa

from bee.errors import NotAllowed
from bee.tenants.organisation import Organisation


def require_room(organisation: Organisation, open_jobs: int) -> None:
    """`open_jobs` includes those that are asked for."""
    most = organisation.bounds.max_open_jobs
    if most is not None and open_jobs > most:
        raise NotAllowed(
            f"{organisation.name} may have at most {most:,} open job{'s' * (most != 1)}: "
            "wait for one to end, or cancel one."
        )


def count(connection: sa.Connection, owner: Organisation) -> int:
    query = sa.text("SELECT count(*) FROM jobs WHERE organisation_id = :id AND ended_at IS NULL")
    return int(connection.execute(query, {"id": owner.id}).scalar_one())


def require_within_bound(connection: sa.Connection, owner: Organisation) -> None:
    """Call after opening jobs, just before the commit: rivals count in turn, and wait little.

    The organisation's row is not the lock, as the leader needs that to spend credits.
    """
    if owner.bounds.max_open_jobs is not None:
        lock = sa.text("SELECT pg_advisory_xact_lock(hashtext('bee.open_jobs'), CAST(:id AS int))")
        connection.execute(lock, {"id": owner.id})
        require_room(owner, count(connection, owner))
