"""The beat schedule, and a scheduler that keeps no file and floods no queue."""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any

import redis

from bee.maintenance.timetable import PASSES
from bee.scheduler import due_timer, priority_updates, registry
from bee.scheduler.queues import MAINTENANCE
from bee.scheduler.store import RedisStore
from bee.tasks.application import app, settings
from bee.tasks.patches import PunctualScheduler

_SECONDS_BETWEEN = {"bee.fire_due": 1, **{f"bee.{name}": one.every for name, one in PASSES.items()}}
_MOST_QUEUED = 20
_ALIVE_FOR = 20


class BeeScheduler(PunctualScheduler):
    max_interval = 5
    _next_sign_of_life = 0.0

    @cached_property
    def _store(self) -> RedisStore:
        return RedisStore(settings.redis_url or "")

    def setup_schedule(self) -> None:
        super().setup_schedule()
        # Celery loads its transport only for the first message. If that fails, fail at the start.
        self.connection.get_transport_cls()

    def tick(self, *args: Any, **kwargs: Any) -> Any:
        # Afterwards, so that a beat that dies in its first tick never passes for alive.
        pause = super().tick(*args, **kwargs)
        if time.monotonic() >= self._next_sign_of_life:
            with suppress(redis.RedisError):
                registry.note_beat(self._store, _ALIVE_FOR)
                self._next_sign_of_life = time.monotonic() + _ALIVE_FOR / 4
        return pause

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        """`expires` does not stop a queue from growing while no worker reads it."""
        with suppress(redis.RedisError):
            if self._has_work(entry.task) and self._store.redis.llen(MAINTENANCE) < _MOST_QUEUED:
                self._store.require_room()
                super().apply_entry(entry, producer)

    def _has_work(self, task: str) -> bool:
        """The frequent entries are mostly not needed, and asking is far cheaper than a message."""
        if task == "bee.fire_due":
            return due_timer.is_due(self._store)
        return task != "bee.flush_priorities" or priority_updates.count(self._store) > 0


app.conf.beat_scheduler = f"{__name__}:{BeeScheduler.__name__}"
# The operator's own entries, from BEE_CELERY_CONFIG, stand beside these or replace them.
app.conf.beat_schedule = {
    name: {"task": name, "schedule": seconds} for name, seconds in _SECONDS_BETWEEN.items()
} | dict(app.conf.beat_schedule)
