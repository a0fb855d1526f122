"""Waiting for a condition, in place of sleeping for a guessed time."""

import time


def eventually(predicate, timeout=30, interval=0.05):
    """Return the first truthy value of `predicate()`, or fail after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            name = getattr(predicate, "__qualname__", predicate)
            raise AssertionError(f"{name} still gave {value!r} after {timeout} s")
        time.sleep(interval)
    return value
