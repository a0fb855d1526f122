"""Results on their way to PostgreSQL. They outlive the worker that made them."""

import time
from collections import defaultdict
from collections.abc import Mapping

from bee.jobs import encoding
from bee.jobs.retry import after_crash
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Outcome, Result
from bee.scheduler.queues import JobQueue
from bee.scheduler.store import RedisStore

_BATCH = 1000


def is_backed_up(store: RedisStore) -> bool:
    return bool(store.redis.xlen("bee:outbox") >= _BATCH)


def oldest(store: RedisStore, of_job: str | None = None) -> dict[str, Outcome]:
    """The oldest results, by id. `of_job` reads those of a job that is quarantined."""
    entries = store.redis.xrange(_key(of_job), count=_BATCH)
    return {entry_id: _outcome_of(fields) for entry_id, fields in entries}


def remove(store: RedisStore, written: Mapping[str, Outcome], of_job: str | None = None) -> None:
    claims: dict[JobQueue, list[int]] = defaultdict(list)
    for outcome in written.values():
        claims[outcome.job_queue].append(outcome.claim)
    pipeline = store.redis.pipeline(transaction=False)
    for job_queue, tokens in claims.items():
        pipeline.srem(f"bee:claimed:{job_queue}", *tokens)
    pipeline.xdel(_key(of_job), *written).execute()


def quarantine(store: RedisStore, job_id: str, cause: str) -> bool:
    """Stop the job's requests. Return whether that is news."""
    return bool(store.redis.hset("bee:quarantine", job_id, cause))


def quarantined_jobs(store: RedisStore) -> dict[str, str]:
    """The quarantined jobs, each with its cause."""
    return dict(store.redis.hgetall("bee:quarantine"))


def move_to_quarantine(store: RedisStore, unwritten: Mapping[str, Outcome]) -> None:
    pipeline = store.redis.pipeline()
    for outcome in unwritten.values():
        job_id = outcome.job_queue.job_id
        pipeline.xadd(_key(job_id), {"outcome": encoding.encode_outcome(outcome)})
        # It may have been taken back since these were passed over.
        pipeline.hsetnx("bee:quarantine", job_id, "its results wait to be written")
    pipeline.xdel(_key(None), *unwritten).execute()


def take_back(store: RedisStore, job_id: str) -> bool:
    """Let the job go on, unless more of its results have been moved to quarantine."""
    return bool(store.run("take_back", job=job_id))


def _key(of_job: str | None) -> str:
    return f"bee:outbox:{of_job}" if of_job else "bee:outbox"


def _outcome_of(fields: dict[str, str]) -> Outcome:
    if "outcome" in fields:
        return encoding.decode_outcome(fields["outcome"])
    work = encoding.decode_work(fields.get("lost") or fields["returned"])
    if "lost" in fields:
        result = after_crash(work, time.time())
    else:
        result = Result(TaskStatus.PENDING, progress=work.progress, attempted=False)
    return Outcome(JobQueue.parse(fields["job_queue"]), work.number, work.claim, result)
