"""Writing what has gathered in Redis to PostgreSQL: results, and priority updates."""

import time
import traceback
from dataclasses import replace

import structlog

from bee.db import admission
from bee.db.database import Database
from bee.db.outcomes import Recorded, record
from bee.errors import Unavailable
from bee.frontier import metrics, outbox, priority_updates
from bee.frontier.store import RedisStore
from bee.model.states import TaskStatus
from bee.model.work import Outcome, Result

_PRIORITIES_AT_ONCE = 5000
_log = structlog.get_logger(__name__)


def write_all(store: RedisStore, database: Database) -> None:
    while outbox.is_backed_up(store):
        write_batch(store, database)
    write_batch(store, database)


def write_batch(store: RedisStore, database: Database) -> set[str]:
    """Write the oldest results. Return the jobs that the leader should read again."""
    batch = outbox.oldest(store)
    if not batch:
        return set()
    recorded = _record(database, list(batch.values()))
    priority_updates.add(store, recorded.updates)
    metrics.count_pages(store, ((one.queue, one.finished) for one in recorded.counters))
    outbox.remove(store, batch)
    return recorded.changed_jobs


def write_priorities(store: RedisStore, database: Database) -> int:
    """Write the highest updates in one statement, and only then forget them."""
    if updates := priority_updates.highest(store, _PRIORITIES_AT_ONCE):
        database.run(admission.raise_priorities, updates)
        priority_updates.forget(store, updates)
    return len(updates)


def _record(database: Database, outcomes: list[Outcome]) -> Recorded:
    """One result that the database refuses must not hold up the rest, so halve the batch."""
    try:
        return database.run(record, outcomes)
    except Unavailable:
        raise
    except Exception:
        if len(outcomes) == 1:
            _log.exception("result refused", job=outcomes[0].stream.job_id)
            failure = Result(
                TaskStatus.FAILED,
                "Bee could not store the result",
                failed_at=time.time(),
                trace=ascii(traceback.format_exc()),
            )
            return database.run(record, [replace(outcomes[0], result=failure, discoveries=None)])
    middle = len(outcomes) // 2
    first, second = _record(database, outcomes[:middle]), _record(database, outcomes[middle:])
    return Recorded(
        first.changed_jobs | second.changed_jobs,
        first.updates + second.updates,
        first.counters + second.counters,
    )
