"""Real Bee workers as local processes, in the shape that pytest-celery gives to containers."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import redis
import sqlalchemy as sa
from pytest_celery import CeleryTestContainer

import bee
from bee.db.database import Database
from bee.db.schema import migrate
from tests.support.site import free_port
from tests.support.waiting import eventually

BEE = str(Path(sys.executable).with_name("bee"))
LOGIN = ("operator", "made-up-password")


def is_a_setting(variable):
    return variable.upper().startswith(("BEE_", "CELERY_"))


def environment(**variables):
    """This process's environment without its settings. `lease_seconds` is BEE_LEASE_SECONDS."""
    inherited = {name: value for name, value in os.environ.items() if not is_a_setting(name)}
    ports = {"api_port": free_port(), "flower_port": free_port()}
    return inherited | _as_variables(ports | {"login": ":".join(LOGIN)} | variables)


def migrated(database_url):
    database = Database(database_url)
    migrate(database)
    database.close()
    return database_url


def _as_variables(variables):
    return {
        name if name.isupper() else f"BEE_{name.upper()}": str(value)
        for name, value in variables.items()
    }


class LocalContainer(CeleryTestContainer):
    """What pytest-celery asks of a container, with no Docker behind it."""

    def __init__(self):
        pass

    @property
    def id(self):
        return str(self.pid)

    @property
    def name(self):
        return f"{type(self).__name__}-{self.pid}"

    @property
    def status(self):
        return "running" if self.is_running else "exited"

    def reload(self):
        """There is no cached state to refresh."""


class ServerContainer(LocalContainer):
    """A `Redis` or `Postgres` of tests.support.servers."""

    def __init__(self, server):
        self._server = server

    @property
    def pid(self):
        return self._server.pid

    @property
    def is_running(self):
        return self._server.is_running

    @property
    def celeryconfig(self):
        return {"url": self._server.url, "host_url": self._server.url}

    def ready(self):
        return self.is_running

    def logs(self):
        return self._server.logs()


class BeeProcess(LocalContainer):
    """A worker or beat."""

    def __init__(self, arguments, env, folder, ready_prompt=None, module="bee.tasks"):
        self._ready_prompt = ready_prompt
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=env,
            )
        self.pid = self._process.pid

    @property
    def ready_prompt(self):
        return self._ready_prompt

    @property
    def is_running(self):
        return self._process.poll() is None

    def ready(self):
        return self.is_running and (self.ready_prompt or "") in self.logs()

    def wait_ready(self, timeout=60):
        eventually(lambda: self.ready() or not self.is_running, timeout)
        assert self.is_running, self.logs()
        return self

    def logs(self):
        return self._log.read_text(errors="replace")

    def kill(self, signal=signal.SIGKILL):
        """Send a signal, given by number or by name. SIGKILL also waits for the end."""
        number = _signal_number(signal)
        self._process.send_signal(number)
        if number == _signal_number("SIGKILL"):
            self.wait()

    def wait(self, timeout=60):
        return self._process.wait(timeout)

    def stop(self):
        """Stop gracefully, and return the exit status."""
        self.kill(signal.SIGTERM)
        return self.wait()

    def teardown(self):
        self.kill()


def _signal_number(given):
    return signal.Signals[given] if isinstance(given, str) else given


class Fleet:
    """Workers, clients and commands on one database and one Redis.

    Keywords are settings (`lease_seconds=2`) or, in capitals, whole variable names.
    """

    def __init__(self, database_url, redis_url, **settings):
        self.database_url = database_url
        self.redis_url = redis_url
        self.env = environment(database_url=database_url, redis_url=redis_url, **settings)
        self.folder = Path(tempfile.mkdtemp(prefix="bee-test-fleet-"))
        self.workers = []
        self.beats = []
        self.redis = redis.Redis.from_url(redis_url, decode_responses=True)
        self._commands = []
        self._clients = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start_worker(self, *arguments, wait=True, **settings):
        env = self.env | _as_variables(settings)
        worker = BeeProcess(["worker", *arguments], env, self.folder, "worker ready")
        self.workers.append(worker)
        return worker.wait_ready() if wait else worker

    def start_beat(self, **settings):
        beat = BeeProcess(["beat"], self.env | _as_variables(settings), self.folder)
        self.beats.append(beat)
        return beat

    def client(self):
        self._clients.append(bee.Bee(database_url=self.database_url, redis_url=self.redis_url))
        return self._clients[-1]

    def run(self, *arguments, input=None, env=None, cwd=None, timeout=120):
        """Run the installed `bee` command to its end."""
        return subprocess.run(
            [BEE, *map(str, arguments)],
            input=input or "",
            capture_output=True,
            text=True,
            env=self.env | _as_variables(env or {}),
            cwd=cwd or self.folder,
            timeout=timeout,
        )

    def spawn(self, *arguments, env=None, **options):
        """Start the `bee` command with its output piped. Keywords go to `Popen`."""
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "cwd": self.folder,
            "env": self.env | _as_variables(env or {}),
        }
        self._commands.append(subprocess.Popen([BEE, *map(str, arguments)], **defaults | options))
        return self._commands[-1]

    def sql(self, query, **parameters):
        """Run one statement with `:name` parameters, and return its rows, if it has any."""

        def execute(connection):
            result = connection.execute(sa.text(query), parameters)
            return result.all() if result.returns_rows else []

        return self.database.run(execute)

    @cached_property
    def database(self):
        return Database(self.database_url)

    def pass_time(self, job, seconds):
        """Make a kept job's results older, so that a spot check may pick them."""
        older = "jsonb_build_object('checked_at', (memory -> 'checked_at')::float - :seconds)"
        self.sql(
            f"UPDATE tasks SET memory = memory || {older} WHERE job_id = :job",
            job=job.id,
            seconds=seconds,
        )

    def cancel_unended_jobs(self):
        for (job_id,) in self.sql("SELECT id FROM jobs WHERE ended_at IS NULL"):
            with suppress(bee.InvalidInput):  # It has just ended by itself.
                self._janitor.job(str(job_id)).cancel()

    def logs(self):
        return "\n".join(process.logs() for process in self.workers + self.beats)

    def stop(self):
        """End at once everything that this fleet started. The servers are not its own."""
        for command in self._commands:
            with command:
                command.kill()
        for process in self.workers + self.beats:
            process.teardown()
        for client in self._clients:
            client.close()
        self.redis.close()
        self.database.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    @cached_property
    def _janitor(self):
        return self.client()
