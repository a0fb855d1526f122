"""The memory and the time that a worker gives to the robots.txt files of all its jobs."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from cachetools import LRUCache

_SIZE = 16 * 2**20
_SHARE_OF_TIME = 0.05
_ENTRY_BYTES = 500


class RobotsCache:
    def __init__(self, size: int = _SIZE, share_of_time: float = _SHARE_OF_TIME) -> None:
        self._texts = LRUCache[tuple[str, str], str](size, lambda text: len(text) + _ENTRY_BYTES)
        self._share_of_time = share_of_time
        self._paid_until = 0.0
        self._lock = threading.Lock()

    def text(self, job_id: str, origin: str, read: Callable[[], str]) -> str:
        with self._lock:
            text = self._texts.get((job_id, origin))
        if text is None:
            text = read()
            with self._lock, suppress(ValueError):  # It is larger than the whole cache.
                self._texts[job_id, origin] = text
        return text

    def charge(self, seconds: float) -> float:
        """Return when the job that took so long may go on. All such jobs queue on one clock."""
        with self._lock:
            start = max(self._paid_until, time.monotonic())
            self._paid_until = start + seconds / self._share_of_time
            return self._paid_until
