"""Starting a supervisor, with the starter's settings and nothing of its folder or terminal."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO

from bee.embedded import programs, servers
from bee.embedded.account import Account
from bee.embedded.home import Home
from bee.settings import Settings

# These would point the stack's processes at other servers, or at the user's own Celery app.
_NOT_INHERITED = ("BEE_", "CELERY_", "PG")
_READ_BY_EACH_COMMAND = {
    *("database_url", "redis_url", "embedded", "home", "worker_group"),
    *("organisation", "auth", "profiles", "max_retries", "allow_networks"),
    *("rate_limit", "rate_window", "host", "api_port", "flower_port", "flower_url", "login"),
    "allowed_hosts",
}


def launch(home: Home, settings: Settings, lock: BinaryIO, say: Callable[[str], None]) -> None:
    """The supervisor inherits `lock`, so there is no moment at which a second could start."""
    home.reclaim_data_after_a_move()
    wanted = programs.postgres(servers.major_version_of(home.postgres_data))
    postgres = programs.obtain(wanted, Account.for_postgres(home.postgres_folder), home.log, say)
    redis = programs.obtain(programs.REDIS, Account.current(), home.log, say)
    told = json.dumps(stack_settings(settings))
    arguments = (home.root, home.key, postgres, redis, settings.idle_seconds, told)
    home.failure.unlink(missing_ok=True)
    with home.log.open("ab") as log:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", "bee.embedded.supervisor", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=home.folder,
            env=environment_for(settings),
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    # A program that outlives its stack would otherwise collect zombies.
    threading.Thread(target=supervisor.wait, name="bee-stack", daemon=True).start()


def stack_settings(settings: Settings) -> dict[str, Any]:
    """The settings that are fixed for the stack's life, whatever later commands have."""
    values = settings.model_dump(mode="json", exclude=_READ_BY_EACH_COMMAND)
    if settings.celery_config:
        values["celery_config"] = str(settings.celery_config.absolute())
    return values


def environment_for(settings: Settings) -> dict[str, str]:
    """BEE_AUTH stays behind: it belongs to one command's jobs, and the stack serves them all."""
    values = settings.model_dump(mode="json", exclude={"auth", "home", "login"})
    values |= stack_settings(settings) | {"worker_group": "embedded"}
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(_NOT_INHERITED)
    }
    return inherited | {
        f"BEE_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
        for name, value in values.items()
        if value is not None
    }
