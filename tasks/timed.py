"""The task that fires schedules and delivers webhooks when they are due."""

import threading

from bee.db.schedules import seconds_until_anything_is_due
from bee.frontier import due_timer
from bee.service import schedules, webhooks
from bee.tasks.application import app
from bee.tasks.maintenance import quietly
from bee.tasks.runtime import Runtime

# Slow receivers may hold this many pool threads and no more.
_delivering = threading.Semaphore(3)


@app.task(name="bee.fire_due", shared=False)
def fire_due() -> str:
    return quietly(_fire_due)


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
                tried = webhooks.deliver_due(runtime.database, runtime.http)
            finally:
                _delivering.release()
        seconds = runtime.database.run(seconds_until_anything_is_due)
    if seconds is not None:
        due_timer.set_due_in(runtime.store, seconds)
    return f"Schedules fired: {made}. Webhooks tried: {tried}."
