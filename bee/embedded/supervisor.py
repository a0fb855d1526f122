"""The detached process that runs a stack, restarts what dies, and stops it all when idle.

`bee.embedded.launch` starts it, and hands it the supervisor lock as an open file.
"""

import json
import logging
import os
import queue
import shutil
import signal
import sys
from contextlib import ExitStack, suppress
from dataclasses import astuple
from functools import cached_property
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bee.embedded import locks, processes, servers
from bee.embedded.account import Account
from bee.embedded.child import Child, stop_children
from bee.embedded.home import Home
from bee.embedded.idleness import IdleWatch
from bee.embedded.processes import WORKER_GRACE, Role, Started
from bee.embedded.state import RELEASE, State
from bee.errors import BeeError, Unavailable

if TYPE_CHECKING:
    from bee.db.database import Database

log = logging.getLogger("bee.embedded.supervisor")

_LOG_LIMIT = 5_000_000
_SETTLED_SECONDS = 15
_MOST_SERVER_DEATHS = 7
_MOST_WORKERS = 2
_HEAD_START = 2.5
"""Seconds for which the first worker has the processor to itself."""


class _Stop(Exception):
    """The reason for an orderly end."""


class Supervisor:
    def __init__(
        self, home: Home, postgres: Path, redis: Path, idle_seconds: float, settings: dict[str, Any]
    ) -> None:
        self._home = home
        self._data = home.postgres_data
        self._postgres_program = postgres
        self._account = Account.for_postgres(home.postgres_folder)
        self._idle_seconds = idle_seconds
        self._settings = settings
        self._itself = Started.of(Role.SUPERVISOR, os.getpid())
        self._state = State()
        self._signalled = False
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._children: list[Child] = []
        self._ready = ExitStack()
        socket_folder = {"unix_socket_directories": str(home.postgres_socket.parent)}
        self._postgres = Child(
            Role.POSTGRES,
            servers.postgres_command(postgres, self._data, socket_folder),
            self._account,
        )
        listening = ("--port", "0", "--unixsocket", str(home.redis_socket))
        self._redis = Child(Role.REDIS, servers.redis_command(redis, *listening))

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, self._on_signal)
        grace = 0
        try:
            self._start()
            self._watch()
        except _Stop as reason:
            log.info("stopping: %s", reason)
            grace = WORKER_GRACE if self._servers_answer() else 0
        except Exception as error:
            log.exception("giving up")
            cause = error if isinstance(error, BeeError) else f"The embedded stack failed: {error}"
            with suppress(OSError):
                self._home.failure.write_text(str(cause).partition("\n")[0])
        finally:
            self._ready.close()
            stop_children(self._children, grace)
            self._home.remove_short_socket_folders()

    def _start(self) -> None:
        processes.stop_all(processes.recorded(State.read(self._home.state_file)), worker_grace=0)
        self._home.make_server_folders(self._account)
        self._add(self._redis)
        is_new = not self._data.exists()
        initdb = self._begin_initdb() if is_new else None
        if initdb:
            # A new database has no workers to forget, so the first can load meanwhile.
            self._add(_bee(Role.WORKER))
        else:
            self._start_postgres()

        # Imported only now, so that the servers start while it loads.
        from bee.db import schema
        from bee.leader import workers

        if initdb:
            self._finish_initdb(initdb)
            self._start_postgres()
        self._wait_for_servers()
        schema.migrate(self._database)
        if not is_new:
            workers.forget_all(self._database)
            self._add(_bee(Role.WORKER))
        for _ in range(min(_MOST_WORKERS, _usable_cores()) - 1):
            self._add(_bee(Role.WORKER, _HEAD_START))
        self._add(_bee(Role.BEAT))

    def _watch(self) -> None:
        idleness = IdleWatch(self._home.use_lock, self._idle_seconds, self._has_work)
        while True:
            self._ready.enter_context(locks.acquire(self._home.ready_lock))
            log.info("ready")
            while self._postgres.started and self._redis.started:
                if idleness.close_if_idle(self._ready.close):
                    raise _Stop("idle")
                self._tend(1 if all(child.started for child in self._children) else 0.1)
            self._ready.close()
            self._wait_for_servers()

    def _begin_initdb(self) -> Child:
        """In a folder apart, so that a data folder that exists is always a whole one."""
        draft = self._data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        command = servers.initdb_command(self._postgres_program, draft)
        return self._add(Child(Role.INITDB, command, self._account))

    def _finish_initdb(self, initdb: Child) -> None:
        while initdb.is_running():
            self._pause(0.01)
        self._children.remove(initdb)
        if initdb.exit_status != 0:
            raise Unavailable(
                f"The embedded PostgreSQL could not make its data folder: {initdb.last_error}"
            )
        self._data.with_suffix(".new").rename(self._data)

    def _start_postgres(self) -> None:
        # The pid in these may by now be another process's, and PostgreSQL would then not start.
        # Against a server that does still run, it has its shared memory to go by.
        (self._data / "postmaster.pid").unlink(missing_ok=True)
        Path(f"{self._home.postgres_socket}.lock").unlink(missing_ok=True)
        self._add(self._postgres)

    def _wait_for_servers(self) -> None:
        while not self._servers_answer():
            for server, title in ((self._postgres, "PostgreSQL"), (self._redis, "Redis")):
                if server.deaths_in_a_row >= _MOST_SERVER_DEATHS:
                    raise Unavailable(f"The embedded {title} does not start: {server.last_error}")
            self._tend(0.01)

    def _servers_answer(self) -> bool:
        postgres = self._postgres.started
        return bool(
            postgres
            and self._redis.started
            and servers.postgres_is_ready(self._data, postgres.pid)
            and servers.is_listening(self._home.redis_socket)
        )

    def _add(self, child: Child) -> Child:
        self._children.append(child)
        child.start_if_due()
        self._tell()
        return child

    def _tend(self, after: float) -> None:
        self._pause(after)
        for child in self._children:
            child.start_if_due()
        self._tell()

    def _tell(self) -> None:
        running = [self._itself, *(child.started for child in self._children if child.started)]
        settled = {child.role for child in self._children if child.age > _SETTLED_SECONDS}
        failures: dict[str, str] = {
            child.role: child.last_error
            for child in self._children
            if child.is_failing and child.role in {Role.WORKER, Role.BEAT} - settled
        }
        state = State([astuple(one) for one in running], RELEASE, self._settings, failures)
        if state != self._state:
            state.write(self._home.state_file)
            self._state = state

    def _pause(self, seconds: float) -> None:
        """A signal cuts it short, and so does the end of a child."""
        with suppress(queue.Empty):
            self._signals.get(timeout=seconds)
        if self._signalled:
            raise _Stop("asked to")
        if self._home.is_deleted:
            raise _Stop("the home was deleted")

    def _has_work(self) -> bool:
        from bee.jobs.job_rows import anything_to_do

        try:
            return anything_to_do(self._database)
        except Unavailable as error:
            log.warning("%s", error)
            return True

    @cached_property
    def _database(self) -> "Database":
        from bee.db.database import Database

        return Database(self._home.database_url)

    def _on_signal(self, number: int, _frame: object) -> None:
        self._signalled |= number != signal.SIGCHLD
        self._signals.put(number)


def _bee(role: Role, delay: float = 0) -> Child:
    return Child(role, [sys.executable, "-P", "-m", "bee.tasks", role], delay=delay)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def main(root: str, key: str, postgres: str, redis: str, idle_seconds: str, settings: str) -> None:
    home = Home(Path(root), key)
    handler = RotatingFileHandler(home.log, maxBytes=_LOG_LIMIT, backupCount=1, encoding="utf-8")
    line = "%(asctime)s %(part)s: %(message)s"
    handler.setFormatter(logging.Formatter(line, defaults={"part": Role.SUPERVISOR}))
    logging.basicConfig(handlers=[handler])
    logging.raiseExceptions = False  # A full disk or a deleted log is no reason to stop the stack.
    logging.getLogger("bee").setLevel(logging.INFO)
    Supervisor(home, Path(postgres), Path(redis), float(idle_seconds), json.loads(settings)).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
