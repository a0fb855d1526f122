"""Ties the runtime to a Celery worker's start and stop."""

import resource
import sys
from contextlib import suppress
from typing import Any

import structlog
from celery import bootsteps, signals
from celery.concurrency.thread import TaskPool

from bee.errors import Unavailable
from bee.scheduler.queues import MAINTENANCE, TIER_QUEUES
from bee.tasks.application import app, settings
from bee.tasks.events import Events
from bee.tasks.runtime import Runtime
from bee.tasks.turns import turn
from bee.tiers import Engine
from bee.worker.browser.availability import engines_to_serve
from bee.worker.memory import give_back_large_blocks

_MOST_ON_MACOS = 10_240
"""Open files. Its hard limit is infinite, and yet it refuses more than this."""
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
        # A worker that cannot load its transport must die before it has passed for alive.
        worker.app.connection_for_read().get_transport_cls()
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
        give_back_large_blocks()
        _allow_many_open_files()
        runtime.start()
        _log.info("worker ready", id=runtime.id, engines=sorted(map(str, engines)))

    def stop(self, worker: Any) -> None:
        if self.runtime:
            self.runtime.stopping.set()
            self.runtime.stop()
            self.runtime = None


def _allow_many_open_files() -> None:
    """A request takes three, so slow sites and kept connections can pass the usual 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    is_boundless = most == resource.RLIM_INFINITY
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_ON_MACOS if is_boundless else most, most))


def _select_queues(queues: Any) -> set[Engine]:
    """Leave out the queues of engines that this worker does not serve, and return the rest."""
    served = engines_to_serve(settings)
    named = [MAINTENANCE if q == "maintenance" else q for q in queues.consume_from]
    kept = [q for q in named if q not in TIER_QUEUES or TIER_QUEUES[q][0] in served]
    queues.select(kept)
    return {TIER_QUEUES[queue][0] for queue in kept if queue in TIER_QUEUES}


app.steps["worker"].add(RuntimeStep)
app.steps["consumer"].add(Events)
