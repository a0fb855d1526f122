"""A consumer makes one request after another, for as long as its queue has one that is ready."""

import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import redis
import structlog

from bee.errors import Unavailable
from bee.http.failures import Failure
from bee.jobs.grants import Completion, FrontierClient, Grant
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result
from bee.scheduler import full_disk
from bee.scheduler.client import Booking, Intent
from bee.scheduler.feedback import Feedback, Signal
from bee.scheduler.metrics import Metrics
from bee.scheduler.queues import SLOW_SECONDS, SLOW_TWINS, WaitReason, home_of
from bee.worker import answers
from bee.worker.answers import TaskRunner
from bee.worker.context import JobContexts

_MOVE_AGAIN_IN = 0.2
_log = structlog.get_logger(__name__)


class Handler(NamedTuple):
    """How this worker serves a queue. The queues of one pool share their slots."""

    runner: TaskRunner
    slots: threading.Semaphore


Requests = Counter[tuple[str, str]]
"""Requests made, by domain and job."""


@dataclass(slots=True)
class _Consumer:
    id: str
    queue: str
    serving: tuple[Grant, float] | None = None
    """The request in flight, with the time at which it began."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    """A consumer's queue changes only while it is serving a request."""


@dataclass(frozen=True, slots=True)
class Consumers:
    frontier: FrontierClient
    contexts: JobContexts
    handlers: Mapping[str, Handler]
    metrics: Metrics
    _at_work: dict[int, _Consumer] = field(default_factory=dict)

    def take_a_slot(self, queue: str) -> bool:
        return self.handlers[queue].slots.acquire(blocking=False)

    def consume(
        self, booking: Booking, must_leave: Callable[[], bool], book: Callable[[Booking], None]
    ) -> Requests:
        """Call with a slot, which it gives back. `book` gets every consumer that is booked."""
        consumer = self._at_work[threading.get_ident()] = _Consumer(booking.consumer, booking.queue)
        runner, home = self.handlers[booking.queue].runner, home_of(booking.queue)
        born, requests = booking.born or time.time(), Requests()
        try:
            grant, bookings = self.frontier.step(consumer.queue, consumer.id, Intent.ARRIVE)
            while grant:
                for other in bookings:
                    book(other)
                requests[str(grant.lease.domain), grant.lease.job_queue.job_id] += 1
                consumer.serving = grant, time.monotonic()
                last = grant.lease, self._serve(home, runner, grant)
                with consumer.lock:
                    consumer.serving = None
                intent = Intent.LEAVE if must_leave() else Intent.CONTINUE
                grant, bookings = self.frontier.step(consumer.queue, consumer.id, intent, last)
        finally:
            del self._at_work[threading.get_ident()]
            self.handlers[consumer.queue].slots.release()
        for one in bookings:
            book(one._replace(born=born) if one.consumer == consumer.id else one)
        if all(one.consumer != consumer.id for one in bookings):
            self.metrics.observe(time.time() - born, "consumer_lifetime")
        return requests

    def move_slow_requests(self) -> float:
        """Free the slot and the quota of each. Return the seconds until there may be another."""
        wait = SLOW_SECONDS
        for consumer in self._at_work.copy().values():
            with consumer.lock:
                if consumer.serving and consumer.queue in SLOW_TWINS:
                    grant, since = consumer.serving
                    left = since + SLOW_SECONDS - time.monotonic()
                    # Without a lane it is parsing or writing, which more threads would not help.
                    if left > 0 or not (grant.lease.has_a_lane and self._move(consumer, grant)):
                        wait = min(wait, left if left > 0 else _MOVE_AGAIN_IN)
        return wait

    def _move(self, consumer: _Consumer, grant: Grant) -> bool:
        queue, twin = consumer.queue, SLOW_TWINS[consumer.queue]
        if not self.take_a_slot(twin):
            return False
        consumer.queue = twin
        self.handlers[queue].slots.release()
        self.frontier.move_to_slow_twin(queue, consumer.id, grant.lease.job_queue)
        return True

    def _serve(self, queue: str, runner: TaskRunner, grant: Grant) -> Completion:
        """Never raises: whatever happens, the lane and the claim are handed back."""
        started = time.monotonic()
        # After an error it is unknown whether a request went out, so the lane rests.
        unsure = Feedback(Signal.NEUTRAL)
        job = None
        try:
            job = self.contexts.of(grant.lease.job_queue.job_id, grant.work.options_version)
            if job and job.options_version > grant.work.options_version:
                return answers.completion_of(grant, Result(TaskStatus.PENDING, attempted=False))
            completion = runner.run(job, grant) if job else Completion()
        except (Unavailable, redis.RedisError) as error:
            full_disk.note(self.frontier.store, error)
            _log.warning("work put back", job=grant.lease.job_queue.job_id, error=str(error))
            return Completion(unsure, again=grant.work, again_in=1)
        except Exception as error:
            _log.exception("unexpected error", job=grant.lease.job_queue.job_id)
            if job is None:
                return Completion(unsure, again=grant.work, again_in=10)
            reason = f"an error in Bee ({type(error).__name__})"
            failure = Failure(reason, retryable=True, trace=traceback.format_exc())
            result = answers.failed(job, grant.work, failure)
            completion = answers.completion_of(grant, result)._replace(feedback=unsure)
        self._measure(queue, grant, completion, time.monotonic() - started)
        return completion

    def _measure(self, queue: str, grant: Grant, completion: Completion, seconds: float) -> None:
        self.metrics.observe(seconds, "processing", queue)
        self.metrics.observe(grant.waited, "waiting_duration", grant.waited_for)
        if completion.outcome and (backoff := completion.outcome.result.retry_in) is not None:
            self.metrics.observe(backoff, "waiting_duration", WaitReason.RETRY_BACKOFF)
