"""Allocations in Redis: as quotas for the frontier, and whole for status pages.

bee:allocation  string  the latest
bee:decisions   list    those that changed the count or the reason, the newest first
"""

import json
from dataclasses import asdict

from bee.frontier.store import RedisStore
from bee.model.allocation import Allocation

_DECISIONS_KEPT = 50


def publish(
    store: RedisStore, allocation: Allocation, weights: dict[str, float], is_news: bool
) -> None:
    encoded = json.dumps(asdict(allocation))
    pipeline = store.redis.pipeline()
    pipeline.hset("bee:quota", mapping={**allocation.quotas, "total": allocation.consumers})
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
