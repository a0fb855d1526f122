"""Token buckets that all workers and clients share."""

import math

from bee.scheduler.store import RedisStore


def take(store: RedisStore, name: str, cost: int, size: int, window: float) -> float:
    """Return 0, or the seconds until the bucket holds enough. It refills in `window` seconds."""
    wait_ms: int = store.run("take_tokens", name=name, cost=cost, size=size, window=window * 1000)
    return wait_ms / 1000


def close_for(store: RedisStore, name: str, seconds: float) -> None:
    store.redis.set(f"bee:bucket:{name}:closed", 1, px=math.ceil(seconds * 1000))
