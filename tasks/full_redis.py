"""Keeps a worker consuming while Redis is at maxmemory."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import redis
from celery import bootsteps
from celery.worker.state import maybe_shutdown
from kombu.transport import virtual

from bee.frontier.store import RedisStore, is_full
from bee.tasks.application import settings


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

    def stop(self, consumer: Any) -> None:
        """Celery would connect again five times a second, and leak the connections of each try."""
        with closing(RedisStore(settings.redis_url or "")) as store:
            while consumer.blueprint.human_state() == "running" and _is_full(store):
                maybe_shutdown()
                time.sleep(0.5)


def _is_full(store: RedisStore) -> bool:
    try:
        store.require_room()
    except redis.RedisError as error:
        return is_full(error)
    return False


def _unless_full(
    usual: Callable[..., None], fallback: Callable[..., None], *args: Any, **kwargs: Any
) -> None:
    try:
        usual(*args, **kwargs)
    except redis.ResponseError as error:
        if not is_full(error):
            raise
        fallback(*args, **kwargs)
