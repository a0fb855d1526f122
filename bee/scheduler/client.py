"""A worker's dealings with the frontier: taking work and lanes, and keeping them leased."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import redis
import tenacity
from pydantic_core import from_json, to_json

from bee.scheduler.batching import Batcher
from bee.scheduler.feedback import Feedback, Signal
from bee.scheduler.job_queues import Scheduler
from bee.scheduler.queues import FRONTIER_QUEUES, SLOW_TWINS, JobQueue, WaitReason
from bee.scheduler.registry import WorkerInfo
from bee.scheduler.store import Argument, RedisStore

UNUSED = Feedback(Signal.UNUSED)
_LOST_CONNECTION = (redis.ConnectionError, redis.TimeoutError, redis.OutOfMemoryError)
_RETRYING = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type(_LOST_CONNECTION),
    stop=tenacity.stop_after_delay(10),
    wait=tenacity.wait_random(0.2, 0.6),
    reraise=True,
)


class Intent(StrEnum):
    ARRIVE = "arrive"
    CONTINUE = "continue"
    LEAVE = "leave"
    """End the turn; another may be booked."""
    DECLINE = "decline"
    """The message came to a worker with no slot for it."""


class Booking(NamedTuple):
    """A consumer that the frontier expects on a queue, after so many seconds."""

    queue: str
    consumer: str
    countdown: float
    awaited: str | None = None
    """The domain whose cooldown it waits out."""
    born: float | None = None
    """When it was first booked, unless that is now."""


@dataclass(slots=True)
class Lease:
    id: str
    job_queue: JobQueue
    domain: str | None
    """The domain whose lane it holds, until that is freed."""
    epoch: str
    elsewhere: "Lease | None" = None
    """A lane on another domain, taken in place of its own."""

    @property
    def has_a_lane(self) -> bool:
        return bool((self.elsewhere or self).domain)


class Taken(NamedTuple):
    """An item that a consumer has been given, with a lane."""

    lease: Lease
    item: str
    waited: float
    waited_for: WaitReason


class Done(NamedTuple):
    """What a consumer hands back. `result` goes to the outbox, and `item` is queued again."""

    lease: Lease
    feedback: Feedback
    result: bytes
    item: bytes
    again_in: float
    is_stalled: bool


class SchedulerClient(Scheduler):
    """Shared by a worker's threads. `send` publishes the message of a booked consumer."""

    def __init__(
        self,
        store: RedisStore,
        worker_id: str,
        lease_seconds: float,
        send: Callable[[Booking], None],
    ) -> None:
        super().__init__(store)
        self.worker_id = worker_id
        self._lease_ms = round(lease_seconds * 1000)
        self._send = send
        self._steps = Batcher(self._run_steps)
        self._serial = itertools.count()
        self._leases: dict[str, Lease] = {}
        self._consumers: dict[str, str] = {}

    def new_id(self) -> str:
        return f"{self.worker_id}/{next(self._serial)}"

    def exchange(
        self, queue: str, consumer: str, intent: Intent, last: Done | None
    ) -> tuple[Taken | None, list[Booking]]:
        """Hand back the last item, and take the next if the intent is to.

        The caller sees to the bookings. With no item, one of them may be its own.
        """
        lease_id = self.new_id()
        asked: dict[str, object] = {"queue": queue, "consumer": consumer, "next_lease": lease_id}
        outcome = again = b""
        if last:
            outcome, again = last.result, last.item
            asked["last"] = _feedback_arguments(last.feedback) | {
                "lease": last.lease.id,
                "again_in": last.again_in * 1000,
                "stalled": last.is_stalled,
            }

        def run(intent: Intent) -> Any:
            return self._steps.ask((to_json(asked | {"intent": intent}), outcome, again))

        try:
            try:
                reply = run(intent)
            except _LOST_CONNECTION:
                if last is None:
                    raise
                # Completing twice is harmless, and saves repeating the request.
                reply = _RETRYING.copy()(run, Intent.LEAVE)
        finally:
            self._consumers.pop(consumer, None)
            if last:
                del self._leases[last.lease.id]
        taken = None
        if "grant" in reply:
            job_queue, domain, item, waited_ms, reason = reply["grant"]
            lease = Lease(lease_id, JobQueue.parse(job_queue), domain, reply["epoch"])
            taken = Taken(lease, item, waited_ms / 1000, WaitReason(reason))
            self._leases[lease_id] = lease
            self._consumers[consumer] = queue
        return taken, _bookings(reply["bookings"])

    def move_to_slow_twin(self, queue: str, consumer: str, job_queue: JobQueue) -> None:
        bookings = self.store.run(
            "slow_request",
            queue=queue,
            consumer=consumer,
            job_queue=str(job_queue),
            prefix=self.new_id(),
        )
        self._consumers[consumer] = SLOW_TWINS[queue]
        self._send_all(bookings)

    def take_lane(self, job_queue: JobQueue, domain: str) -> Lease | float | None:
        """A lane, or the seconds until there may be one, or None if the job may not go on now."""
        lease_id = self.new_id()
        reply = json.loads(
            self.store.run(
                "take_lane",
                lease=lease_id,
                job_queue=str(job_queue),
                domain=domain,
                lease_ms=self._lease_ms,
            )
        )
        if "epoch" not in reply:
            return reply["wait"] / 1000 if reply else None
        lease = self._leases[lease_id] = Lease(lease_id, job_queue, domain, reply["epoch"])
        return lease

    def free_lane(
        self, lease: Lease, feedback: Feedback, crawl_delay: tuple[str, float] | None = None
    ) -> None:
        """Free the lane of a grant that is not done yet."""
        arguments = _feedback_arguments(feedback)
        if crawl_delay:
            arguments |= {"site": crawl_delay[0], "delay": crawl_delay[1] * 1000}
        bookings = self.store.run("free_lane", lease=lease.id, **arguments)
        lease.domain = None
        self._send_all(bookings)

    def return_lane(
        self, lease: Lease, feedback: Feedback, crawl_delay: tuple[str, float] | None = None
    ) -> None:
        """Free a lane that `take_lane` gave."""
        try:
            self.free_lane(lease, feedback, crawl_delay)
        finally:
            del self._leases[lease.id]

    def renew(self, info: WorkerInfo) -> bool:
        """Renew every lease of this worker. Return whether the fleet still knew of it."""
        leases = self._leases.copy().values()
        beat = {
            "worker": self.worker_id,
            "info": info.encode(),
            "lease_ms": self._lease_ms,
            "leases": [(one.id, str(one.job_queue), one.domain, one.epoch) for one in leases],
            "consumers": [(queue, consumer) for consumer, queue in self._consumers.copy().items()],
        }
        return bool(self.store.run("heartbeat", json.dumps(beat)))

    def lead_for(self, seconds: float) -> bool:
        """Take or renew the lead, unless another worker has it."""
        return bool(self.store.run("lead", worker=self.worker_id, lease_ms=round(seconds * 1000)))

    def reap_and_spawn(self) -> None:
        """Free what dead workers held, and send consumers for work that has none."""
        bookings = self.store.run("tick", self.new_id(), self._lease_ms, *FRONTIER_QUEUES)
        self._send_all(bookings)

    def _run_steps(self, steps: list[tuple[bytes, bytes, bytes]]) -> list[Any]:
        replies: list[Any] = from_json(
            self.store.run("step", self._lease_ms, *itertools.chain(*steps))
        )
        return replies

    def _send_all(self, encoded: str) -> None:
        for booking in _bookings(json.loads(encoded)):
            self._send(booking)


def _bookings(rows: list[Any]) -> list[Booking]:
    return [Booking(queue, consumer, ms / 1000, *rest) for queue, consumer, ms, *rest in rows]


def _feedback_arguments(feedback: Feedback) -> dict[str, Argument]:
    signal, pause, latency_ms, miss_ms, is_stale = feedback
    arguments: dict[str, Argument] = {
        "signal": signal,
        "pause": pause * 1000,
        "latency": latency_ms,
    }
    if miss_ms is not None:
        arguments["miss"] = miss_ms
    if is_stale:
        arguments["stale"] = 1
    return arguments
