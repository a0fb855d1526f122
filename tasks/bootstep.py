"""Ties the runtime to a Celery worker's start and stop."""

import sys
from typing import Any

import structlog
from celery import bootsteps, signals
from celery.concurrency.thread import TaskPool

from bee.engines.browser.availability import engines_to_serve
from bee.errors import Unavailable
from bee.model.queues import TIER_QUEUES
from bee.model.states import Engine
from bee.tasks.application import app, settings
from bee.tasks.runtime import Runtime
from bee.tasks.turns import turn

_log = structlog.get_logger(__name__)


class RuntimeStep(bootsteps.StartStopStep):
    """Starts before the pool and so stops after it: leases are renewed to the last request."""

    def __init__(self, worker: Any, **options: Any) -> None:
        super().__init__(worker, **options)
        self.runtime: Runtime | None = None

    def include(self, worker: Any) -> bool:
        worker.steps.insert(0, self)
        return True

    def start(self, worker: Any) -> None:
        if not issubclass(worker.pool_cls, TaskPool):
            sys.exit("Bee's workers need the threads pool: leave out --pool.")
        try:
            engines = _select_queues(worker.app.amqp.queues)
            self.runtime = runtime = Runtime(settings, engines, turn.come_back)
            signals.worker_shutting_down.connect(lambda **_: runtime.stopping.set(), weak=False)
            runtime.wait_for_servers()
        except Unavailable as error:
            print(error, file=sys.stderr)
            sys.exit(3)
        if runtime.stopping.is_set():
            sys.exit(0)
        runtime.start()
        _log.info("worker ready", id=runtime.id, engines=sorted(map(str, engines)))

    def stop(self, worker: Any) -> None:
        if self.runtime:
            self.runtime.stopping.set()
            self.runtime.stop()
            self.runtime = None


def _select_queues(queues: Any) -> set[Engine]:
    """Leave out the queues of engines that this worker does not serve, and return the rest."""
    served = engines_to_serve(settings)
    kept = [q for q in queues.consume_from if q not in TIER_QUEUES or TIER_QUEUES[q][0] in served]
    queues.select(kept)
    return {TIER_QUEUES[queue][0] for queue in kept if queue in TIER_QUEUES}


class RestoreOnlyAtShutdown(bootsteps.StartStopStep):
    """Keeps a worker alive through the loss of Redis.

    Celery 5.7 closes a lost connection after discarding its address. Kombu then tries to put
    unacknowledged messages back through it, and the error ends the worker. Leases make up for
    those messages anyway.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        self._channel = consumer.task_consumer.channel
        self._channel.do_restore = False
        signals.worker_shutting_down.connect(self._restore)

    def _restore(self, **_: object) -> None:
        self._channel.do_restore = True


app.steps["worker"].add(RuntimeStep)
app.steps["consumer"].add(RestoreOnlyAtShutdown)
