"""Where a stack keeps its files.

    HOME/stack/       the log, the locks, Redis's socket, and the workers' working folder
    HOME/postgresql/  the data and PostgreSQL's socket

As root, the second is under /var/lib/bee when PostgreSQL's user cannot reach the home.
"""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bee.embedded import locks
from bee.embedded.account import Account, anyone_can_enter, is_root, make_passable_folder

SYSTEM_FOLDER = Path("/var/lib/bee")
POSTGRES_PORT = 5432

# A socket's path ends near 100 bytes, and URLs and server options each quote in their own way.
_FIT_FOR_SOCKETS = re.compile(r"[A-Za-z0-9_./-]{1,85}")
_SHORT_FOLDER = Path("/tmp")


@dataclass(frozen=True)
class Home:
    root: Path
    key: str
    """Differs between two homes, and between a deleted home and the next one in its place."""

    @classmethod
    def open(cls, root: Path) -> Self:
        """Make the home if it is new."""
        folder = stack_folder(root)
        make_passable_folder(root)
        Account.current().make_private_folder(folder)
        with locks.acquire(folder / "identity") as identity:
            if os.fstat(identity.fileno()).st_size == 0:
                identity.write(os.urandom(16).hex().encode())
                identity.flush()
                os.fsync(identity.fileno())
        return cls(root, _key_of(root))

    @property
    def is_deleted(self) -> bool:
        try:
            return _key_of(self.root) != self.key
        except (FileNotFoundError, NotADirectoryError):
            return True

    @property
    def folder(self) -> Path:
        return stack_folder(self.root)

    @property
    def log(self) -> Path:
        return log_of(self.root)

    @property
    def supervisor_lock(self) -> Path:
        """Held by the supervisor for life, and by whoever starts one or cleans up after one."""
        return self.folder / "supervisor.lock"

    @property
    def ready_lock(self) -> Path:
        """Held by the supervisor while the servers are fit for use."""
        return self.folder / "ready.lock"

    @property
    def use_lock(self) -> Path:
        """Shared by users, taken alone for an idle stop. Its time is that of the last use."""
        return self.folder / "use.lock"

    @property
    def state_file(self) -> Path:
        return state_file_of(self.root)

    @property
    def failure(self) -> Path:
        """The sentence with which the last supervisor gave up."""
        return self.folder / "failure"

    @property
    def postgres_folder(self) -> Path:
        inside, outside = self.root / "postgresql", self._system_folder / "postgresql"
        if not is_root() or inside.exists():
            return inside
        return inside if anyone_can_enter(self.root) and not outside.exists() else outside

    @property
    def postgres_data(self) -> Path:
        return self.postgres_folder / "data"

    @property
    def postgres_socket(self) -> Path:
        return self._socket_folder(self.postgres_folder, "pg") / f".s.PGSQL.{POSTGRES_PORT}"

    @property
    def redis_socket(self) -> Path:
        return self._socket_folder(self.folder, "redis") / "redis.sock"

    @property
    def database_url(self) -> str:
        return f"postgresql://bee@/postgres?host={self.postgres_socket.parent}&port={POSTGRES_PORT}"

    @property
    def redis_url(self) -> str:
        return f"unix://{self.redis_socket}"

    def reclaim_data_after_a_move(self) -> None:
        """Call with the supervisor lock, before anything is started."""
        for folder in _system_folders_of_missing_homes():
            if folder.name == _key_of(self.root, (folder / "home").readlink()):
                folder.rename(self._system_folder)
                (self._system_folder / "home").unlink()

    def make_server_folders(self, postgres_account: Account) -> None:
        if self.postgres_folder.is_relative_to(self._system_folder):
            make_passable_folder(SYSTEM_FOLDER)
            make_passable_folder(self._system_folder)
            (self._system_folder / "device").write_text(str(self.root.stat().st_dev))
            with suppress(FileExistsError):
                (self._system_folder / "home").symlink_to(self.root)
        postgres_account.make_private_folder(self.postgres_folder)
        postgres_account.make_private_folder(self.postgres_socket.parent)
        Account.current().make_private_folder(self.redis_socket.parent)

    def remove_short_socket_folders(self) -> None:
        for server in ("pg", "redis"):
            shutil.rmtree(self._short_folder(server), ignore_errors=True)

    @property
    def _system_folder(self) -> Path:
        return SYSTEM_FOLDER / self.key

    def _socket_folder(self, parent: Path, server: str) -> Path:
        # Named by the key, so that the servers of a deleted home never touch the next one's.
        folder = parent / self.key[:6]
        return folder if _FIT_FOR_SOCKETS.fullmatch(str(folder)) else self._short_folder(server)

    def _short_folder(self, server: str) -> Path:
        return _SHORT_FOLDER / f"bee-{self.key}-{server}"


def stack_folder(root: Path) -> Path:
    return root / "stack"


def log_of(root: Path) -> Path:
    return stack_folder(root) / "stack.log"


def state_file_of(root: Path) -> Path:
    return stack_folder(root) / "processes.json"


def down_file_of(root: Path) -> Path:
    """The file whose modification time is that of the last `bee down`."""
    return stack_folder(root) / "down"


def xdg_folder(variable: str, default: str) -> Path:
    chosen = Path(os.environ.get(variable, ""))
    return (chosen if chosen.is_absolute() else Path(default).expanduser()) / "bee"


def data_of_missing_homes() -> dict[Path, Path]:
    """What root keeps outside homes that are gone, and where each home was. It may have moved."""
    return {folder: (folder / "home").readlink() for folder in _system_folders_of_missing_homes()}


def _system_folders_of_missing_homes() -> list[Path]:
    found = []
    for device in SYSTEM_FOLDER.glob("*/device") if is_root() else ():
        with suppress(OSError):
            home = Home((device.parent / "home").readlink(), device.parent.name)
            nearest = next(step for step in (home.root, *home.root.parents) if step.exists())
            # On another device the home is not missing: its volume is just not mounted.
            if home.is_deleted and str(nearest.stat().st_dev) == device.read_text():
                found.append(device.parent)
    return found


def _key_of(root: Path, once_at: Path | None = None) -> str:
    identity = (stack_folder(root) / "identity").read_bytes()
    return hashlib.sha256(bytes(once_at or root) + identity).hexdigest()[:16]
