"""The task behind every message on a tier's queue."""

import time

import redis
from kombu.exceptions import OperationalError

from bee.scheduling.lanes import Call
from bee.tasks.application import app
from bee.tasks.cooldown import DomainCooldownTask
from bee.tasks.runtime import Runtime


@app.task(name="bee.turn", base=DomainCooldownTask, bind=True, shared=False)
def turn(self: DomainCooldownTask, line: str, consumer: str, born: float) -> str:
    """Returns a sentence for Flower."""
    runtime = Runtime.current()
    try:
        requests, countdown = runtime.consumers.take_turn(line, consumer)
        if countdown is not None:
            self.come_back(Call(line, consumer, countdown), born)
    except (redis.RedisError, OperationalError):
        return f"{line}: retired, as Redis is out of reach"
    served = f"{line}: {requests} request{'s' * (requests != 1)}"
    if countdown is None:
        runtime.meter.observe(time.time() - born, "consumer_lifetime")
        return f"{served}, then retired"
    return f"{served}, back in {countdown * 1000:.0f} ms"
