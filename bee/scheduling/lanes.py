"""A worker's dealings with the frontier: taking work and lanes, and keeping them leased."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import redis
import tenacity

from bee.model.states import WaitReason
from bee.model.work import Outcome, Stream, Work
from bee.policy.retry import Feedback, Signal
from bee.scheduling import wire
from bee.scheduling.store import Store

UNUSED = Feedback(Signal.UNUSED)


class Intent(StrEnum):
    ARRIVE = "arrive"
    CONTINUE = "continue"
    LEAVE = "leave"
    """End the turn; another may be booked."""
    DECLINE = "decline"
    """The message came to a worker with no slot for it."""


class Call(NamedTuple):
    """A consumer whose turn is booked, and whose message must now be sent."""

    queue: str
    consumer: str
    countdown: float


@dataclass(slots=True)
class Ticket:
    id: str
    stream: Stream
    domain: str | None
    """The domain whose lane it holds, until that is freed."""
    epoch: str


class Grant(NamedTuple):
    ticket: Ticket
    work: Work
    waited: float
    waited_for: WaitReason


class Report(NamedTuple):
    """What became of a grant: an outcome, or more to do, or neither if it is already stored."""

    feedback: Feedback = UNUSED
    outcome: Outcome | None = None
    again: Work | None = None
    again_in: float = 0


class Step(NamedTuple):
    grant: Grant | None
    countdown: float | None
    """With no grant: when to come back, or None to retire."""


class Lanes:
    """Shared by a worker's threads. `send` publishes the message of a booked consumer."""

    def __init__(
        self, store: Store, worker_id: str, lease: float, send: Callable[[Call], None]
    ) -> None:
        self._store = store
        self._worker_id = worker_id
        self._lease_ms = round(lease * 1000)
        self._send = send
        self._serial = itertools.count()
        self._tickets: dict[str, Ticket] = {}
        self._consumers: dict[str, str] = {}

    def new_id(self) -> str:
        return f"{self._worker_id}/{next(self._serial)}"

    def step(
        self, queue: str, consumer: str, intent: Intent, last: tuple[Ticket, Report] | None = None
    ) -> Step:
        """Hand in the last report, and take the next work if the intent is to."""
        handed_in: tuple[str | bytes | float, ...]
        handed_in = _report_arguments(*last) if last else ("", "", "", 0, 0, "", "", 0)
        ticket_id = self.new_id()
        arguments: tuple[str | bytes | float, ...] = (
            queue,
            consumer,
            intent,
            ticket_id,
            self._lease_ms,
            *handed_in,
        )
        try:
            try:
                reply = json.loads(self._store.run("step", *arguments))
            except (redis.ConnectionError, redis.TimeoutError):
                if last is None:
                    raise
                reply = self._insist(queue, consumer, Intent.LEAVE, *arguments[3:])
        finally:
            self._consumers.pop(consumer, None)
            if last:
                del self._tickets[last[0].id]
        grant = None
        if "grant" in reply:
            stream, domain, item, waited_ms, reason = reply["grant"]
            ticket = Ticket(ticket_id, Stream.parse(stream), domain, reply["epoch"])
            grant = Grant(ticket, wire.decode_work(item), waited_ms / 1000, WaitReason(reason))
            self._tickets[ticket_id] = ticket
            self._consumers[consumer] = queue
        self.send_all(reply.get("calls", ()))
        countdown = reply.get("countdown")
        return Step(grant, None if countdown is None else countdown / 1000)

    def take_lane(self, stream: Stream, domain: str) -> Ticket | float | None:
        """A lane, or the seconds until there may be one, or None if the job may not go on now."""
        ticket_id = self.new_id()
        reply = json.loads(
            self._store.run("take_lane", ticket_id, str(stream), domain, self._lease_ms)
        )
        if "epoch" not in reply:
            return reply["wait"] / 1000 if reply else None
        ticket = self._tickets[ticket_id] = Ticket(ticket_id, stream, domain, reply["epoch"])
        return ticket

    def free_lane(
        self, ticket: Ticket, feedback: Feedback, crawl_delay: tuple[str, float] | None = None
    ) -> None:
        """Free the lane of a grant that is not done yet."""
        site, delay = (crawl_delay[0], crawl_delay[1] * 1000) if crawl_delay else ("", "")
        calls = self._store.run("free_lane", ticket.id, *_feedback_arguments(feedback), site, delay)
        ticket.domain = None
        self.send_all(json.loads(calls))

    def return_lane(
        self, ticket: Ticket, feedback: Feedback, crawl_delay: tuple[str, float] | None = None
    ) -> None:
        """Free a lane that `take_lane` gave."""
        try:
            self.free_lane(ticket, feedback, crawl_delay)
        finally:
            del self._tickets[ticket.id]

    def renew(self, profile: str) -> bool:
        """Renew every lease of this worker. Return whether the fleet still knew of it."""
        beat = {
            "worker": self._worker_id,
            "profile": profile,
            "lease": self._lease_ms,
            "tickets": [
                (t.id, str(t.stream), t.domain, t.epoch) for t in self._tickets.copy().values()
            ],
            "consumers": [(queue, consumer) for consumer, queue in self._consumers.copy().items()],
        }
        return bool(self._store.run("heartbeat", json.dumps(beat)))

    def send_all(self, calls: list[tuple[str, str, float]]) -> None:
        for queue, consumer, countdown_ms in calls:
            self._send(Call(queue, consumer, countdown_ms / 1000))

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type((redis.ConnectionError, redis.TimeoutError)),
        stop=tenacity.stop_after_delay(10),
        wait=tenacity.wait_random(0.2, 0.6),
        reraise=True,
    )
    def _insist(self, *arguments: str | bytes | float) -> dict[str, list[object]]:
        """Handing in twice is harmless, and saves repeating the request."""
        reply: dict[str, list[object]] = json.loads(self._store.run("step", *arguments))
        return reply


def _feedback_arguments(feedback: Feedback) -> tuple[str, float, float]:
    return feedback.signal, feedback.pause * 1000, feedback.latency_ms


def _report_arguments(ticket: Ticket, report: Report) -> tuple[str | bytes | float, ...]:
    return (
        ticket.id,
        str(ticket.stream),
        *_feedback_arguments(report.feedback),
        wire.encode_outcome(report.outcome) if report.outcome else "",
        wire.encode_work(report.again) if report.again else "",
        report.again_in * 1000,
    )
