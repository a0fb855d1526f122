"""Telling the frontier what PostgreSQL says, and asking it how things stand."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from bee.scheduler.job_queue_state import JobQueueState, Pace, PaceLimit
from bee.scheduler.queues import Claim, JobQueue
from bee.scheduler.store import RedisStore

_CHUNK = 200
"""Job queues a script call. Redis serves no lane meanwhile."""
_PREEMPTION_LEASE_MS = 5000
_T = TypeVar("_T")


class Scheduler:
    def __init__(self, store: RedisStore) -> None:
        self.store = store

    def epoch(self) -> str | None:
        """None while the frontier waits to be rebuilt."""
        epoch: str | None = self.store.redis.get("bee:epoch")
        return epoch

    def begin_rebuild(self) -> str | None:
        """Name the next epoch, the same for all who ask. None if one is in force."""
        self.store.recognise_server()
        name: str | None = self.store.run("begin_rebuild", name=secrets.token_hex(4))
        return name

    def start_epoch(self, name: str) -> bool:
        return bool(self.store.run("end_rebuild", name=name))

    def job_queues(self) -> list[JobQueue]:
        return [JobQueue.parse(name) for name in self.store.redis.smembers("bee:job_queues")]

    def forget(self, job_queues: Sequence[JobQueue], rebuild: str | None = None) -> None:
        """Close job queues whatever they know, and leave no trace that would keep them closed."""
        order = {"state_version": 2**31, "state": "closed", "forget": True}
        self.order([{"job_queue": str(job_queue), **order} for job_queue in job_queues], rebuild)

    def set_crawl_delay(self, domain: str, seconds: float) -> None:
        self.store.redis.hset(f"bee:domain:{domain}", "delay", seconds * 1000)

    def mark_changed(self, *job_ids: str) -> None:
        """Have the leader read these jobs again at once."""
        self.store.redis.sadd("bee:changed", *job_ids)
        self.wake_leader()

    def wake_leader(self) -> None:
        self.store.redis.pipeline().lpush("bee:wakeup", 1).ltrim("bee:wakeup", 0, 0).execute()

    def wait_for_wakeup(self, seconds: float) -> bool:
        """Return whether one came."""
        return bool(self.store.redis.blpop("bee:wakeup", timeout=seconds))

    def pop_changed(self) -> set[str]:
        return set(self.store.redis.spop("bee:changed", 10_000))

    def pop_running_low(self) -> list[JobQueue]:
        return [JobQueue.parse(name) for name in self.store.redis.spop("bee:running_low", 1000)]

    def fill_buffers(
        self, epoch: str, refills: Sequence[tuple[JobQueue, bytes, int, bool]]
    ) -> None:
        """A refill is a job queue, its new items as lines, its depth, and whether it is drained."""
        for chunk in _chunks(refills):
            arguments: list[str | bytes | int] = []
            for job_queue, lines, depth, drained in chunk:
                arguments += str(job_queue), depth, int(drained), lines
            self.store.run("fill", epoch, *arguments)

    def put_item_first(self, job_queue: JobQueue, item: bytes) -> None:
        self.store.run("put_first", job_queue=str(job_queue), item=item)

    def stall(self, job_queue: JobQueue, seconds: float) -> None:
        self.store.run("stall", job_queue=str(job_queue), ms=seconds * 1000)

    def drain(self, job_queue: JobQueue) -> None:
        self.store.run("drain", str(job_queue))

    def has_claims(self, claims: Sequence[Claim]) -> list[bool]:
        pipeline = self.store.redis.pipeline(transaction=False)
        for claim in claims:
            pipeline.sismember(f"bee:claimed:{claim.job_queue}", claim.token)
        return [bool(held) for held in pipeline.execute()]

    def survey(self, job_queues: Sequence[JobQueue]) -> dict[JobQueue, JobQueueState]:
        states = {}
        for chunk in _chunks(job_queues):
            for state in json.loads(self.store.run("survey", *map(str, chunk))):
                job_queue = JobQueue.parse(state.pop("job_queue"))
                if found := state["pace"]:
                    state["pace"] = Pace(found[0], PaceLimit(found[1]))
                states[job_queue] = JobQueueState(**state)
        return states

    def set_preemptions(self, preempting: Mapping[str, bool]) -> None:
        """Renew or end the preemption by each of these Ultra jobs."""
        if preempting:
            pairs = (
                part for job_id, goes_on in preempting.items() for part in (job_id, int(goes_on))
            )
            self.store.run("preempt", _PREEMPTION_LEASE_MS, *pairs)

    def order(self, orders: Sequence[Mapping[str, object]], rebuild: str | None) -> None:
        for chunk in _chunks(orders):
            self.store.run("sync", json.dumps(chunk), *filter(None, [rebuild]))


def _chunks(items: Sequence[_T]) -> Iterator[Sequence[_T]]:
    return (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))
