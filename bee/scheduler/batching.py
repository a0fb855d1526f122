"""One call to Redis for all the threads that want one at the same moment."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

_Question = TypeVar("_Question")
_Answer = TypeVar("_Answer")


@dataclass(slots=True)
class _Call(Generic[_Question, _Answer]):
    question: _Question
    outcome: _Answer | BaseException | None = None
    """Still None on waking, if it is this thread's turn to send."""
    wake: threading.Lock = field(default_factory=threading.Lock)


class Batcher(Generic[_Question, _Answer]):
    """Nobody waits for a batch to fill. Those who come while one is under way form the next."""

    def __init__(self, ask: Callable[[list[_Question]], Sequence[_Answer]]) -> None:
        self._ask = ask
        self._lock = threading.Lock()
        self._waiting: list[_Call[_Question, _Answer]] = []
        self._is_sending = False

    def ask(self, question: _Question) -> _Answer:
        call: _Call[_Question, _Answer] = _Call(question)
        call.wake.acquire()
        with self._lock:
            self._waiting.append(call)
            must_wait, self._is_sending = self._is_sending, True
        if must_wait:
            call.wake.acquire()
        if call.outcome is None:
            self._send()
        if isinstance(call.outcome, BaseException):
            raise call.outcome
        assert call.outcome is not None
        return call.outcome

    def _send(self) -> None:
        with self._lock:
            batch, self._waiting = self._waiting, []
        outcomes: Sequence[_Answer | BaseException]
        try:
            outcomes = self._ask([call.question for call in batch])
        except BaseException as error:
            outcomes = [error] * len(batch)
        for index, call in enumerate(batch):
            call.outcome = outcomes[index]
            call.wake.release()
        with self._lock:
            self._is_sending = bool(self._waiting)
            if self._waiting:
                self._waiting[0].wake.release()
