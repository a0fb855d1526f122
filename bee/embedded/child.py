"""A supervised process: its output goes to the log, and it is run again when it dies."""

import logging
import re
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import IO

from bee.embedded.account import Account
from bee.embedded.processes import Role, Started, stop_all

log = logging.getLogger(__name__)

_STEADY_SECONDS = 30
_LONGEST_BACKOFF = 30
_LINES_KEPT = 30
_LONGEST_LINE = 2**16
_ENDED_FROM_OUTSIDE = (0, -signal.SIGTERM, -signal.SIGKILL)
_names_an_error = re.compile(r"\b(FATAL|PANIC):|^[\w.]*[A-Z]\w*: |\berror:").search


class Child:
    """It waits ever longer to be run again while it keeps dying. `show` replaces the log."""

    def __init__(
        self,
        role: Role,
        command: Sequence[str],
        account: Account | None = None,
        delay: float = 0,
        show: Callable[[str], None] | None = None,
    ) -> None:
        self.role = role
        self.started: Started | None = None
        self.deaths_in_a_row = 0
        self.exit_status: int | None = None
        self.last_error = ""
        self._command = command
        self._show = show or (lambda line: log.info("%s", line, extra={"part": role}))
        self._account = account or Account.current()
        self._process: subprocess.Popen[bytes] | None = None
        self._due = time.monotonic() + delay
        self._crashes_in_a_row = 0
        self._last_life = 0.0

    @property
    def age(self) -> float:
        return time.monotonic() - self._due if self._process else 0

    @property
    def is_failing(self) -> bool:
        """Whether it keeps dying as it starts, and has not since got well past that point."""
        keeps_dying = self._crashes_in_a_row >= 2 or self.deaths_in_a_row >= 3
        return keeps_dying and self.age < 2 * self._last_life + 2

    def is_running(self) -> bool:
        if self._process is None:
            return False
        self.exit_status = self._process.poll()
        if self.exit_status is None:
            return True
        self._relay.join(0.5)  # Its own children may hold the pipe open.
        log.info("%s ended with status %s", self.role, self.exit_status)
        self.last_error = last_error(self._lines.copy()) or f"status {self.exit_status}"
        if self.exit_status == -signal.SIGKILL:
            self.last_error = "killed by SIGKILL, as when memory runs out"
        self._last_life = self.age
        if self._last_life > _STEADY_SECONDS:
            self.deaths_in_a_row = self._crashes_in_a_row = 0
        self.deaths_in_a_row += 1
        self._crashes_in_a_row += self.exit_status not in _ENDED_FROM_OUTSIDE
        backoff = min(0.1 * 2 ** min(self.deaths_in_a_row - 1, 10), _LONGEST_BACKOFF)
        self._due = time.monotonic() + backoff
        self._process = self.started = None
        return False

    def start_if_due(self) -> bool:
        if self.is_running() or time.monotonic() < self._due:
            return False
        credentials = self._account.credentials
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/" if credentials else None,  # Another user cannot enter ours.
            umask=0o077,
            **credentials,
        )
        self.started = Started.of(self.role, self._process.pid)
        log.info("%s started as process %s", self.role, self._process.pid)
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._relay = threading.Thread(
            target=self._relay_output, args=(self._process.stdout, self._lines), daemon=True
        )
        self._relay.start()
        return True

    def _relay_output(self, output: IO[bytes], latest: deque[str]) -> None:
        with output:
            while line := output.readline(_LONGEST_LINE):
                latest.append(text := line.decode(errors="replace").rstrip())
                self._show(text)


def stop_children(children: Sequence[Child], worker_grace: float) -> None:
    stop_all([child.started for child in children if child.started], worker_grace)
    for child in children:
        child.is_running()  # Reaps it.


def last_error(output: Iterable[str]) -> str:
    """The last line that names an error, or else the last line."""
    lines = [line for line in output if line.strip()]
    chosen = list(filter(_names_an_error, lines)) or lines
    return " ".join(chosen[-1].split())[:500].rstrip(".") if chosen else ""
