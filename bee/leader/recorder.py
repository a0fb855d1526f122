"""Writing what has gathered in Redis to PostgreSQL: results, and priority updates."""

import time
import traceback
from dataclasses import replace

import structlog

from bee.db.database import Database
from bee.errors import Unavailable
from bee.jobs import admission, counters, outbox, quarantine
from bee.jobs.frontier import Frontier
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Outcome, Result
from bee.leader.recording import Recorded, record
from bee.scheduler import metrics, priority_updates
from bee.scheduler.store import RedisStore

_PRIORITIES_AT_ONCE = 5000
_log = structlog.get_logger(__name__)


def write_all(store: RedisStore, database: Database) -> None:
    while outbox.is_backed_up(store):
        write_batch(store, database)
    write_batch(store, database)


def write_batch(store: RedisStore, database: Database) -> set[str]:
    """Write the oldest results. Return the jobs that the leader should read again."""
    batch = outbox.oldest(store)
    job_ids = {outcome.job_queue.job_id for outcome in batch.values()}

    def write(database: Database, of: set[str]) -> Recorded:
        return _record(database, [o for o in batch.values() if o.job_queue.job_id in of])

    changed: set[str] = set()
    written: dict[str, Outcome] = {}
    for of, recorded in quarantine.for_jobs(store, database, job_ids, write):
        changed |= _pass_on(store, recorded)
        written |= {key: one for key, one in batch.items() if one.job_queue.job_id in of}
    if written:
        outbox.remove(store, written)
    if unwritten := {key: one for key, one in batch.items() if key not in written}:
        outbox.move_to_quarantine(store, unwritten)
    return changed


def write_quarantined(frontier: Frontier, database: Database) -> None:
    """Try again the jobs that are quarantined, and let go on each whose rows can be written."""
    store, job_ids = frontier.store, outbox.quarantined_jobs(frontier.store)
    for job_id in job_ids:
        waiting = database.with_lock_wait(max(5 / len(job_ids), quarantine.SHORTEST_LOCK_WAIT))
        is_writable = False
        with quarantine.on_failure(store, database, job_id):
            waiting.run(counters.wait_for_locks, [job_id])
            while batch := outbox.oldest(store, job_id):
                _pass_on(store, _record(waiting, list(batch.values())))
                outbox.remove(store, batch, job_id)
            is_writable = True
        if is_writable and outbox.take_back(store, job_id):
            frontier.mark_changed(job_id)


def _pass_on(store: RedisStore, recorded: Recorded) -> set[str]:
    priority_updates.add(store, recorded.updates)
    metrics.count_pages(store, ((one.queue, one.finished) for one in recorded.counters))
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
            failure = Result(
                TaskStatus.FAILED,
                "Bee could not store the result",
                failed_at=time.time(),
                trace=ascii(traceback.format_exc()),
            )
            plain = database.run(record, [replace(outcomes[0], result=failure, discoveries=None)])
            _log.exception("result refused", job=outcomes[0].job_queue.job_id)
            return plain
    middle = len(outcomes) // 2
    first, second = _record(database, outcomes[:middle]), _record(database, outcomes[middle:])
    return Recorded(
        first.changed_jobs | second.changed_jobs,
        first.updates + second.updates,
        first.counters + second.counters,
    )
