"""The base class of tasks that wait for a lane."""

import time
from typing import Any

from celery import Task

from bee.frontier.client import Booking
from bee.model.queues import celery_queue_of


class DomainCooldownTask(Task):  # type: ignore[type-arg]
    """Waits out a site's rest as a message with a countdown, and never in a pool slot.

    This is no `Task.retry`: a rest is not an attempt, and there is no limit to them.
    """

    def come_back(self, booking: Booking, born: float | None = None) -> None:
        """Send a consumer's next turn, which the frontier has already booked."""
        arguments: dict[str, Any] = {"queue": booking.queue, "consumer": booking.consumer}
        self.apply_async(
            kwargs={**arguments, "born": born or time.time()},
            queue=celery_queue_of(booking.queue),
            countdown=booking.countdown,
        )
