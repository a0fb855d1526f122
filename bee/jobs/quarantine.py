"""Keeping one job's trouble with PostgreSQL from the others: a lock, or a row that is refused."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

import redis
import sqlalchemy as sa
import structlog

from bee.db import health
from bee.db.database import Database
from bee.errors import Locked, Unavailable
from bee.jobs import outbox
from bee.scheduler.store import RedisStore

_T = TypeVar("_T")
_LOCK_WAIT = 1.0
"""Bee's own transactions hold a job's lock for less."""
SHORTEST_LOCK_WAIT = 0.05
_log = structlog.get_logger(__name__)


def transact(
    store: RedisStore,
    database: Database,
    job_ids: Collection[str],
    step: Callable[[sa.Connection, set[str]], _T],
) -> list[tuple[set[str], _T]]:
    """`for_jobs`, for a step that is one transaction."""
    return for_jobs(store, database, job_ids, lambda waiting, ids: waiting.run(step, ids))


def for_jobs(
    store: RedisStore,
    database: Database,
    job_ids: Collection[str],
    step: Callable[[Database, set[str]], _T],
) -> list[tuple[set[str], _T]]:
    """Run `step` for all the jobs together, or if that fails for each alone.

    Jobs that are quarantined are left out, and one for which it fails is quarantined. Returns the
    jobs of each run that succeeded, with its result.
    """
    wanted = set(job_ids) - outbox.quarantined_jobs(store).keys() if job_ids else set()
    if not wanted:
        return []
    try:
        return [(wanted, step(database.with_lock_wait(_LOCK_WAIT), wanted))]
    except Exception as error:
        if _is_an_outage(error):
            raise
    done = []
    for job_id in sorted(wanted):
        with on_failure(store, database, job_id):
            done.append(({job_id}, step(database.with_lock_wait(SHORTEST_LOCK_WAIT), {job_id})))
    return done


@contextmanager
def on_failure(store: RedisStore, database: Database, job_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _is_an_outage(error):
            raise
        add(store, database, job_id, error)


def add(store: RedisStore, database: Database, job_id: str, error: Exception) -> None:
    if isinstance(error, Locked):
        cause = f"its rows are locked by {database.run(health.lock_holder, job_id)}"
    else:
        first_line = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        cause = f"PostgreSQL refuses a change to its rows ({first_line[:200]})"
    if outbox.quarantine(store, job_id, cause):
        _log.warning("job quarantined", job=job_id, cause=cause)


def _is_an_outage(error: Exception) -> bool:
    return isinstance(error, Unavailable | redis.RedisError) and not isinstance(error, Locked)
