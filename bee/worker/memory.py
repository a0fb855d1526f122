"""How full a worker's memory is."""

from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")


def memory_use() -> float:
    """The fraction in use of the machine's memory, or of the container's if that is more."""
    machine = psutil.virtual_memory().percent / 100
    try:
        limit = int((_CGROUP / "memory.max").read_text())
        usage = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        return max(machine, int(usage["anon"]) / limit)
    except (OSError, ValueError, KeyError):
        return machine
