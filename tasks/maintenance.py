"""Thin tasks around the maintenance passes."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime

import redis

from bee.db import upkeep
from bee.errors import Unavailable
from bee.model.passes import PASSES
from bee.tasks.application import app
from bee.tasks.runtime import Runtime

# Slow passes share one slot and one connection, so they never crowd out the rest.
_slow_slot = threading.Lock()


def _register(name: str) -> None:
    @app.task(name=f"bee.{name}", shared=False)
    def run_pass() -> str:
        return quietly(lambda: _run(name))


def _run(name: str) -> str:
    runtime, seconds = Runtime.current(), PASSES[name].at_most_every
    passes = runtime.recovery if name == "recover" else runtime.maintenance
    one_pass: Callable[[], str] = getattr(passes, name)
    if name == "reindex" and datetime.now(UTC).hour != runtime.settings.reindex_hour:
        return "Outside the maintenance window."
    if seconds is None:
        return one_pass()
    if not _slow_slot.acquire(timeout=20):
        return "Skipped: another slow pass is under way."
    try:
        is_due = passes.database.run(upkeep.take_lease, f"beat:{name}", seconds)
        return one_pass() if is_due else "Done a moment ago."
    finally:
        _slow_slot.release()


def quietly(one_pass: Callable[[], str]) -> str:
    """The worker already logs an outage once, and the next pass makes up for this one."""
    try:
        return one_pass()
    except (Unavailable, redis.RedisError) as error:
        return f"Skipped: {error}"


for _name in PASSES:
    _register(_name)
