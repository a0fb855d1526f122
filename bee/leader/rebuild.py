"""Building the frontier again from PostgreSQL, after Redis has lost it."""

import secrets

import structlog

from bee.db import claims, job_views, workers
from bee.db.database import Database
from bee.frontier import registry
from bee.frontier.streams import Frontier
from bee.leader import recorder

_log = structlog.get_logger(__name__)


def rebuild_once_accounted_for(
    frontier: Frontier, database: Database, closed_for: float, lease: float
) -> str | None:
    """Start and return a new epoch, or None while a worker has yet to report.

    A worker's heartbeat puts back the lanes that it has in flight. One that stays silent for a
    whole lease is taken for dead.
    """
    reported = {worker.id for worker in registry.live_workers(frontier.store)}
    if closed_for < lease and not database.run(workers.registered) <= reported:
        return None
    recorder.write_all(frontier.store, database)
    frontier.forget(frontier.streams())
    database.run(claims.release_all)
    unended = database.run(job_views.unended)
    frontier.sync(unended, rest_first=True)
    epoch = secrets.token_hex(4)
    frontier.start_epoch(epoch)
    _log.info("frontier built", jobs=len(unended))
    return epoch
