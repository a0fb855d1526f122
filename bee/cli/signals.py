"""Ctrl-C and SIGTERM: at once by default, and at a safe point where a job is at stake."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# `timeout` and some launchers deliver one signal twice: to the process, and to its group.
_ECHO_SECONDS = 1.0


class Stopped(BaseException):
    """A signal asked the command to end. No `except Exception` on the way may swallow it."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)
        self.exit_status = 128 + number
        super().__init__(f"Stopped by {self.signal.name}.")


def raise_on_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, _raise)


def _raise(number: int, frame: FrameType | None) -> None:
    raise Stopped(number)


class StopRequest:
    """Remembers the first signal. One that insists, later, is raised wherever it lands."""

    def __init__(self) -> None:
        self.stop: Stopped | None = None
        self._asked_at = 0.0

    def note(self, number: int, frame: FrameType | None) -> None:
        if self.stop is None:
            self.stop, self._asked_at = Stopped(number), time.monotonic()
        elif time.monotonic() - self._asked_at > _ECHO_SECONDS:
            raise Stopped(number)


@contextmanager
def signals_deferred() -> Iterator[StopRequest]:
    request = StopRequest()
    previous = {number: signal.signal(number, request.note) for number in _SIGNALS}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
