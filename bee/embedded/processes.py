"""The stack's processes, found and stopped by id even once their supervisor is dead."""

import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import psutil

from bee.embedded.state import State


class Role(StrEnum):
    SUPERVISOR = "supervisor"
    INITDB = "initdb"
    POSTGRES = "postgresql"
    REDIS = "redis"
    WORKER = "worker"
    BEAT = "beat"
    API = "api"
    FLOWER = "flower"


WORKER_GRACE = 35
"""Seconds for a worker to finish the requests it has in flight."""
_SERVERS = (Role.POSTGRES, Role.REDIS, Role.INITDB)


@dataclass(frozen=True)
class Started:
    """A process that the stack started. The start time tells it from a later one with its pid."""

    role: Role
    pid: int
    start_time: float

    @classmethod
    def of(cls, role: Role, pid: int) -> Self:
        return cls(role, pid, _start_time(psutil.Process(pid)))

    def find(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(_start_time(process) - self.start_time) < 0.005 and _is_alive(process):
                return process
        return None


def recorded(state: State) -> list[Started]:
    return [Started(Role(role), pid, start_time) for role, pid, start_time in state.processes]


def stop_all(targets: Sequence[Started], worker_grace: float) -> None:
    """Workers go first, so that they can still write their results."""
    stop([one for one in targets if one.role not in (*_SERVERS, Role.SUPERVISOR)], worker_grace)
    stop([one for one in targets if one.role in _SERVERS], 20)


def stop(targets: Sequence[Started], grace: float) -> None:
    """Ask them to stop. After `grace` seconds, kill them and their descendants."""
    asked = list(filter(None, map(ask_to_stop, targets)))
    try:
        _wait(asked, grace)
    finally:  # Also on a second Ctrl-C. Leases give a killed worker's tasks to the next one.
        for process in filter(_is_alive, asked):
            with suppress(psutil.NoSuchProcess):
                for member in (process, *process.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
    _wait(asked, 5)


def ask_to_stop(started: Started) -> psutil.Process | None:
    if process := started.find():
        with suppress(psutil.NoSuchProcess):
            # On SIGTERM, PostgreSQL would wait for every client to leave.
            process.send_signal(signal.SIGINT if started.role is Role.POSTGRES else signal.SIGTERM)
            process.resume()
    return process


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    # Not psutil.wait_procs: where nothing reaps orphans, as in many containers, it never returns.
    deadline = time.monotonic() + seconds
    while (processes := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _start_time(process: psutil.Process) -> float:
    # Linux counts from the boot, so its start times move whenever the clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
