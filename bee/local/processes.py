"""The supervisor's children, and the roster by which they are found once it is dead."""

import json
import logging
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

import psutil

from bee.local.account import Account

log = logging.getLogger(__name__)

_STEADY_SECONDS = 30
_LONGEST_BACKOFF = 30


class Role(StrEnum):
    SUPERVISOR = "supervisor"
    INITDB = "initdb"
    POSTGRES = "postgresql"
    REDIS = "redis"
    WORKER = "worker"
    BEAT = "beat"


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


class Child:
    """A command that is run again when it dies, ever later while it keeps dying."""

    def __init__(
        self, role: Role, command: Sequence[str], account: Account | None = None, delay: float = 0
    ) -> None:
        self.role = role
        self.started: Started | None = None
        self.deaths_in_a_row = 0
        self.exit_status: int | None = None
        self._command = command
        self._account = account or Account.current()
        self._process: subprocess.Popen[bytes] | None = None
        self._due = time.monotonic() + delay

    def is_running(self) -> bool:
        if self._process is None:
            return False
        self.exit_status = self._process.poll()
        if self.exit_status is None:
            return True
        log.info("%s ended with status %s", self.role, self.exit_status)
        now = time.monotonic()
        self.deaths_in_a_row = 1 if now - self._due > _STEADY_SECONDS else self.deaths_in_a_row + 1
        self._due = now + min(0.1 * 2 ** min(self.deaths_in_a_row - 1, 10), _LONGEST_BACKOFF)
        self._process = self.started = None
        return False

    def start_if_due(self) -> bool:
        if self.is_running() or time.monotonic() < self._due:
            return False
        credentials = self._account.credentials
        self._process = subprocess.Popen(
            self._command,
            cwd="/" if credentials else None,  # Another user cannot enter ours.
            umask=0o077,
            **credentials,
        )
        self.started = Started.of(self.role, self._process.pid)
        log.info("%s started as process %s", self.role, self._process.pid)
        return True


def read_roster(path: Path) -> list[Started]:
    try:
        entries = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # Only a power cut garbles it, and that ends them all.
        return []
    return [Started(Role(entry["role"]), entry["pid"], entry["start_time"]) for entry in entries]


def write_roster(path: Path, children: Iterable[Child]) -> None:
    roster = [Started.of(Role.SUPERVISOR, os.getpid()), *(child.started for child in children)]
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps([asdict(started) for started in roster if started]))
    draft.replace(path)


def stop_all(roster: Sequence[Started], worker_grace: float) -> None:
    """Workers go first, so that they can still write their results."""
    stop([one for one in roster if one.role in (Role.WORKER, Role.BEAT)], worker_grace)
    stop([one for one in roster if one.role in (Role.POSTGRES, Role.REDIS, Role.INITDB)], 20)


def stop(roster: Sequence[Started], grace: float) -> None:
    """Ask them to stop. After `grace` seconds, kill them and their descendants."""
    asked = []
    for started in roster:
        if process := started.find():
            asked.append(process)
            with suppress(psutil.NoSuchProcess):
                # On SIGTERM, PostgreSQL would wait for every client to leave.
                is_postgres = started.role is Role.POSTGRES
                process.send_signal(signal.SIGINT if is_postgres else signal.SIGTERM)
                process.resume()
    for process in _wait(asked, grace):
        with suppress(psutil.NoSuchProcess):
            for member in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
    _wait(asked, 5)


def _wait(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    # Not psutil.wait_procs: where nothing reaps orphans, as in many containers, it never returns.
    deadline = time.monotonic() + seconds
    while (processes := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return processes


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _start_time(process: psutil.Process) -> float:
    # Linux counts from the boot, so its start times move whenever the clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
