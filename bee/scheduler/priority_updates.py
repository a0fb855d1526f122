"""Priority updates, buffered in Redis so that they outlive a worker.

bee:priorities  zset  `<job> <page number>`, by the highest priority seen
"""

from collections.abc import Sequence

from bee.scheduler.queues import PriorityUpdate
from bee.scheduler.store import RedisStore


def add(store: RedisStore, updates: Sequence[PriorityUpdate]) -> None:
    if updates:
        scores = {f"{job} {number}": priority for job, number, priority in sorted(updates)}
        store.redis.zadd("bee:priorities", scores, gt=True)


def count(store: RedisStore) -> int:
    return int(store.redis.zcard("bee:priorities"))


def highest(store: RedisStore, limit: int) -> list[PriorityUpdate]:
    entries = store.redis.zrange("bee:priorities", 0, limit - 1, desc=True, withscores=True)
    parts = ((member.split(), priority) for member, priority in entries)
    return [PriorityUpdate(job, int(number), priority) for (job, number), priority in parts]


def forget(store: RedisStore, updates: Sequence[PriorityUpdate]) -> None:
    pairs = (part for job, number, priority in updates for part in (f"{job} {number}", priority))
    store.run("forget_priorities", *pairs)
