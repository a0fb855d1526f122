"""Recovering expired claims, and rebuilding a frontier that Redis has lost."""

import sqlalchemy as sa
import structlog

from bee.db.database import Database
from bee.jobs import claims, endings, job_views
from bee.jobs.frontier import Frontier
from bee.leader import recorder, workers
from bee.leader.active_jobs import ActiveJob
from bee.scheduler import registry
from bee.scheduler.queues import Claim

BATCH = 100
_MOST_BATCHES = 200
_log = structlog.get_logger(__name__)


def claim_lease(lease_seconds: float) -> float:
    """Longer than a worker's: the frontier frees a dead worker's tasks, and this is the net."""
    return 3 * lease_seconds


def recover(frontier: Frontier, database: Database, lease: float) -> tuple[int, int, int]:
    """Renew the expired claims that the frontier holds, free the rest, and end overdue jobs.

    Returns how many of each. A batch is committed alone, and skips rows that others have locked.
    """
    renewed = freed = 0
    for of_sources in (True, False):
        for _ in range(_MOST_BATCHES):
            held, lost = database.run(_recover_batch, frontier, of_sources, lease)
            renewed, freed = renewed + len(held), freed + len(lost)
            if lost:
                frontier.mark_changed(*{claim.job_queue.job_id for claim in lost})
            if len(held) + len(lost) < BATCH:
                break
    ended = database.run(endings.end_overdue, BATCH)
    if ended:
        frontier.mark_changed(*ended)
    return renewed, freed, len(ended)


def _recover_batch(
    connection: sa.Connection, frontier: Frontier, of_sources: bool, lease: float
) -> tuple[list[Claim], list[Claim]]:
    expired = claims.lock_expired(connection, of_sources, BATCH)
    answers = list(zip(expired, frontier.has_claims(expired), strict=True))
    held = [claim for claim, is_held in answers if is_held]
    lost = [claim for claim, is_held in answers if not is_held]
    claims.renew(connection, held, lease)
    claims.release(connection, lost)
    return held, lost


def rebuild_once_accounted_for(
    frontier: Frontier, database: Database, epoch: str, closed_for: float, lease: float
) -> bool:
    """Build the epoch that `begin_rebuild` named. Return whether this call put it in force.

    A worker's heartbeat puts back the lanes that it has in flight. One that stays silent for a
    whole lease is taken for dead.

    A leader may freeze here and thaw after its successor has finished. So its changes to Redis
    hold only while that epoch is being built, and it frees no claim that was made since.
    """
    reported = {worker.id for worker in registry.live_workers(frontier.store)}
    if closed_for < lease and not database.run(workers.registered) <= reported:
        return False
    recorder.write_all(frontier.store, database)
    newest = database.run(claims.newest_token)
    if frontier.begin_rebuild() != epoch:
        return False
    frontier.forget(frontier.job_queues(), epoch)
    database.run(claims.release_all, up_to=newest)
    unended = database.run(job_views.unended, ActiveJob)
    frontier.sync(unended, rebuild=epoch)
    if is_ours := frontier.start_epoch(epoch):
        _log.info("frontier built", jobs=len(unended))
    return is_ours
