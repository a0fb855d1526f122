"""Keeping a busy worker's threads on one core.

Python runs one thread at a time, and a request lets go of that lock some twenty times. With a
second core at hand, each time wakes another thread there, and the switches add to a page's cost.
"""

import os
import random
import threading
import time
from contextlib import suppress

import psutil

_EVERY, _EVERY_IF_IDLE = 0.25, 1.0
_BUSY = 0.3
"""A share of one core. Below it, switches are rare, and any free core answers sooner."""
_WORTH_A_MOVE = 0.25
_ALL = frozenset(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ())
"""Empty on a system that cannot place threads, such as macOS."""
_exempt: set[int] = set()


def use_every_core() -> None:
    """For a thread that starts programs, as they inherit its cores."""
    _exempt.add(threading.get_native_id())
    _place(0, _ALL)


class CoreChooser:
    def __init__(self) -> None:
        self._cores = _ALL
        self._last = _sample()

    def choose_a_core(self) -> float:
        """Return the seconds until it is next wanted."""
        (then, used_then, idle_then), self._last = self._last, _sample()
        now, used, idle = self._last
        load = (used - used_then) / (now - then)
        known = _ALL & idle.keys() & idle_then.keys()
        room = {core: (idle[core] - idle_then[core]) / (now - then) for core in known}
        cores = self._best(room, load) if load >= _BUSY and room else _ALL
        if cores != self._cores:
            self._cores = cores
            for thread in threading.enumerate():
                if thread.native_id and thread.native_id not in _exempt:
                    _place(thread.native_id, cores)
        return _EVERY if load > _BUSY / 2 else _EVERY_IF_IDLE

    def _best(self, room: dict[int, float], load: float) -> frozenset[int]:
        best, own = max(room, key=room.__getitem__), min(self._cores)
        # By chance, or two workers on one core would both leave it for the same other.
        moves = _is_crowded(load, room.get(own, 0), room[best]) and random.random() < 0.5
        return frozenset([best]) if self._cores == _ALL or moves else self._cores


def _is_crowded(load: float, idle_here: float, idle_elsewhere: float) -> bool:
    """The other core need not have room for all of the load, as the servers there can move."""
    by_others = 1 - idle_here - load
    return min(by_others, idle_elsewhere - idle_here) > _WORTH_A_MOVE


def _place(thread: int, cores: frozenset[int]) -> None:
    if cores:
        with suppress(OSError):  # The thread has ended, or the container forbids this.
            os.sched_setaffinity(thread, cores)
            # On one core, a thread that wakes waits its turn, as its waker still holds the lock.
            policy = os.SCHED_OTHER if cores == _ALL else os.SCHED_BATCH
            os.sched_setscheduler(thread, policy, os.sched_param(0))


def _sample() -> tuple[float, float, dict[int, float]]:
    idle = {core: times.idle for core, times in enumerate(psutil.cpu_times(percpu=True))}
    return time.monotonic(), time.process_time(), idle
