"""The base class of tasks that wait for a lane."""

import time
from typing import Any

from celery import Task

from bee.model.queues import celery_queue_of
from bee.scheduling.lanes import Call


class DomainCooldownTask(Task):  # type: ignore[type-arg]
    """Waits out a site's rest as a message with a countdown, and never in a pool slot.

    This is no `Task.retry`: a rest is not an attempt, and there is no limit to them.
    """

    def come_back(self, call: Call, born: float | None = None) -> None:
        """Send a consumer's next turn, which the frontier has already booked."""
        arguments: dict[str, Any] = {"line": call.queue, "consumer": call.consumer}
        self.apply_async(
            kwargs={**arguments, "born": born or time.time()},
            queue=celery_queue_of(call.queue),
            countdown=call.countdown,
        )
