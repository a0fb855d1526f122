"""Spares beat from asking PostgreSQL every second whether a schedule or webhook is due.

bee:nothing_due  string  present until something is, or might be
"""

from bee.scheduler.store import RedisStore

_KEY = "bee:nothing_due"
_LONGEST_MS = 30_000


def is_due(store: RedisStore) -> bool:
    return not store.redis.exists(_KEY)


def set_due(store: RedisStore) -> None:
    store.redis.delete(_KEY)


def clear(store: RedisStore) -> None:
    """Call before looking for what is due, so that what falls due meanwhile is not missed."""
    store.redis.set(_KEY, 1, px=_LONGEST_MS)


def set_due_in(store: RedisStore, seconds: float) -> None:
    store.redis.pexpire(_KEY, min(round(seconds * 1000), _LONGEST_MS))
