"""Starting, using and stopping the embedded stack.

A client calls `ensure` before every operation, so this module imports nothing heavy.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bee.errors import Unavailable
from bee.local import locks
from bee.local.home import Home, stack_folder, xdg_folder
from bee.local.launch import launch
from bee.local.servers import is_listening
from bee.settings import Settings

Say = Callable[[str], None]

_SLOW_SECONDS = 10
_START_SECONDS = 180
_STOP_SECONDS = 60


def home_of(settings: Settings) -> Path:
    chosen = settings.home or xdg_folder("XDG_STATE_HOME", "~/.local/state")
    return Path(os.path.realpath(os.path.expanduser(chosen)))  # noqa: PTH111 (pathlib's raises)


def addresses(settings: Settings) -> Settings:
    """The settings with the stack's URLs, whether it runs or not. They hold for the home's life."""
    with _opened(settings) as home:
        return _addressed(settings, home)


def ensure(settings: Settings, say: Say | None = None) -> Settings:
    """Start the stack unless it is up. It then stays up for at least `idle_seconds`."""
    with keep_up(settings, say) as addressed:
        return addressed


@contextmanager
def keep_up(settings: Settings, say: Say | None = None) -> Iterator[Settings]:
    """Ensure the stack, and keep it from its idle stop until the block or this process ends."""
    with _opened(settings) as home:
        use = locks.acquire(home.use_lock, shared=True)
    with use:
        with _explained(home.root):
            _start_unless_ready(home, _addressed(settings, home), say or (lambda _: None))
        try:
            yield _addressed(settings, home)
        finally:
            os.utime(use.fileno(), ns=(time.time_ns(), time.time_ns()))


def stop(settings: Settings) -> bool:
    """Stop the stack, or whatever is left of one. Returns whether anything was running."""
    from bee.local import processes
    from bee.local.supervisor import WORKER_GRACE

    with _explained(home_of(settings)):
        if not stack_folder(home_of(settings)).exists():
            return False
    was_running = False
    deadline = time.monotonic() + _STOP_SECONDS
    with _opened(settings) as home:
        while time.monotonic() < deadline:
            with locks.if_free(home.supervisor_lock) as unsupervised:
                running = [one for one in processes.read_roster(home.roster) if one.find()]
                if unsupervised:
                    processes.stop_all(running, WORKER_GRACE if _is_listening(home) else 0)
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


def _start_unless_ready(home: Home, settings: Settings, say: Say) -> None:
    has_launched = has_said = False
    since = time.monotonic()
    while not (locks.is_held(home.ready_lock) and _is_listening(home)):
        if home.is_deleted:
            raise Unavailable(f"{home.root} was deleted while its stack started: try again.")
        with locks.if_free(home.supervisor_lock) as unsupervised:
            if unsupervised and has_launched:
                raise Unavailable(f"{_last_failure(home)} (see {home.log}).")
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
        time.sleep(0.02)


def _is_listening(home: Home) -> bool:
    return is_listening(home.redis_socket) and is_listening(home.postgres_socket)


def _last_failure(home: Home) -> str:
    with suppress(FileNotFoundError):
        return home.failure.read_text().rstrip(".")
    return "The embedded stack stopped while it was starting"


def _addressed(settings: Settings, home: Home) -> Settings:
    urls = {"database_url": home.database_url, "redis_url": home.redis_url}
    return settings.model_copy(update=urls)


@contextmanager
def _opened(settings: Settings) -> Iterator[Home]:
    root = home_of(settings)
    with _explained(root):
        yield Home.open(root)


@contextmanager
def _explained(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"The embedded stack cannot use {error.filename or root} ({error.strerror}): "
            "set BEE_HOME to a folder that you can write to."
        ) from error
