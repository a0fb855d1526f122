"""Commands that run Bee's own processes."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bee.cli.output import say
from bee.cli.signals import signals_deferred
from bee.embedded.system import require_posix
from bee.errors import InvalidInput, Unavailable
from bee.version import SCHEMA_REVISION

if TYPE_CHECKING:
    from bee.settings import Settings

commands = typer.Typer()

# What `bee up` starts, by the name of each part's command. The embedded stack has its own core.
_CORE_PARTS = ("worker", "beat")
_EXTRA_PARTS = ("api", "flower")
_POLL_SECONDS = 0.2

Host = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Where to listen. Default: BEE_HOST.")
]
Port = Annotated[
    int | None, typer.Option(metavar="N", help="Default: BEE_API_PORT, or BEE_FLOWER_PORT.")
]


@commands.command()
def up() -> None:
    """Run the whole stack in the foreground, with the dashboard and Flower, until Ctrl-C.

    On your own servers it also migrates, and runs a worker and beat.
    """
    require_posix("`bee up`")
    from bee.embedded.login import FLOWER_PATH, Login

    settings = _settings()
    login = Login.of(settings)
    say(
        f"Dashboard: {login.link(settings.host, settings.api_port)}",
        f"Flower: {login.link(settings.host, settings.flower_port, FLOWER_PATH)}",
    )
    if settings.database_url is None:
        _attend_embedded(settings)
    else:
        _migrate(settings.database_url)
        _attend(_CORE_PARTS + _EXTRA_PARTS, lambda: True)


@commands.command()
def down() -> None:
    """Stop the embedded stack. Its jobs go on when it next starts."""
    from bee.embedded import stack

    settings = _settings()
    if not settings.is_embedded:
        raise InvalidInput(
            "`bee down` stops only the embedded stack, and BEE_DATABASE_URL selects other "
            "servers: unset it and BEE_REDIS_URL, or stop those workers where they run."
        )
    state = "is now stopped" if stack.stop(settings, say) else "was not running"
    say(f"The embedded stack in {stack.home_of(settings)} {state}.")


@commands.command()
def worker(
    engines: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="As in http,browser,stealth. Default: all installed."),
    ] = None,
) -> None:
    """Run one worker."""
    require_posix("A worker")
    from bee.worker.browser.availability import engines_to_serve

    settings = _settings(engines=engines)
    # The Celery app reads its settings as it is imported.
    os.environ["BEE_ENGINES"] = ",".join(engines_to_serve(settings))
    from bee.tasks.launch import run_worker

    with _servers_up(settings):
        run_worker()


@commands.command()
def beat() -> None:
    """Run the timer of periodic work."""
    require_posix("Beat")
    from bee.tasks.launch import run_beat

    with _servers_up(_settings()):
        run_beat()


@commands.command()
def api(host: Host = None, port: Port = None) -> None:
    """Serve the HTTP API, the dashboard, /health and /metrics."""
    require_posix("`bee api`")
    from bee.web.app import serve

    _serve(serve, _settings(host=host, api_port=port))


@commands.command()
def flower(host: Host = None, port: Port = None) -> None:
    """Serve Flower, which shows Celery's workers and messages."""
    require_posix("Flower")
    from bee.web.flower import serve

    _serve(serve, _settings(host=host, flower_port=port))


@commands.command()
def migrate() -> None:
    """Create Bee's tables, or bring them up to date."""
    settings = _settings()
    if settings.database_url is None:
        from bee.embedded import stack

        stack.ensure(settings, say)
        say(f"The embedded stack in {stack.home_of(settings)} is up to date.")
    else:
        _migrate(settings.database_url)


def _settings(**arguments: object) -> "Settings":
    from bee.settings import load_settings

    return load_settings(**arguments)


def _serve(serve: Callable[["Settings"], None], settings: "Settings") -> None:
    with _servers_up(settings):
        serve(settings)


@contextmanager
def _servers_up(settings: "Settings") -> Iterator[None]:
    """A part that runs on the embedded stack keeps it up, and ends with `bee down`."""
    from bee.embedded import stack

    if not settings.is_embedded:
        yield
        return
    down = stack.last_down(settings)

    def end_after_down() -> None:
        while stack.last_down(settings) == down:
            time.sleep(_POLL_SECONDS)
        say("`bee down` stopped the embedded stack.")
        os.kill(os.getpid(), signal.SIGTERM)

    with stack.keep_up(settings, say, down):
        threading.Thread(target=end_after_down, daemon=True).start()
        yield


def _migrate(database_url: str) -> None:
    from bee.db import schema
    from bee.db.database import Database

    with closing(Database(database_url)) as database:
        schema.migrate(database)
    say(f"PostgreSQL at {database.place} is up to date (schema {SCHEMA_REVISION}).")


def _attend_embedded(settings: "Settings") -> None:
    from bee.embedded import locks, stack
    from bee.embedded.home import Home

    say(f"Using the embedded stack in {stack.home_of(settings)}.")
    down, said = stack.last_down(settings), set()

    def is_wanted() -> bool:
        for warning in (stack.other_settings(settings), *stack.failures(settings).values()):
            if warning and warning not in said:
                said.add(warning)
                say(warning)
        return locks.is_held(home.supervisor_lock) and stack.last_down(settings) == down

    with stack.keep_up(settings, say, down):
        home = Home.open(stack.home_of(settings))
        say(f"Its log is {home.log}.")
        _attend(_EXTRA_PARTS, lambda: not home.is_deleted and is_wanted())
    if home.failure.exists():
        raise Unavailable(f"{home.failure.read_text().rstrip('.')} (see {home.log}).")


def _attend(parts: tuple[str, ...], wanted: Callable[[], bool]) -> None:
    """Keep the parts running until a signal comes, or they are no longer wanted."""
    from bee.embedded.child import Child, stop_children
    from bee.embedded.processes import WORKER_GRACE, Role

    # -P keeps a `bee` in the user's own folder from being imported instead.
    children = [Child(Role(p), [sys.executable, "-P", "-m", "bee", p], show=say) for p in parts]
    with signals_deferred() as request:
        try:
            for child in children:
                child.start_if_due()
            say("Bee is up. Press Ctrl-C to leave.")
            while not request.stop and wanted():
                if ended := next((child for child in children if not child.is_running()), None):
                    if request.stop or not wanted():  # What ended it ends this too.
                        break
                    raise Unavailable(
                        f"`bee {ended.role}` ended with status {ended.exit_status}, so the rest "
                        "was stopped: see its messages above, then run `bee up` again."
                    )
                time.sleep(_POLL_SECONDS)
        finally:
            stop_children(children, WORKER_GRACE)
    if not request.stop:
        say("The embedded stack has stopped.")
