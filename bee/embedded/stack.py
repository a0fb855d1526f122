"""Starting, using and stopping the embedded stack.

A client calls `ensure` before every operation, so this module imports nothing heavy.
"""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bee.embedded import locks
from bee.embedded.home import Home, down_file_of, log_of, stack_folder, state_file_of, xdg_folder
from bee.embedded.launch import launch, stack_settings
from bee.embedded.servers import is_listening
from bee.embedded.state import RELEASE, State
from bee.embedded.system import require_posix
from bee.errors import DiskFull, Unavailable, Unusable
from bee.settings import Settings

Say = Callable[[str], None]

_SLOW_SECONDS = 10
_START_SECONDS = 180
_STOP_SECONDS = 60
_ROOM_TO_START = 48 * 2**20
"""What a new database takes, and more than a file of PostgreSQL's write-ahead log."""


def home_of(settings: Settings) -> Path:
    chosen = settings.home or xdg_folder("XDG_STATE_HOME", "~/.local/state")
    return Path(os.path.realpath(os.path.expanduser(chosen)))  # noqa: PTH111 (pathlib's raises)


def addresses(settings: Settings) -> Settings:
    """The settings with the stack's URLs, whether it runs or not. They hold for the home's life."""
    with _opened(settings) as home:
        return _addressed(settings, home)


def ensure(settings: Settings, say: Say | None = None, since: str | None = None) -> Settings:
    """Start the stack unless it is up. It then stays up for at least `idle_seconds`.

    With `since`, an earlier `last_down`, it raises instead if there has been another.
    """
    with keep_up(settings, say, since) as addressed:
        return addressed


@contextmanager
def keep_up(
    settings: Settings, say: Say | None = None, since: str | None = None
) -> Iterator[Settings]:
    """Ensure the stack, and keep it from its idle stop until the block or this process ends."""
    with _opened(settings) as home:
        use = locks.acquire(home.use_lock, shared=True)
    with use:
        with _explained(home.root):
            since = last_down(settings) if since is None else since
            _start_unless_ready(home, _addressed(settings, home), say or (lambda _: None), since)
        try:
            yield _addressed(settings, home)
        finally:
            os.utime(use.fileno(), ns=(time.time_ns(), time.time_ns()))


def last_down(settings: Settings) -> str:
    """A value that every `bee down` changes."""
    with suppress(OSError):
        return str(down_file_of(home_of(settings)).stat().st_mtime_ns)
    return ""


def failures(settings: Settings) -> dict[str, str]:
    """A sentence for each part of the running stack that keeps dying as it starts."""
    root = home_of(settings)
    return {
        part: f"The embedded {part} dies as it starts ({error}): "
        f"see {log_of(root)}, mend that, and run `bee down`."
        for part, error in State.read(state_file_of(root)).failures.items()
    }


def free_bytes(settings: Settings) -> int:
    with _opened(settings) as home:
        return shutil.disk_usage(home.postgres_folder).free


def retention_days(settings: Settings) -> float | None:
    """The running stack's retention, which may differ from this command's setting."""
    return State.read(state_file_of(home_of(settings))).settings.get("retention_days")


def other_settings(settings: Settings) -> str | None:
    """A sentence, if the running stack does not have these settings."""
    running = State.read(state_file_of(home_of(settings))).settings
    differences = [
        f"BEE_{name.upper()} is {_shown(running[name])}, not {_shown(value)}"
        for name, value in stack_settings(settings).items()
        if running.get(name, value) != value
    ]
    if not differences:
        return None
    return (
        f"The embedded stack keeps the settings it started with ({'; '.join(differences)}): "
        "to change them, run `bee down` first."
    )


def stop(settings: Settings, say: Say | None = None) -> bool:
    """Stop the stack, or whatever is left of one. Returns whether anything was running."""
    with _explained(home_of(settings)):
        if not stack_folder(home_of(settings)).exists():
            return False
    with _opened(settings) as home:
        down_file_of(home.root).touch()  # Unlike a write, that works on a full disk.
        was_running = _stop(home)
        # The dashboard and other commands that depend on it see the file, and leave.
        deadline = time.monotonic() + _SLOW_SECONDS
        while not locks.is_held(home.supervisor_lock) and locks.is_shared(home.use_lock):
            if time.monotonic() > deadline:
                if say:
                    say("A command still uses it, such as an earlier release's `bee api`: end it.")
                break
            time.sleep(0.02)
    return was_running


