"""The task behind every message on a tier's queue."""

from contextlib import suppress

import redis
from kombu.exceptions import OperationalError

from bee.maintenance.timetable import Idle
from bee.scheduler.client import Booking
from bee.scheduler.queues import celery_queue_of
from bee.tasks.application import app
from bee.tasks.events import ShownUnlessIdle
from bee.tasks.runtime import Runtime
from bee.worker.turns import Turn

_JOBS_NAMED = 10


class DomainCooldownTask(ShownUnlessIdle):
    """Waits out a site's cooldown as a message with a countdown, and never in a pool slot.

    This is no `Task.retry`: a cooldown is not an attempt, and there is no limit to them.
    """

    def come_back(self, booking: Booking) -> None:
        """Send a consumer's message. If that fails, the leader books another consumer."""
        with suppress(OperationalError, redis.RedisError):
            self.apply_async(
                kwargs={"queue": booking.queue, "consumer": booking.consumer, "born": booking.born},
                queue=celery_queue_of(booking.queue),
                countdown=booking.countdown,
            )


@app.task(name="bee.turn", base=DomainCooldownTask, bind=True, shared=False)
def turn(self: DomainCooldownTask, /, consumer: str, born: float | None, queue: str) -> str:
    """Returns a sentence for Flower."""
    runtime = Runtime.current()
    taken = Turn(runtime.consumers, runtime.consumer_threads, runtime.stopping, self.come_back)
    try:
        taken.take(Booking(queue, consumer, 0, born=born))
    except redis.RedisError:
        return f"{queue}: retired, as Redis is out of reach"
    return _sentence(queue, taken) if taken.requests else Idle("Nothing to do")


def _sentence(queue: str, done: Turn) -> str:
    served = [
        f"{count} request{'s' * (count != 1)} to {domain} (job {job_id})"
        for (domain, job_id), count in done.requests.most_common(_JOBS_NAMED)
    ]
    if others := len(done.requests) - len(served):
        served.append(f"{others} more jobs")
    after = "retired"
    if following := next((one for one in done.sent if one.queue == queue), None):
        after = f"back in {following.countdown * 1000:.0f} ms"
        after += f", after the cooldown of {following.awaited}" if following.awaited else ""
    return f"{queue}: {', '.join(served)}; {after}"
