"""Keeps a worker consuming while Redis is at maxmemory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import redis
from celery import bootsteps
from kombu.transport import virtual

from bee.frontier.store import is_full


class ConsumeWhileFull(bootsteps.StartStopStep):
    """A full Redis gives a message out, and then refuses kombu's note of it.

    The message, which may be a job, would be lost with that error. So it is noted in memory alone.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        qos, in_memory = consumer.task_consumer.channel.qos, virtual.QoS
        for name in ("append", "ack", "restore_visible"):
            fallback = partial(getattr(in_memory, name), qos)
            setattr(qos, name, partial(_unless_full, getattr(qos, name), fallback))


def _unless_full(
    usual: Callable[..., None], fallback: Callable[..., None], *args: Any, **kwargs: Any
) -> None:
    try:
        usual(*args, **kwargs)
    except redis.ResponseError as error:
        if not is_full(error):
            raise
        fallback(*args, **kwargs)
