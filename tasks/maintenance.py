"""Thin tasks around the maintenance passes."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime

import redis

from bee.db import upkeep
from bee.errors import Unavailable
from bee.maintenance.passes import Maintenance
from bee.tasks.application import app
from bee.tasks.runtime import Runtime

# Slow passes share one slot and one connection, so they never crowd out the rest.
_slow_slot = threading.Lock()


@app.task(name="bee.recover", shared=False)
def recover() -> str:
    return quietly(Runtime.current().recovery.recover)


@app.task(name="bee.rebuild", shared=False)
def rebuild() -> str:
    return quietly(Runtime.current().maintenance.rebuild)


@app.task(name="bee.flush_priorities", shared=False)
def flush_priorities() -> str:
    return quietly(Runtime.current().maintenance.flush_priorities)


@app.task(name="bee.vacuum", shared=False)
def vacuum() -> str:
    return _at_most_every(50, Maintenance.vacuum)


@app.task(name="bee.reindex", shared=False)
def reindex() -> str:
    if datetime.now(UTC).hour != Runtime.current().settings.reindex_hour:
        return "Outside the maintenance window."
    return _at_most_every(12 * 3600, Maintenance.reindex)


@app.task(name="bee.purge", shared=False)
def purge() -> str:
    return _at_most_every(500, Maintenance.purge)


@app.task(name="bee.retention", shared=False)
def retention() -> str:
    return _at_most_every(500, Maintenance.retention)


def _at_most_every(seconds: float, slow_pass: Callable[[Maintenance], str]) -> str:
    """However many beats and workers there are."""
    maintenance = Runtime.current().maintenance

    def run() -> str:
        lease = f"beat:{slow_pass.__name__}"
        if not maintenance.database.run(upkeep.take_lease, lease, seconds):
            return "Done a moment ago."
        return slow_pass(maintenance)

    if not _slow_slot.acquire(timeout=20):
        return "Skipped: another slow pass is under way."
    try:
        return quietly(run)
    finally:
        _slow_slot.release()


def quietly(one_pass: Callable[[], str]) -> str:
    """The worker already logs an outage once, and the next pass makes up for this one."""
    try:
        return one_pass()
    except (Unavailable, redis.RedisError) as error:
        return f"Skipped: {error}"
