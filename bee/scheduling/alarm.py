"""Spares beat from asking PostgreSQL every second whether a schedule or webhook is due.

bee:nothing_due  string  present until something is, or might be
"""

from bee.scheduling.store import Store

_KEY = "bee:nothing_due"
_LONGEST_MS = 30_000


def is_ringing(store: Store) -> bool:
    return not store.redis.exists(_KEY)


def ring(store: Store) -> None:
    store.redis.delete(_KEY)


def silence(store: Store) -> None:
    """Call before looking for what is due, so that a ring that comes meanwhile is heard."""
    store.redis.set(_KEY, 1, px=_LONGEST_MS)


def ring_in(store: Store, seconds: float) -> None:
    store.redis.pexpire(_KEY, min(round(seconds * 1000), _LONGEST_MS))
