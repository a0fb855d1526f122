"""Expired claims: renewed if the frontier still holds them, and otherwise freed."""

from typing import NamedTuple

import sqlalchemy as sa

from bee.db import claims, counters, jobs
from bee.db.database import Database
from bee.frontier.streams import Frontier
from bee.model.work import Claim

BATCH = 100
_MOST_BATCHES = 200


class Recovered(NamedTuple):
    renewed: int
    freed: int
    jobs_ended: int


def claim_lease(lease_seconds: float) -> float:
    """Longer than a worker's: the frontier frees a dead worker's tasks, and this is the net."""
    return 3 * lease_seconds


def recover(frontier: Frontier, database: Database, lease: float) -> Recovered:
    """One bounded pass. Each batch is committed alone, and skips rows that others have locked."""
    renewed = freed = 0
    for of_sources in (True, False):
        for _ in range(_MOST_BATCHES):
            held, lost = database.run(_recover_batch, frontier, of_sources, lease)
            renewed, freed = renewed + len(held), freed + len(lost)
            if lost:
                frontier.mark_changed(*{claim.stream.job_id for claim in lost})
            if len(held) + len(lost) < BATCH:
                break
    ended = database.run(_end_overdue)
    if ended:
        frontier.mark_changed(*ended)
    return Recovered(renewed, freed, len(ended))


def _recover_batch(
    connection: sa.Connection, frontier: Frontier, of_sources: bool, lease: float
) -> tuple[list[Claim], list[Claim]]:
    expired = claims.lock_expired(connection, of_sources, BATCH)
    answers = list(zip(expired, frontier.holds_claims(expired), strict=True))
    held = [claim for claim, is_held in answers if is_held]
    lost = [claim for claim, is_held in answers if not is_held]
    claims.renew(connection, held, lease)
    claims.release(connection, lost)
    return held, lost


def _end_overdue(connection: sa.Connection) -> list[str]:
    overdue = jobs.overdue_for_ending(connection, BATCH)
    if overdue:
        with counters.locked(connection, overdue):
            pass  # Leaving the lock ends each job that has nothing open.
    return overdue
