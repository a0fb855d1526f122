"""The user that PostgreSQL runs as, because it refuses to run as root."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypedDict

from bee.embedded.system import IS_POSIX
from bee.errors import Unavailable

if IS_POSIX:
    import pwd

_UNPRIVILEGED_USERS = ("postgres", "nobody")


class Credentials(TypedDict, total=False):
    """The arguments that make `subprocess` change user."""

    user: int
    group: int
    extra_groups: list[int]


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def current(cls) -> Self:
        return cls(os.geteuid(), os.getegid())

    @classmethod
    def for_postgres(cls, folder: Path | None = None) -> Self:
        """This user. For root, whoever owns the data in `folder`, else an unprivileged user."""
        if not is_root():
            return cls.current()
        if folder and folder.exists() and (found := folder.stat()).st_uid != 0:
            return cls(found.st_uid, found.st_gid)
        for name in _UNPRIVILEGED_USERS:
            try:
                user = pwd.getpwnam(name)
            except KeyError:
                continue
            return cls(user.pw_uid, user.pw_gid)
        raise Unavailable(
            "PostgreSQL refuses to run as root, and there is no user `postgres` or `nobody`: "
            "run Bee as an ordinary user."
        )

    @property
    def credentials(self) -> Credentials:
        if self.uid == os.geteuid():
            return {}
        return {"user": self.uid, "group": self.gid, "extra_groups": []}

    def make_private_folder(self, folder: Path) -> None:
        """Make a folder that only this account can enter, or check that it is one."""
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in (self.uid, os.geteuid()):
            raise Unavailable(
                f"{folder} belongs to another user: remove it, or set BEE_HOME to another folder."
            )
        if found.st_mode & 0o077:
            folder.chmod(0o700)
        if found.st_uid != self.uid:
            os.chown(folder, self.uid, self.gid, follow_symlinks=False)


def is_root() -> bool:
    return os.geteuid() == 0


def anyone_can_enter(folder: Path) -> bool:
    return all(step.stat().st_mode & stat.S_IXOTH for step in (folder, *folder.parents))


def make_passable_folder(folder: Path) -> None:
    """Make a folder that others can pass through but not list. One that exists is left as it is."""
    try:
        folder.mkdir(mode=0o711, parents=True)
    except FileExistsError:
        return
    folder.chmod(0o711)  # The umask may have taken bits away.
