"""Allocations in Redis: as quotas for the frontier, and with their history for status pages.

bee:allocation  string  the latest
bee:decisions   list    those that changed the count or the reason, the newest first
bee:history     list    samples of each tier's part of the work, the newest first
"""

import json
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import NamedTuple

from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import SLOW_TWINS, TIER_QUEUES, home_of, tier_of
from bee.scheduler.store import RedisStore


@dataclass(frozen=True, slots=True, kw_only=True)
class Allocation:
    """The allocator's latest word, from which status pages are made."""

    at: float
    decision: str
    reason: str
    consumers: int
    ceiling: int
    quotas: dict[str, int]
    """Consumers by queue."""
    weights: dict[str, float]
    backlog: dict[str, int]
    """Open tasks of running jobs, by queue."""
    waiting: dict[str, int]
    """Waiting tasks by reason."""
    pending: int
    connections: int
    max_connections: int


_DECISIONS_KEPT = 50
SAMPLE_SECONDS = 5
SAMPLES = 60


def publish(
    store: RedisStore,
    allocation: Allocation,
    spare: dict[str, int],
    weights: dict[str, float],
    is_news: bool,
) -> None:
    """`spare` is what a queue may use beyond its quota, as no other wants it."""
    quotas = {queue: n + spare.get(queue, 0) for queue, n in allocation.quotas.items()}
    encoded = json.dumps(asdict(allocation))
    pipeline = store.redis.pipeline()
    pipeline.hset("bee:quota", mapping={**quotas, "total": allocation.consumers})
    pipeline.hset("bee:weights", mapping=weights)
    pipeline.set("bee:allocation", encoded)
    if is_news:
        pipeline.lpush("bee:decisions", encoded).ltrim("bee:decisions", 0, _DECISIONS_KEPT - 1)
    pipeline.execute()


def latest_allocation(store: RedisStore) -> Allocation | None:
    encoded = store.redis.get("bee:allocation")
    return Allocation(**json.loads(encoded)) if encoded else None


def recent_decisions(store: RedisStore) -> list[Allocation]:
    return [Allocation(**json.loads(text)) for text in store.redis.lrange("bee:decisions", 0, -1)]


def consumers_and_messages(store: RedisStore) -> dict[str, tuple[int, int]]:
    """For each tier's queue: consumers in a turn, and messages in Celery."""
    pipeline = store.redis.pipeline(transaction=False)
    for queue in TIER_QUEUES:
        pipeline.zcard(f"bee:active:{queue}").zcard(f"bee:active:{SLOW_TWINS.get(queue)}")
        pipeline.llen(queue)
    counts = iter(pipeline.execute())
    return {queue: (next(counts) + next(counts), next(counts)) for queue in TIER_QUEUES}


class Sample(NamedTuple):
    at: float
    shares: dict[str, float]
    """Each tier's share of the requests that were in flight."""


class History:
    def __init__(self, store: RedisStore) -> None:
        self._store = store
        self._since = time.time()
        self._in_flight: Counter[str] = Counter()

    def observe(self, states: Iterable[JobQueueState]) -> None:
        for state in states:
            if state.in_flight and home_of(state.queue) in TIER_QUEUES:
                self._in_flight[tier_of(state.queue)] += state.in_flight
        if time.time() - self._since < SAMPLE_SECONDS:
            return
        counts, self._in_flight, self._since = self._in_flight, Counter(), time.time()
        if counts:
            sample = Sample(self._since, {tier: n / counts.total() for tier, n in counts.items()})
            pipeline = self._store.redis.pipeline().lpush("bee:history", json.dumps(sample))
            pipeline.ltrim("bee:history", 0, SAMPLES - 1).execute()


def recent_samples(store: RedisStore) -> list[Sample]:
    oldest = time.time() - SAMPLES * SAMPLE_SECONDS
    samples = (Sample(*json.loads(text)) for text in store.redis.lrange("bee:history", 0, -1))
    return [sample for sample in samples if sample.at > oldest]


def is_ultra_preempting(store: RedisStore) -> bool:
    return bool(store.redis.zcount("bee:preempting", 1000 * store.redis.time()[0], "+inf"))
