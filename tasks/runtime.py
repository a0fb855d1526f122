"""A worker's own parts: its connections, its engines, and the threads beside the pool."""

import gc
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ClassVar

import redis
import structlog

from bee.db import schema
from bee.db.database import Database
from bee.errors import Unavailable, Unusable
from bee.http.client import HttpClient
from bee.jobs.grants import FrontierClient
from bee.jobs.submission import Submitter
from bee.leader import recorder, workers
from bee.leader.leader import Leader
from bee.maintenance.passes import Maintenance
from bee.scheduler import full_disk
from bee.scheduler.client import Booking
from bee.scheduler.metrics import Metrics
from bee.scheduler.pools import Pool, ordinary_pools, slow_pools
from bee.scheduler.queues import DISCOVERY_QUEUES, TIER_QUEUES, home_of
from bee.scheduler.registry import WorkerInfo
from bee.scheduler.store import RedisStore
from bee.settings import Settings
from bee.tasks.events import JobEvents
from bee.tiers import Engine
from bee.worker.answers import TaskRunner
from bee.worker.browser.lazy import LazyBrowser
from bee.worker.consumer import Consumers, Handler
from bee.worker.context import JobContexts
from bee.worker.cores import CoreChooser
from bee.worker.fetcher import Fetcher
from bee.worker.memory import memory_use
from bee.worker.pages import HttpEngine
from bee.worker.sources import SourceReader

_SHARED_CONNECTIONS = 3
"""The leader and recovery each have one more, which nothing else can take."""
_HEARTBEAT = 1.0
_RECOVERY_EVERY = 5
_log = structlog.get_logger(__name__)


def pools_of(settings: Settings) -> list[Pool]:
    limits = {engine: settings.engine_limit(engine) for engine in Engine}
    return ordinary_pools(limits) + slow_pools(min(limits[Engine.HTTP], settings.max_consumers))


