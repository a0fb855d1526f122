"""How PostgreSQL and Redis are run, and how to tell that they answer."""

import socket
from collections.abc import Mapping
from pathlib import Path

from bee.embedded.home import POSTGRES_PORT

_POSTGRES_SETTINGS = {
    "listen_addresses": "",
    "port": str(POSTGRES_PORT),
    "unix_socket_permissions": "0700",
    "shared_buffers": "256MB",
    "max_wal_size": "2GB",
    "max_connections": "60",
    "jit": "off",
    "log_checkpoints": "off",
    # A failed statement may carry a job's credentials.
    "log_min_error_statement": "panic",
}


def initdb_command(postgres: Path, data: Path) -> list[str]:
    """No password is asked: only the owner can reach the socket."""
    return [
        str(postgres.with_name("initdb")),
        f"--pgdata={data}",
        "--username=bee",
        "--auth=trust",
        "--encoding=UTF8",
        "--locale=C",
        "--no-sync",
    ]


def postgres_command(postgres: Path, data: Path, settings: Mapping[str, str]) -> list[str]:
    options = (f"--{name}={value}" for name, value in {**_POSTGRES_SETTINGS, **settings}.items())
    return [str(postgres), "-D", str(data), *options]


def redis_command(redis: Path, *listening: str) -> list[str]:
    """Nothing is saved: PostgreSQL is the only truth."""
    return [str(redis), "--save", "", "--appendonly", "no", *listening]


def major_version_of(data: Path) -> int | None:
    """The PostgreSQL that made this data folder, the only one that can open it."""
    try:
        return int((data / "PG_VERSION").read_text())
    except FileNotFoundError:
        return None


def postgres_is_ready(data: Path, pid: int) -> bool:
    """Read as pg_ctl reads it: the first line is the server's pid, the eighth its state."""
    try:
        lines = (data / "postmaster.pid").read_bytes().splitlines()
    except FileNotFoundError:
        return False
    return len(lines) >= 8 and lines[0] == b"%d" % pid and lines[7].strip() == b"ready"


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(str(path)) == 0
