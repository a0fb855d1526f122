"""The task behind every message on a tier's queue."""

import time

import redis
from kombu.exceptions import OperationalError

from bee.maintenance.timetable import Idle
from bee.scheduler.client import Booking
from bee.scheduler.queues import celery_queue_of
from bee.tasks.application import app
from bee.tasks.events import ShownUnlessIdle
from bee.tasks.runtime import Runtime
from bee.worker.consumer import Turn

_JOBS_NAMED = 10


class DomainCooldownTask(ShownUnlessIdle):
    """Waits out a site's cooldown as a message with a countdown, and never in a pool slot.

    This is no `Task.retry`: a cooldown is not an attempt, and there is no limit to them.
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
def turn(self: DomainCooldownTask, /, consumer: str, born: float, queue: str) -> str:
    """Returns a sentence for Flower."""
    runtime = Runtime.current()
    try:
        done = runtime.consumers.take_turn(queue, consumer)
        if done.countdown is not None:
            self.come_back(Booking(done.queue, consumer, done.countdown), born)
    except (redis.RedisError, OperationalError):
        return f"{queue}: retired, as Redis is out of reach"
    if done.countdown is None:
        runtime.metrics.observe(time.time() - born, "consumer_lifetime")
    return _sentence(done) if done.requests or done.awaited else Idle("Nothing to do")


def _sentence(done: Turn) -> str:
    served = [
        f"{count} request{'s' * (count != 1)} to {domain} (job {job_id})"
        for (domain, job_id), count in done.requests.most_common(_JOBS_NAMED)
    ]
    if others := len(done.requests) - len(served):
        served.append(f"{others} more jobs")
    after = "retired" if done.countdown is None else f"back in {done.countdown * 1000:.0f} ms"
    cooldown = f", after the rest of {done.awaited}" if done.awaited else ""
    return f"{done.queue}: {', '.join(served) or 'no request'}; {after}{cooldown}"
