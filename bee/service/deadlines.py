"""Waiting for a server no longer than a caller can. A frozen one defeats psycopg2's time-outs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")


def within(seconds: float, call: Callable[[], _T]) -> _T:
    """Raises TimeoutError, and leaves the call to end by itself."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    # No executor, as the interpreter would wait for its threads at exit.
    threading.Thread(target=run, name="bee-deadline", daemon=True).start()
    return future.result(seconds)
