"""Results on their way to PostgreSQL. They outlive the worker that made them."""

import time
from collections import defaultdict
from collections.abc import Mapping

from bee.frontier import encoding
from bee.frontier.store import RedisStore
from bee.model.states import TaskStatus
from bee.model.work import Outcome, Result, Stream
from bee.policy.retry import after_crash

_BATCH = 1000


def is_backed_up(store: RedisStore) -> bool:
    return bool(store.redis.xlen("bee:outbox") >= _BATCH)


def oldest(store: RedisStore) -> dict[str, Outcome]:
    entries = store.redis.xrange("bee:outbox", count=_BATCH)
    return {entry_id: _outcome_of(fields) for entry_id, fields in entries}


def remove(store: RedisStore, written: Mapping[str, Outcome]) -> None:
    claims: dict[Stream, list[int]] = defaultdict(list)
    for outcome in written.values():
        claims[outcome.stream].append(outcome.claim)
    pipeline = store.redis.pipeline(transaction=False)
    for stream, tokens in claims.items():
        pipeline.srem(f"bee:held:{stream}", *tokens)
    pipeline.xdel("bee:outbox", *written).execute()


def _outcome_of(fields: dict[str, str]) -> Outcome:
    if "outcome" in fields:
        return encoding.decode_outcome(fields["outcome"])
    work = encoding.decode_work(fields.get("lost") or fields["returned"])
    if "lost" in fields:
        result = after_crash(work, time.time())
    else:
        result = Result(TaskStatus.PENDING, progress=work.progress, attempted=False)
    return Outcome(Stream.parse(fields["stream"]), work.number, work.claim, result)
