"""Real PostgreSQL and Redis as local processes on loopback, for tests and benchmarks."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psutil
import psycopg2
import redis

from bee.embedded import programs, servers
from bee.embedded.account import Account
from tests.support.site import free_port
from tests.support.waiting import eventually


class _Server:
    """`stop` and `kill` keep the port and the data for the next `start`; `close` does not."""

    stop_signal = signal.SIGTERM

    def __init__(self, program, account):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"bee-test-{program.package}-"))
        account.make_private_folder(self.folder)
        self._log = self.folder / "server.log"
        self._program = programs.obtain(program, account, self._log, print)
        self._account = account
        self._process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    @property
    def pid(self):
        return self._process.pid

    @property
    def is_running(self):
        return self._process is not None and self._process.poll() is None

    def start(self):
        if not self.is_running:
            self._process = self._spawn(self._command())
            eventually(lambda: not self.is_running or self._answers(), 60, interval=0.01)
            assert self.is_running, self.logs()
        return self

    def stop(self):
        if self.is_running:
            self._process.send_signal(self.stop_signal)
            self._process.send_signal(signal.SIGCONT)
            try:
                self._process.wait(20)
            except subprocess.TimeoutExpired:
                self.kill()

    def restart(self):
        self.stop()
        return self.start()

    def kill(self, signal_number=signal.SIGKILL):
        """Signal the server and its children: SIGSTOP freezes it, and SIGCONT thaws it."""
        if not self.is_running:
            return
        server = psutil.Process(self.pid)
        server.suspend()  # So that it forks no child that the list would miss.
        children = server.children(recursive=True)
        for process in (*children, server):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal_number)
        if signal_number == signal.SIGKILL:
            self._process.wait()
            eventually(lambda: all(map(has_ended, children)))
        elif signal_number != signal.SIGSTOP:
            self._process.send_signal(signal.SIGCONT)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def logs(self):
        return self._log.read_text(errors="replace")

    def _spawn(self, command):
        with self._log.open("a") as log:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"PATH": os.defpath, "LC_ALL": "C"},
                **self._account.credentials,
            )


class Postgres(_Server):
    """Keywords are server settings, as in `Postgres(fsync="on")`."""

    stop_signal = signal.SIGINT

    def __init__(self, **settings):
        super().__init__(programs.postgres(), Account.for_postgres())
        self._data = self.folder / "data"
        self._names = (f"bee_{number}" for number in itertools.count(1))
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": "off",
            "max_connections": 100,
            "log_min_error_statement": "error",
            **settings,
        }
        self.url = self._url_of("postgres")

    def create_database(self, template=None):
        """The URL of a new database: empty, or a copy of the one at the URL `template`."""
        name = next(self._names)
        source = _name_in(template) if template else "template1"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {source}")
        return self._url_of(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {_name_in(url)} WITH (FORCE)")

    def _url_of(self, name):
        return f"postgresql://bee@127.0.0.1:{self.port}/{name}"

    def _execute(self, statement):
        with closing(psycopg2.connect(self.url)) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def _command(self):
        if not self._data.exists():
            initdb = self._spawn(servers.initdb_command(self._program, self._data))
            assert initdb.wait() == 0, self.logs()
        return servers.postgres_command(self._program, self._data, self._settings)

    def _answers(self):
        return servers.postgres_is_ready(self._data, self.pid)


class Redis(_Server):
    """Arguments are server options, as in `Redis("--maxmemory", "10mb")`."""

    def __init__(self, *options):
        super().__init__(programs.REDIS, Account.current())
        self._options = ("--bind", "127.0.0.1", "--port", str(self.port), *options)
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url, decode_responses=True)

    def _command(self):
        return servers.redis_command(self._program, *self._options)

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def has_ended(process):
    """Whether a psutil process is gone, or only waits to be reaped."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _name_in(url):
    return url.rpartition("/")[2]
