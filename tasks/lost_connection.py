"""Keeps a worker alive through the loss of Redis."""

from collections.abc import Callable
from functools import partial
from typing import Any

from celery import bootsteps, signals


class SurviveLostConnection(bootsteps.StartStopStep):
    """Celery 5.7 closes a lost connection after discarding its address.

    Kombu then tries to put unacknowledged messages back through it, and a task that starts late
    acknowledges through it. Either error would end the worker. Leases make up for those messages.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        self._channel = channel = consumer.task_consumer.channel
        channel.do_restore = False
        for name in ("basic_ack", "basic_reject"):
            setattr(channel, name, partial(_if_connected, channel, getattr(channel, name)))
        signals.worker_shutting_down.connect(self._restore)

    def _restore(self, **_: object) -> None:
        self._channel.do_restore = True


def _if_connected(channel: Any, settle: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    if channel.connection and channel.connection.client:
        settle(*args, **kwargs)