def _stop(home: Home) -> bool:
    from bee.embedded import processes

    was_running = False
    deadline = time.monotonic() + _STOP_SECONDS
    while time.monotonic() < deadline:
        with locks.if_free(home.supervisor_lock) as unsupervised:
            running = [one for one in processes.recorded(State.read(home.state_file)) if one.find()]
            if unsupervised:
                processes.stop_all(running, processes.WORKER_GRACE if _is_listening(home) else 0)
                home.remove_short_socket_folders()
                return was_running or bool(running)
        supervisors = [one for one in running if one.role is processes.Role.SUPERVISOR]
        if was_running and supervisors:
            return True  # Another command has started the next one already.
        processes.stop(supervisors, _STOP_SECONDS)
        if supervisors:
            was_running, deadline = True, time.monotonic() + _STOP_SECONDS
        else:
            time.sleep(0.02)
    raise Unavailable(f"The embedded stack is still starting (see {home.log}): try again later.")


def _start_unless_ready(home: Home, settings: Settings, say: Say, down: str) -> None:
    has_launched = has_said = is_replacing = False
    since = time.monotonic()
    while True:
        if last_down(settings) != down:
            raise Unusable("`bee down` stopped the embedded stack: jobs go on when it next starts.")
        if locks.is_held(home.ready_lock) and _is_listening(home):
            if not _is_outdated(home):
                return
            if not is_replacing:
                say("Restarting the embedded stack, which an earlier release of Bee started.")
            is_replacing = True
            _ask_to_stop(home)
        if home.is_deleted:
            raise Unavailable(f"{home.root} was deleted while its stack started: try again.")
        with locks.if_free(home.supervisor_lock) as unsupervised:
            if unsupervised and has_launched:
                raise Unusable(f"{_last_failure(home)} (see {home.log}).")
            if unsupervised:
                launch(home, settings, unsupervised, say)
                has_launched, since = True, time.monotonic()
        waited = time.monotonic() - since
        if waited > _START_SECONDS:
            raise Unavailable(
                f"The embedded stack is not ready after {_START_SECONDS} s (see {home.log}): "
                "run `bee down` and try again."
            )
        if waited > _SLOW_SECONDS and not has_said:
            say(f"Still waiting for the embedded stack; its log is {home.log}.")
            has_said = True
        # An old command may be waiting too, and must not be first to the lock.
        time.sleep(0.001 if is_replacing and not has_launched else 0.02)


def _is_outdated(home: Home) -> bool:
    """Whether the stack's workers would run old code, on the old schema."""
    state = State.read(home.state_file)
    return bool(state.processes) and state.release < RELEASE


def _ask_to_stop(home: Home) -> None:
    from bee.embedded import processes

    for supervisor in processes.recorded(State.read(home.state_file))[:1]:
        processes.ask_to_stop(supervisor)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return ",".join(map(_shown, value)) or "unset"
    return "unset" if value is None else str(value).removesuffix(".0")


def _is_listening(home: Home) -> bool:
    return is_listening(home.redis_socket) and is_listening(home.postgres_socket)


def _last_failure(home: Home) -> str:
    from bee.embedded.child import last_error

    for folder in filter(Path.exists, (home.folder, home.postgres_folder)):
        if shutil.disk_usage(folder).free < _ROOM_TO_START:
            return f"The embedded stack cannot start, as {_full_disk(folder)}"
    with suppress(FileNotFoundError):
        return home.failure.read_text().rstrip(".")
    latest = home.log.read_text(errors="replace").splitlines()[-3:]
    return f"The embedded stack stopped while it was starting: {last_error(latest)}"


def _full_disk(folder: Path) -> str:
    return f"the disk that holds {folder} is full: free some space there"


def _addressed(settings: Settings, home: Home) -> Settings:
    urls = {"database_url": home.database_url, "redis_url": home.redis_url}
    return settings.model_copy(update=urls)


@contextmanager
def _opened(settings: Settings) -> Iterator[Home]:
    require_posix("The embedded stack")
    root = home_of(settings)
    with _explained(root):
        yield Home.open(root)


@contextmanager
def _explained(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(f"The embedded stack cannot work, as {_full_disk(root)}.") from error
        raise Unavailable(
            f"The embedded stack cannot use {error.filename or root} ({error.strerror}): "
            "set BEE_HOME to a folder that you can write to."
        ) from error
