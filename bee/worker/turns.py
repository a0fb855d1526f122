"""A turn: one Celery message serves, for about a second, every lane of its queue that falls due.

A message costs several times what a request does. So while a turn has a request in flight, it
starts further consumers itself. With none in flight it ends, and waits as a countdown.
"""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress

from bee.scheduler.client import Booking, Intent
from bee.worker.consumer import Consumers, Requests

_TURN_SECONDS = 1.0
"""After this, each consumer goes on by its own message, which spreads them over the workers."""
_MOST_AT_ONCE = 6
"""More go by message. Or a job with no cooldown would run on one worker for its first second."""
_ELSEWHERE_IN = 0.05


class Turn:
    """`send` publishes the message of a booked consumer."""

    def __init__(
        self,
        consumers: Consumers,
        threads: Executor,
        stopping: threading.Event,
        send: Callable[[Booking], None],
    ) -> None:
        self._consumers = consumers
        self._threads = threads
        self._stopping = stopping
        self._send = send
        self._ends_at = time.monotonic() + _TURN_SECONDS
        self._news: queue.SimpleQueue[Booking | Future[Requests]] = queue.SimpleQueue()
        self._waiting: list[tuple[float, Booking]] = []
        self._running: set[Future[Requests]] = set()
        self._error: BaseException | None = None
        self.requests = Requests()
        self.sent: list[Booking] = []

    def take(self, first: Booking) -> None:
        if not self._start(first):
            self._decline(first)
        while self._running:
            with suppress(queue.Empty):
                self._take_in(self._news.get(timeout=self._seconds_to_wait()), first.queue)
            self._start_or_send_on()
        if self._error:
            raise self._error

    def _is_over(self) -> bool:
        return time.monotonic() >= self._ends_at or self._stopping.is_set()

    def _start(self, booking: Booking) -> bool:
        is_full = len(self._running) >= _MOST_AT_ONCE
        if is_full or self._is_over() or not self._consumers.take_a_slot(booking.queue):
            return False
        run = self._threads.submit(self._consumers.consume, booking, self._is_over, self._news.put)
        self._running.add(run)
        run.add_done_callback(self._news.put)
        return True

    def _decline(self, booking: Booking) -> None:
        step = self._consumers.frontier.step(booking.queue, booking.consumer, Intent.DECLINE)
        for one in step.bookings:
            is_own = one.consumer == booking.consumer
            countdown = max(one.countdown, _ELSEWHERE_IN * is_own)
            self._send_on(one._replace(countdown=countdown, born=booking.born if is_own else None))

    def _seconds_to_wait(self) -> float | None:
        due = min((at for at, _ in self._waiting), default=None)
        return None if due is None else max(min(due, self._ends_at) - time.monotonic(), 0)

    def _take_in(self, news: Booking | Future[Requests], own_queue: str) -> None:
        if isinstance(news, Future):
            self._running.remove(news)
            if error := news.exception():
                self._error = self._error or error
            else:
                self.requests.update(news.result())
        elif news.queue == own_queue:
            self._waiting.append((time.monotonic() + news.countdown, news))
        else:
            self._send_on(news)

    def _start_or_send_on(self) -> None:
        waiting, self._waiting = sorted(self._waiting, key=lambda one: one[0]), []
        for at, booking in waiting:
            left = at - time.monotonic()
            if left > 0 and self._running and not self._is_over():
                self._waiting.append((at, booking))
            elif left > 0 or not self._start(booking):
                self._send_on(booking._replace(countdown=max(left, 0)))

    def _send_on(self, booking: Booking) -> None:
        self.sent.append(booking)
        self._send(booking)
