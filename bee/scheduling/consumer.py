"""A consumer's turn: for about a second, whichever request of its queue is ready."""

import threading
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import redis
import structlog

from bee.engines import visits
from bee.engines.visits import Visitor
from bee.errors import Unavailable
from bee.model.states import WaitReason
from bee.policy.retry import Failure, Feedback, Signal
from bee.scheduling.briefings import Briefings
from bee.scheduling.lanes import Grant, Intent, Lanes, Report
from bee.scheduling.meter import Meter

_TURN_SECONDS = 1.0
_ELSEWHERE_IN = 0.05
_log = structlog.get_logger(__name__)


class Station(NamedTuple):
    """How this worker serves a queue. The queues of one engine share its slots."""

    visitor: Visitor
    slots: threading.Semaphore


class Turn(NamedTuple):
    requests: int
    countdown: float | None
    """When the consumer is wanted again, or None if it retires."""


@dataclass(frozen=True, slots=True)
class Consumers:
    lanes: Lanes
    briefings: Briefings
    stations: Mapping[str, Station]
    meter: Meter
    stopping: threading.Event

    def take_turn(self, queue: str, consumer: str) -> Turn:
        station = self.stations[queue]
        if self.stopping.is_set() or not station.slots.acquire(blocking=False):
            countdown = self.lanes.step(queue, consumer, Intent.DECLINE).countdown
            return Turn(0, None if countdown is None else max(countdown, _ELSEWHERE_IN))
        try:
            ends_at = time.monotonic() + _TURN_SECONDS
            requests = 0
            step = self.lanes.step(queue, consumer, Intent.ARRIVE)
            while grant := step.grant:
                report = self._serve(queue, station.visitor, grant)
                requests += 1
                over = time.monotonic() >= ends_at or self.stopping.is_set()
                intent = Intent.LEAVE if over else Intent.CONTINUE
                step = self.lanes.step(queue, consumer, intent, (grant.ticket, report))
            return Turn(requests, step.countdown)
        finally:
            station.slots.release()

    def _serve(self, queue: str, visitor: Visitor, grant: Grant) -> Report:
        """Never raises: whatever happens, the lane and the claim are handed back."""
        started = time.monotonic()
        # After an error it is unknown whether a request went out, so the lane rests.
        unsure = Feedback(Signal.NEUTRAL)
        briefing = None
        try:
            briefing = self.briefings.of(grant.ticket.stream.job_id)
            report = visitor.visit(briefing, grant) if briefing else Report()
        except (Unavailable, redis.RedisError) as error:
            _log.warning("work put back", job=grant.ticket.stream.job_id, error=str(error))
            return Report(unsure, again=grant.work, again_in=1)
        except Exception as error:
            _log.exception("unexpected error", job=grant.ticket.stream.job_id)
            if briefing is None:
                return Report(unsure, again=grant.work, again_in=10)
            reason = f"an error in Bee ({type(error).__name__})"
            failure = Failure(reason, retryable=True, trace=traceback.format_exc())
            result = visits.failed(briefing, grant.work, failure)
            report = visits.report_of(grant, result)._replace(feedback=unsure)
        self._measure(queue, grant, report, time.monotonic() - started)
        return report

    def _measure(self, queue: str, grant: Grant, report: Report, seconds: float) -> None:
        self.meter.observe(seconds, "processing", queue)
        self.meter.observe(grant.waited, "waiting_duration", grant.waited_for)
        if report.outcome and (backoff := report.outcome.result.retry_in) is not None:
            self.meter.observe(backoff, "waiting_duration", WaitReason.RETRY_BACKOFF)
