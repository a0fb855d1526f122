"""When a stack may stop by itself."""

import time
from collections.abc import Callable
from pathlib import Path

from bee.embedded import locks

_LONGEST_INTERVAL = 10


class IdleWatch:
    def __init__(self, use_lock: Path, idle_seconds: float, has_work: Callable[[], bool]) -> None:
        self._use_lock = use_lock
        self._idle_seconds = idle_seconds
        self._has_work = has_work
        self._last_use = use_lock.stat().st_mtime_ns
        self._busy_at = self._looked_at = time.monotonic()

    def close_if_idle(self, close: Callable[[], None]) -> bool:
        """Call `close` with users shut out: each is either counted, or finds the stack closed."""
        now = time.monotonic()
        if self._was_used():
            self._busy_at = now
        if now - self._looked_at < min(_LONGEST_INTERVAL, self._idle_seconds / 2):
            return False
        self._looked_at = now
        if self._has_work() or locks.is_shared(self._use_lock):
            self._busy_at = now
        if now - self._busy_at < self._idle_seconds:
            return False
        with locks.if_free(self._use_lock) as alone:
            if alone and not self._was_used():
                close()
                return True
        self._busy_at = now
        return False

    def _was_used(self) -> bool:
        previous, self._last_use = self._last_use, self._use_lock.stat().st_mtime_ns
        return previous != self._last_use
