"""The parts that `bee up` runs beside itself, each as the `bee` command of its name."""

import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from bee.errors import Unavailable

_GRACE_SECONDS = 30

Children = Mapping[str, subprocess.Popen[bytes]]


@contextmanager
def running(parts: Sequence[str]) -> Iterator[Children]:
    children: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for part in parts:
            # -P keeps a `bee` in the user's own folder from being imported instead.
            command = [sys.executable, "-P", "-m", "bee", part]
            children[part] = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        yield children
    finally:
        _end(children)


def require_alive(children: Children) -> None:
    for part, child in children.items():
        if child.poll() is not None:
            raise Unavailable(
                f"`bee {part}` ended with status {child.returncode}, so the rest was stopped: "
                "see its messages above, then run `bee up` again."
            )


def _end(children: Children) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    for child in children.values():
        child.terminate()
    try:
        while time.monotonic() < deadline and any(c.poll() is None for c in children.values()):
            time.sleep(0.05)
    finally:
        # Also on a second Ctrl-C. Leases give a killed worker's tasks to the next one.
        for child in children.values():
            child.kill()
            child.wait()
