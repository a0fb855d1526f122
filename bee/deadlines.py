"""Waiting for a server no longer than a caller can. A frozen one defeats psycopg2's time-outs."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")


def within(seconds: float, call: Callable[[], _T]) -> _T:
    """Raises TimeoutError, and leaves the call to end by itself."""
    return _started(call).result(min(seconds, threading.TIMEOUT_MAX))


async def off_the_loop(call: Callable[[], _T]) -> _T:
    """If it is cancelled, it leaves the call to end by itself."""
    return await asyncio.wrap_future(_started(call))


def _started(call: Callable[[], _T]) -> Future[_T]:
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    # No executor, as the interpreter and `asyncio.run` would wait for its threads at their end.
    threading.Thread(target=run, name="bee-deadline", daemon=True).start()
    return future
