"""The task behind every message on a tier's queue."""

import time

import redis
from celery import Task
from kombu.exceptions import OperationalError

from bee.frontier.client import Booking
from bee.model.queues import celery_queue_of
from bee.tasks.application import app
from bee.tasks.runtime import Runtime


class DomainCooldownTask(Task):  # type: ignore[type-arg]
    """Waits out a site's rest as a message with a countdown, and never in a pool slot.

    This is no `Task.retry`: a rest is not an attempt, and there is no limit to them.
    """

    def come_back(self, booking: Booking, born: float | None = None) -> None:
        """Send a consumer's next turn, which the frontier has already booked."""
        self.apply_async(
            kwargs={
                "queue": booking.queue,
                "consumer": booking.consumer,
                "born": born or time.time(),
            },
            queue=celery_queue_of(booking.queue),
            countdown=booking.countdown,
        )


@app.task(name="bee.turn", base=DomainCooldownTask, bind=True, shared=False)
def turn(self: DomainCooldownTask, /, consumer: str, born: float, queue: str = "", **_: str) -> str:
    """Returns a sentence for Flower."""
    if not queue:
        return "Retired, as an earlier release sent it"
    runtime = Runtime.current()
    try:
        requests, queue, countdown = runtime.consumers.take_turn(queue, consumer)
        if countdown is not None:
            self.come_back(Booking(queue, consumer, countdown), born)
    except (redis.RedisError, OperationalError):
        return f"{queue}: retired, as Redis is out of reach"
    served = f"{queue}: {requests} request{'s' * (requests != 1)}"
    if countdown is None:
        runtime.metrics.observe(time.time() - born, "consumer_lifetime")
        return f"{served}, then retired"
    return f"{served}, back in {countdown * 1000:.0f} ms"
