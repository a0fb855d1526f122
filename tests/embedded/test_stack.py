import os
import shutil
import stat
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
import redis

import bee
from bee.embedded import locks, stack
from bee.embedded.account import Account, anyone_can_enter, is_root
from bee.embedded.processes import Role
from bee.errors import Unavailable
from bee.settings import load_settings
from tests.support.fleet import environment
from tests.support.servers import has_ended
from tests.support.stacks import home, log_path, running, sql
from tests.support.waiting import eventually

ENSURE = """
from bee.embedded import stack
from bee.settings import load_settings
print(stack.ensure(load_settings()).database_url)
"""


def test_a_new_home_gets_private_migrated_servers_and_workers(new_stack, tmp_path, monkeypatch):
    monkeypatch.setenv("BEE_AUTH", "user:secret")
    settings = new_stack()
    mode_before = tmp_path.stat().st_mode

    addressed = stack.ensure(settings)

    assert addressed == stack.addresses(settings)
    assert sql(settings, "SELECT count(*) FROM jobs") == [(0,)]
    assert sql(settings, "SHOW fsync") == [("on",)]
    assert sql(settings, "SHOW server_encoding") == [("UTF8",)]
    assert redis.Redis.from_url(addressed.redis_url).ping()
    for socket in (home(settings).postgres_socket, home(settings).redis_socket):
        assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700
    for server in running(settings, Role.POSTGRES, Role.REDIS):
        assert server.net_connections("inet") == []
    assert tmp_path.stat().st_mode == mode_before

    workers = min(2, len(os.sched_getaffinity(0)))
    eventually(lambda: log_path(settings).read_text().count("worker ready") == workers, 60)
    assert running(settings, Role.BEAT)
    for worker in running(settings, Role.WORKER):
        assert Path(worker.cwd()).is_relative_to(settings.home)
        assert worker.environ()["BEE_WORKER_GROUP"] == "embedded"
        assert "BEE_AUTH" not in worker.environ()

    everything = running(settings)
    assert stack.stop(settings)
    assert all(map(has_ended, everything))
    assert not stack.stop(settings)


