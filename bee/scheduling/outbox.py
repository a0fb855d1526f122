"""Results on their way from Redis to PostgreSQL. They outlive the worker that made them."""

import time
import traceback
from dataclasses import replace

import structlog

from bee.db import outcomes as ledger
from bee.db.database import Database
from bee.errors import Unavailable
from bee.model.states import TaskStatus
from bee.model.work import Outcome, Result, Stream
from bee.policy.retry import after_crash
from bee.scheduling import meter, raises, wire
from bee.scheduling.store import Store

_BATCH = 1000
_log = structlog.get_logger(__name__)


def is_backed_up(store: Store) -> bool:
    return bool(store.redis.xlen("bee:outbox") >= _BATCH)


def write_all(store: Store, database: Database) -> None:
    while is_backed_up(store):
        write_batch(store, database)
    write_batch(store, database)


def write_batch(store: Store, database: Database) -> set[str]:
    """Write the oldest results. Return the jobs that the leader should read again."""
    entries = store.redis.xrange("bee:outbox", count=_BATCH)
    if not entries:
        return set()
    outcomes = [_outcome_of(fields) for _, fields in entries]
    recorded = _record(database, outcomes)
    claims: dict[Stream, list[int]] = {}
    for outcome in outcomes:
        claims.setdefault(outcome.stream, []).append(outcome.claim)
    pipeline = store.redis.pipeline(transaction=False)
    raises.buffer(pipeline, recorded.raises)
    meter.count_pages(pipeline, recorded.tallies)
    for stream, tokens in claims.items():
        pipeline.srem(f"bee:held:{stream}", *tokens)
    pipeline.xdel("bee:outbox", *(entry_id for entry_id, _ in entries))
    pipeline.execute()
    return recorded.changed_jobs


def _record(database: Database, outcomes: list[Outcome]) -> ledger.Recorded:
    """One result that the database refuses must not hold up the rest, so halve the batch."""
    try:
        return database.run(ledger.record, outcomes)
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
            return database.run(ledger.record, [replace(outcomes[0], result=failure, finds=None)])
    middle = len(outcomes) // 2
    first, second = _record(database, outcomes[:middle]), _record(database, outcomes[middle:])
    return ledger.Recorded(
        first.changed_jobs | second.changed_jobs,
        first.raises + second.raises,
        first.tallies + second.tallies,
    )


def _outcome_of(fields: dict[str, str]) -> Outcome:
    if "outcome" in fields:
        return wire.decode_outcome(fields["outcome"])
    work = wire.decode_work(fields.get("lost") or fields["returned"])
    if "lost" in fields:
        result = after_crash(work, time.time())
    else:
        result = Result(TaskStatus.PENDING, progress=work.progress, attempted=False)
    return Outcome(Stream.parse(fields["stream"]), work.number, work.claim, result)
