"""Finding PostgreSQL and Redis: the machine's own, else a copy that is downloaded once."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bee.embedded import locks
from bee.embedded.account import Account, is_root, make_passable_folder
from bee.embedded.home import SYSTEM_FOLDER, xdg_folder
from bee.errors import Unavailable

COMPLETE = ".complete"
"""Marks a download that ran to its end."""

_DOWNLOAD_SECONDS = 900
_USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/libexec/postgresql*",
    "usr/local/pgsql/bin",
    "usr/local/opt/postgresql*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


@dataclass(frozen=True)
class Program:
    title: str
    package: str
    commands: tuple[str, ...]
    oldest: tuple[int, int]
    companions: tuple[str, ...] = ()
    major: int | None = None
    """The only major version that will do."""

    @property
    def spec(self) -> str:
        version = f"{self.major}.*" if self.major else ">={}.{}".format(*self.oldest)
        return f"{self.package} {version}"

    def accepts(self, version: tuple[int, int]) -> bool:
        return version >= self.oldest and self.major in (None, version[0])


REDIS = Program("Redis", "redis-server", ("redis-server", "valkey-server"), (6, 2))


def postgres(major: int | None = None) -> Program:
    title = f"PostgreSQL {major}" if major else "PostgreSQL"
    return Program(title, "postgresql", ("postgres",), (13, 0), ("initdb",), major)


def find(program: Program, account: Account) -> Path | None:
    """The first copy that has a fit version and that `account` can run."""
    for folder in _folders():
        for command in program.commands:
            path = Path(os.path.realpath(folder / command))
            needed = (path, *(path.with_name(name) for name in program.companions))
            if not all(os.access(file, os.X_OK) for file in needed):
                continue
            # Redis goes by the name it is called with, so its link must not be resolved.
            path = path if program.companions else folder / command
            if (version := _version_of(path, account)) and program.accepts(version):
                return path
    return None


def obtain(program: Program, account: Account, log: Path, say: Callable[[str], None]) -> Path:
    if found := find(program, account):
        return found
    downloads = _downloads()
    make_passable_folder(downloads.parent)
    make_passable_folder(downloads)
    with locks.acquire(downloads / "download.lock"):
        if found := find(program, account):
            return found
        say(f"{program.title} is not installed: downloading it from conda-forge, once.")
        _download(program, downloads / f"{program.package}-{program.major or 'any'}", log)
    if found := find(program, account):
        return found
    raise Unavailable(
        f"{program.title} is not installed and could not be downloaded (see {log}): "
        "install it, or set BEE_DATABASE_URL and BEE_REDIS_URL."
    )


def _download(program: Program, prefix: Path, log: Path) -> None:
    """In a child, whose exit status says nothing: rattler can crash an interpreter at exit."""
    with log.open("a") as output:
        try:
            subprocess.run(
                [sys.executable, "-P", "-m", "bee.embedded.download", program.spec, prefix],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=prefix.parent,
                umask=0o022,
                timeout=_DOWNLOAD_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            print(error, file=output)


def _downloads() -> Path:
    return (SYSTEM_FOLDER if is_root() else xdg_folder("XDG_CACHE_HOME", "~/.cache")) / "programs"


def _folders() -> Iterator[Path]:
    # A relative entry would run a program from whatever folder the user is in.
    yield from (folder for folder in map(Path, os.get_exec_path()) if folder.is_absolute())
    for pattern in _USUAL_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    yield from (mark.parent / "bin" for mark in sorted(_downloads().glob(f"*/{COMPLETE}")))


def _version_of(path: Path, account: Account) -> tuple[int, int] | None:
    try:
        answer = subprocess.check_output(
            [path, "--version"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            timeout=10,
            **account.credentials,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    found = re.search(rb"(\d+)(?:\.(\d+))?", answer)
    return (int(found[1]), int(found[2] or 0)) if found else None