def test_commands_that_start_at_once_share_one_stack_in_an_awkward_home(new_stack, tmp_path):
    settings = new_stack(home=tmp_path / ("it's a long, spaced & 100% naïve name " * 3) / "home")
    env = environment(home=settings.home)
    commands = [
        subprocess.Popen([sys.executable, "-c", ENSURE], env=env, stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]

    urls = {command.communicate()[0].strip() for command in commands}

    assert urls == {stack.addresses(settings).database_url}
    assert log_path(settings).read_text().count("postgresql started") == 1
    socket_folder = home(settings).redis_socket.parent
    stack.stop(settings)
    assert not socket_folder.exists()


@pytest.mark.long
def test_the_stack_and_its_data_come_back_after_any_kill(new_stack, open_folder):
    settings = new_stack(home=open_folder / "home")
    stack.ensure(settings)
    sql(settings, "CREATE TABLE kept AS SELECT 7")
    assert home(settings).postgres_data.is_relative_to(settings.home)

    for roles in (
        [Role.REDIS, Role.WORKER],
        [Role.POSTGRES],
        [Role.SUPERVISOR],
        [Role.SUPERVISOR, Role.POSTGRES],
        list(Role),
    ):
        before, killed = running(settings), running(settings, *roles)
        for process in killed:
            process.kill()
        eventually(lambda killed=killed: all(map(has_ended, killed)))
        if Role.SUPERVISOR in roles:  # Its last thread may outlive it by a moment.
            eventually(lambda: not locks.is_held(home(settings).supervisor_lock))

        addressed = stack.ensure(settings)

        assert sql(settings, "TABLE kept") == [(7,)], roles
        assert redis.Redis.from_url(addressed.redis_url).ping()
        eventually(lambda: running(settings, Role.WORKER))
        if Role.SUPERVISOR in roles:
            assert all(map(has_ended, before)), roles

    orphans = running(settings)
    running(settings, Role.SUPERVISOR)[0].kill()
    assert stack.stop(settings)
    assert all(map(has_ended, orphans))


@pytest.mark.long
def test_it_stops_by_itself_only_when_not_kept_up_used_or_busy(new_stack, site):
    settings = new_stack(idle_seconds=1)
    site.serve("/slow", delay=3)

    with stack.keep_up(settings) as addressed:
        (supervisor,) = running(settings, Role.SUPERVISOR)
        time.sleep(2)
    for _ in range(10):
        stack.ensure(settings)
        time.sleep(0.2)
    with stack.keep_up(settings):
        client = bee.Bee(database_url=addressed.database_url, redis_url=addressed.redis_url)
        client.warm(f"{site.url}/slow", verify=False)
        client.close()
    assert running(settings, Role.SUPERVISOR) == [supervisor]
    everything = running(settings)

    eventually(lambda: all(map(has_ended, everything)), 60)

    with stack.keep_up(settings):
        assert sql(settings, "SELECT status::text FROM jobs") == [("completed",)]


@pytest.mark.long
def test_a_deleted_home_stops_its_stack_and_its_data_does_not_come_back(new_stack):
    settings = new_stack()
    stack.ensure(settings)
    sql(settings, "CREATE TABLE old AS SELECT 7")
    old_processes = running(settings)

    shutil.rmtree(settings.home)
    stack.ensure(settings)

    eventually(lambda: all(map(has_ended, old_processes)))
    assert sql(settings, "SELECT to_regclass('old')") == [(None,)]


@pytest.mark.long
def test_a_moved_home_keeps_its_data(new_stack, tmp_path):
    settings, moved = new_stack(), new_stack(home=tmp_path / "moved")
    stack.ensure(settings)
    sql(settings, "CREATE TABLE kept AS SELECT 7")
    stack.stop(settings)

    shutil.move(settings.home, moved.home)
    stack.ensure(moved)

    assert sql(moved, "SELECT * FROM kept") == [(7,)]


@pytest.mark.long
def test_a_stack_that_cannot_start_says_why_and_leaves_nothing_running(new_stack):
    settings = new_stack()
    stack.ensure(settings)
    sql(settings, "UPDATE bee_schema_version SET version_num = '9999'")
    stack.stop(settings)

    with pytest.raises(Unavailable, match=r"schema 9999.*upgrade Bee \(see .*stack\.log\)\.$"):
        stack.ensure(settings)
    assert running(settings) == []

    (home(settings).postgres_data / "global" / "pg_control").unlink()
    with pytest.raises(Unavailable, match=r"PostgreSQL does not start: .*pg_control"):
        stack.ensure(settings)
    assert "pg_control" in log_path(settings).read_text()
    assert running(settings) == []


@pytest.mark.long
def test_it_runs_for_an_ordinary_user(open_folder):
    account = Account.for_postgres()
    account.make_private_folder(open_folder / "user")
    python, variables = _python_for_anyone(open_folder) if is_root() else (sys.executable, {})
    script = f"""{ENSURE}
import time
from bee.embedded.home import log_of
deadline = time.monotonic() + 60
try:
    while "worker ready" not in (log := log_of(stack.home_of(load_settings())).read_text()):
        assert time.monotonic() < deadline and "worker ended" not in log, log
        time.sleep(0.1)
finally:
    print(stack.stop(load_settings()))
"""
    result = subprocess.run(
        [python, "-c", script],
        env={
            "PATH": os.environ["PATH"],
            "HOME": open_folder / "user",
            **variables,
        },
        cwd=open_folder,
        capture_output=True,
        text=True,
        **account.credentials,
    )

    assert result.stdout.endswith("True\n"), result.stderr
    assert result.returncode == 0, result.stderr
    data = open_folder / "user/.local/state/bee/postgresql/data"
    assert data.stat().st_uid == account.uid != 0


def _python_for_anyone(folder):
    """Root's Python and checkout may be in folders that are closed to others: copy those."""

    def reachable(source, name, *left_out):
        if anyone_can_enter(source):
            return source
        return shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns(*left_out))

    base = Path(sys.base_prefix).resolve()
    prefix = reachable(base, "python", "site-packages", "test", "*.a", "*.opt-?.pyc")
    package = reachable(Path(bee.__file__).parent, "source/bee")
    libraries = reachable(Path(sysconfig.get_path("purelib")), "libraries")
    variables = {"PYTHONPATH": f"{package.parent}:{libraries}", "LD_LIBRARY_PATH": prefix / "lib"}
    return prefix / Path(sys.executable).resolve().relative_to(base), variables


def test_a_home_that_is_a_file_is_refused_in_a_sentence(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match=r"Not a directory.*set BEE_HOME"):
        stack.ensure(load_settings(home=tmp_path / "file"))


def test_stopping_a_stack_that_never_ran_makes_no_home(tmp_path):
    assert not stack.stop(load_settings(home=tmp_path / "home"))
    assert not (tmp_path / "home").exists()


def test_the_default_home_is_in_the_xdg_state_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert stack.home_of(load_settings()) == tmp_path / "bee"


def test_importing_it_loads_no_heavy_library():
    code = "import sys, bee.embedded.stack; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "bee.embedded.stack" in loaded
    assert not loaded & {"sqlalchemy", "celery", "psutil", "rattler"}
