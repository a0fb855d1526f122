"""A consumer's turn: for about a second, whichever request of its queue is ready."""

import threading
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import redis
import structlog

from bee.errors import Unavailable
from bee.frontier.client import Completion, FrontierClient, Grant, Intent
from bee.frontier.metrics import Metrics
from bee.model.states import WaitReason
from bee.policy.retry import Failure, Feedback, Signal
from bee.worker import visits
from bee.worker.context import JobContexts
from bee.worker.visits import Visitor

_TURN_SECONDS = 1.0
_ELSEWHERE_IN = 0.05
_log = structlog.get_logger(__name__)


class Handler(NamedTuple):
    """How this worker serves a queue. The queues of one engine share its slots."""

    visitor: Visitor
    slots: threading.Semaphore


class Turn(NamedTuple):
    requests: int
    countdown: float | None
    """When the consumer is wanted again, or None if it retires."""


@dataclass(frozen=True, slots=True)
class Consumers:
    frontier: FrontierClient
    contexts: JobContexts
    handlers: Mapping[str, Handler]
    metrics: Metrics
    stopping: threading.Event

    def take_turn(self, queue: str, consumer: str) -> Turn:
        handler = self.handlers[queue]
        if self.stopping.is_set() or not handler.slots.acquire(blocking=False):
            countdown = self.frontier.step(queue, consumer, Intent.DECLINE).countdown
            return Turn(0, None if countdown is None else max(countdown, _ELSEWHERE_IN))
        try:
            ends_at = time.monotonic() + _TURN_SECONDS
            requests = 0
            step = self.frontier.step(queue, consumer, Intent.ARRIVE)
            while grant := step.grant:
                completion = self._serve(queue, handler.visitor, grant)
                requests += 1
                over = time.monotonic() >= ends_at or self.stopping.is_set()
                intent = Intent.LEAVE if over else Intent.CONTINUE
                step = self.frontier.step(queue, consumer, intent, (grant.lease, completion))
            return Turn(requests, step.countdown)
        finally:
            handler.slots.release()

    def _serve(self, queue: str, visitor: Visitor, grant: Grant) -> Completion:
        """Never raises: whatever happens, the lane and the claim are handed back."""
        started = time.monotonic()
        # After an error it is unknown whether a request went out, so the lane rests.
        unsure = Feedback(Signal.NEUTRAL)
        job = None
        try:
            job = self.contexts.of(grant.lease.stream.job_id)
            completion = visitor.visit(job, grant) if job else Completion()
        except (Unavailable, redis.RedisError) as error:
            _log.warning("work put back", job=grant.lease.stream.job_id, error=str(error))
            return Completion(unsure, again=grant.work, again_in=1)
        except Exception as error:
            _log.exception("unexpected error", job=grant.lease.stream.job_id)
            if job is None:
                return Completion(unsure, again=grant.work, again_in=10)
            reason = f"an error in Bee ({type(error).__name__})"
            failure = Failure(reason, retryable=True, trace=traceback.format_exc())
            result = visits.failed(job, grant.work, failure)
            completion = visits.completion_of(grant, result)._replace(feedback=unsure)
        self._measure(queue, grant, completion, time.monotonic() - started)
        return completion

    def _measure(self, queue: str, grant: Grant, completion: Completion, seconds: float) -> None:
        self.metrics.observe(seconds, "processing", queue)
        self.metrics.observe(grant.waited, "waiting_duration", grant.waited_for)
        if completion.outcome and (backoff := completion.outcome.result.retry_in) is not None:
            self.metrics.observe(backoff, "waiting_duration", WaitReason.RETRY_BACKOFF)
