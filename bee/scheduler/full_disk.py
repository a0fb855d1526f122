"""Word from the workers that PostgreSQL's disk is full, which they cannot store there.

bee:disk_full  string  exists for a while after each write that found no room
"""

from contextlib import suppress

import redis

from bee.errors import DiskFull
from bee.scheduler.store import RedisStore

CAUSE = "PostgreSQL's disk is full"
_SECONDS = 15
"""Longer than a worker tries one transaction."""


def note(store: RedisStore, error: Exception) -> None:
    if isinstance(error, DiskFull):
        with suppress(redis.RedisError):
            store.redis.set("bee:disk_full", 1, ex=_SECONDS)


def is_noted(store: RedisStore) -> bool:
    return bool(store.redis.exists("bee:disk_full"))
