"""The tasks that beat sends: maintenance passes, and the schedules and webhooks that are due."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime

import redis

from bee.errors import Unavailable
from bee.maintenance import upkeep
from bee.maintenance.timetable import PASSES, Idle, unless_idle
from bee.scheduler import due_timer
from bee.sites import deliveries, schedules
from bee.sites.schedule_rows import seconds_until_anything_is_due
from bee.tasks.application import app
from bee.tasks.events import ShownUnlessIdle
from bee.tasks.runtime import Runtime

# Slow passes share one slot and one connection, so they never crowd out the rest.
_slow_slot = threading.Lock()
# Slow receivers may hold this many pool threads and no more.
_delivering = threading.Semaphore(3)


def _register(name: str) -> None:
    @app.task(name=f"bee.{name}", base=ShownUnlessIdle, shared=False)
    def run_pass() -> str:
        return _quietly(lambda: _run(name))


def _run(name: str) -> str:
    runtime, seconds = Runtime.current(), PASSES[name].at_most_every
    passes = runtime.recovery if name == "recover" else runtime.maintenance
    one_pass: Callable[[], str] = getattr(passes, name)
    if name == "reindex" and datetime.now(UTC).hour != runtime.settings.reindex_hour:
        return Idle("Outside the maintenance window.")
    if seconds is None:
        return one_pass()
    if not _slow_slot.acquire(timeout=20):
        return "Skipped: another slow pass is under way."
    try:
        is_due = passes.database.run(upkeep.take_lease, f"beat:{name}", seconds)
        return one_pass() if is_due else Idle("Done a moment ago.")
    finally:
        _slow_slot.release()


def _quietly(one_pass: Callable[[], str]) -> str:
    """The worker already logs an outage once, and the next pass makes up for this one."""
    try:
        return one_pass()
    except (Unavailable, redis.RedisError) as error:
        return f"Skipped: {error}"


@app.task(name="bee.fire_due", base=ShownUnlessIdle, shared=False)
def fire_due() -> str:
    return _quietly(_fire_due)


def _fire_due() -> str:
    runtime = Runtime.current()
    due_timer.clear(runtime.store)
    made = tried = 0
    seconds = runtime.database.run(seconds_until_anything_is_due)
    if seconds is not None and seconds <= 0:
        due_timer.set_due_in(runtime.store, 1)
        made = schedules.fire_due(runtime.submitter)
        if _delivering.acquire(blocking=False):
            try:
                tried = deliveries.deliver_due(runtime.database, runtime.http)
            finally:
                _delivering.release()
        seconds = runtime.database.run(seconds_until_anything_is_due)
    if seconds is not None:
        due_timer.set_due_in(runtime.store, seconds)
    return unless_idle(made or tried, f"Schedules fired: {made}. Webhooks tried: {tried}.")


for _name in PASSES:
    _register(_name)
