"""The task behind every message on a tier's queue."""

import time

import redis
from kombu.exceptions import OperationalError

from bee.frontier.client import Booking
from bee.tasks.application import app
from bee.tasks.cooldown import DomainCooldownTask
from bee.tasks.runtime import Runtime


@app.task(name="bee.turn", base=DomainCooldownTask, bind=True, shared=False)
def turn(self: DomainCooldownTask, /, consumer: str, born: float, queue: str = "", **_: str) -> str:
    """Returns a sentence for Flower."""
    if not queue:
        return "Retired, as an earlier release sent it"
    runtime = Runtime.current()
    try:
        requests, countdown = runtime.consumers.take_turn(queue, consumer)
        if countdown is not None:
            self.come_back(Booking(queue, consumer, countdown), born)
    except (redis.RedisError, OperationalError):
        return f"{queue}: retired, as Redis is out of reach"
    served = f"{queue}: {requests} request{'s' * (requests != 1)}"
    if countdown is None:
        runtime.metrics.observe(time.time() - born, "consumer_lifetime")
        return f"{served}, then retired"
    return f"{served}, back in {countdown * 1000:.0f} ms"
