"""A worker's memory: how full it is, and giving it back."""

import ctypes
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")
_M_MMAP_THRESHOLD = -3


def give_back_large_blocks() -> None:
    """Left alone, glibc raises this threshold, and each thread's heap keeps the bodies it saw."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2**17)


def memory_use() -> float:
    """The fraction in use of the machine's memory, or of the container's if that is more."""
    machine = psutil.virtual_memory().percent / 100
    try:
        limit = int((_CGROUP / "memory.max").read_text())
        usage = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        return max(machine, int(usage["anon"]) / limit)
    except (OSError, ValueError, KeyError):
        return machine
