"""File locks. The kernel frees them when their holder dies, so none is ever stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bee.embedded.system import IS_POSIX

if IS_POSIX:
    import fcntl


def acquire(path: Path, *, shared: bool = False) -> BinaryIO:
    """Wait for the lock. It is held until the file is closed."""
    file = path.open("ab")
    fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    return file


@contextmanager
def if_free(path: Path, *, shared: bool = False) -> Iterator[BinaryIO | None]:
    """Hold the lock if nobody is in the way, else give None."""
    with path.open("ab") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            taken = True
        except BlockingIOError:
            taken = False
        yield file if taken else None


def is_held(path: Path) -> bool:
    """Whether someone holds it exclusively. Those who ask do not get in each other's way."""
    with if_free(path, shared=True) as lock:
        return lock is None


def is_shared(path: Path) -> bool:
    """Whether anyone holds it at all."""
    with if_free(path) as lock:
        return lock is None