class Runtime:
    _current: ClassVar["Runtime | None"] = None

    def __init__(
        self, settings: Settings, engines: Collection[Engine], publish: Callable[[Booking], None]
    ) -> None:
        assert settings.database_url
        assert settings.redis_url
        self.settings = settings
        self.id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.database = Database(settings.database_url, _SHARED_CONNECTIONS)
        self._leader_database = Database(settings.database_url)
        self.store = RedisStore(settings.redis_url, connections=100)
        self.frontier = FrontierClient(self.store, self.id, settings.lease_seconds, self._send)
        self.maintenance = Maintenance(self.database, self.frontier, settings)
        self.recovery = Maintenance(Database(settings.database_url), self.frontier, settings)
        self.submitter = Submitter(self.database, self.frontier, settings)
        self.metrics = Metrics()
        self.http = HttpClient()
        self.stopping = threading.Event()
        self._stopped = threading.Event()
        self._registered = threading.Event()
        self._engines = engines
        self._publish = publish
        # Off the consumer's thread, so that its request does not wait for the broker.
        self._sender = ThreadPoolExecutor(1, "bee-sender")
        self._contexts = JobContexts(self.database, self.frontier)
        self._leader = Leader(settings, self.frontier, self._leader_database, self.metrics)
        self._job_events = JobEvents(self.database, self.frontier)
        self.consumers = Consumers(self.frontier, self._contexts, self._handlers(), self.metrics)
        slots = sum(pool.slots for pool in pools_of(settings))
        self.consumer_threads = ThreadPoolExecutor(slots, "bee-consumer")
        self._threads = [
            threading.Thread(target=self._repeat, args=(step,), name=step.__name__, daemon=True)
            for step in (
                self._heartbeat,
                self._lead,
                self._recover_if_leading,
                self._retry_quarantined_jobs,
                self._show_jobs_if_leading,
                self.consumers.move_slow_requests,
                CoreChooser().choose_a_core,
            )
        ]

    @classmethod
    def current(cls) -> "Runtime":
        if cls._current is None:
            raise RuntimeError("Bee's tasks run only in a worker of Bee's own app.")
        return cls._current

    def wait_for_servers(self) -> None:
        """Workers may start before their servers, or before `bee migrate` has run."""
        told = None
        while not self.stopping.is_set():
            try:
                self.recovery.database.run(schema.require_current)
                with self.store.explained():
                    self.store.require_fit()
                    self.store.recognise_server()
                self._register()
                return
            except Unusable:
                raise
            except Unavailable as error:
                if str(error) != told:
                    _log.warning("waiting for servers", cause=(told := str(error)))
                time.sleep(0.1)

    def start(self) -> None:
        Runtime._current = self
        gc.freeze()  # So that a full collection need not walk every module.
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Call once the pool has finished its turns."""
        self._browser.close()
        self._stopped.set()
        with suppress(redis.RedisError):
            self.frontier.wake_leader()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(timeout=10)
        self._sender.shutdown()
        self.consumer_threads.shutdown()
        try:
            self.metrics.flush(self.store)
            self._leader.step_down()
            self._leader_database.run(workers.deregister, self.id)
        except (Unavailable, redis.RedisError) as error:
            _log.warning("left claims to recovery", cause=str(error))
        self.http.close()

    def _handlers(self) -> dict[str, Handler]:
        fetcher = Fetcher(self.http, self.database, self.metrics)
        http = HttpEngine(fetcher, self.frontier)
        self._browser = browser = LazyBrowser(fetcher, self.frontier, self.settings, self.stopping)
        reader = SourceReader(fetcher, self.frontier, self.stopping)
        runners: dict[str, TaskRunner] = dict.fromkeys(DISCOVERY_QUEUES, reader)
        runners |= {
            queue: http if engine == Engine.HTTP else browser
            for queue, (engine, _) in TIER_QUEUES.items()
        }
        handlers: dict[str, Handler] = {}
        for queues, size in pools_of(self.settings):
            slots = threading.Semaphore(size)
            handlers |= {queue: Handler(runners[home_of(queue)], slots) for queue in queues}
        return handlers

    def _send(self, booking: Booking) -> None:
        self._sender.submit(self._publish, booking)

    def _repeat(self, step: Callable[[], float]) -> None:
        """These threads outlive every fault, and say so once for each."""
        pause, told = 0.0, None
        while not self._stopped.wait(pause):
            try:
                pause, told = step(), None
            except (Unavailable, redis.RedisError) as error:
                full_disk.note(self.store, error)
                if type(error) is not told:
                    _log.warning("server out of reach", step=step.__name__, cause=str(error))
                pause, told = 0.5, type(error)
            except Exception:
                _log.exception("unexpected error", step=step.__name__)
                pause = 1

    def _heartbeat(self) -> float:
        """Touches only Redis, so that a slow database cannot cost this worker its leases."""
        info = WorkerInfo(
            id=self.id,
            group=self.settings.worker_group or self.id,
            capacity=self.settings.max_consumers,
            limits={engine: self.settings.engine_limit(engine) for engine in self._engines},
            memory_use=memory_use(),
            connections_in_use=self.database.in_use,
            connection_budget=_SHARED_CONNECTIONS,
        )
        if not self.frontier.renew(info):
            self._registered.clear()
            self.frontier.wake_leader()
        self._leader.keep_lead_through_a_long_round()
        self.metrics.flush(self.store)
        self._contexts.forget_old()
        return min(_HEARTBEAT, self.settings.lease_seconds / 5)

    def _lead(self) -> float:
        if not self._registered.is_set():
            self._register()
        return self._leader.round()

    def _register(self) -> None:
        self._leader_database.run(workers.register, self.id)
        self._registered.set()

    def _recover_if_leading(self) -> float:
        if self._leader.leads_jobs:
            self.recovery.recover()
        return min(_RECOVERY_EVERY, self.settings.lease_seconds / 2)

    def _retry_quarantined_jobs(self) -> float:
        """On recovery's connection, where waiting for a lock holds up no other job."""
        if self._leader.leads:
            self._leader.scans.catch_up(self.recovery.database)
            recorder.write_quarantined(self.frontier, self.recovery.database)
        return 0.3 if self._leader.leads_jobs and not self._leader.is_steady else 2

    def _show_jobs_if_leading(self) -> float:
        return self._job_events.show_news() if self._leader.leads else 2
