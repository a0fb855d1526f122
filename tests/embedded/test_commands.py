"""The embedded stack as its users meet it: through the `bee` command."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import suppress

import pytest
import requests

from bee.embedded.account import is_root
from bee.embedded.processes import Role
from tests.support.fleet import BEE, environment
from tests.support.stacks import home, log_path, running
from tests.support.waiting import eventually
from tests.support.web import answers


class Shell:
    def __init__(self, settings):
        self.settings = settings
        self.env = environment(home=settings.home)
        self.spawned = []

    def run(self, *arguments, **variables):
        env = self.env | {name: str(value) for name, value in variables.items()}
        return subprocess.run([BEE, *arguments], env=env, capture_output=True, text=True)

    def spawn(self, *arguments):
        command = [BEE, *arguments]
        self.spawned.append(
            subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)
        )
        return self.spawned[-1]


@pytest.fixture
def shell(new_stack):
    shell = Shell(new_stack())
    yield shell
    for process in shell.spawned:
        with process:
            process.kill()


def checks_of(doctor):
    return {check["name"]: check for check in json.loads(doctor.stdout)["checks"]}


@pytest.mark.long
def test_a_missing_library_is_named_by_warm_and_by_doctor(shell, site, tmp_path):
    (tmp_path / "packaging.py").write_text("raise ModuleNotFoundError('No packaging here')")
    site.add_pages(1)

    warm = shell.run("warm", site.url, PYTHONPATH=tmp_path)
    doctor = shell.run("doctor", "--json")

    assert (warm.returncode, doctor.returncode) == (3, 3)
    assert "worker dies as it starts (ModuleNotFoundError: No packaging here)" in warm.stderr
    for name in ("workers", "beat"):
        assert not checks_of(doctor)[name]["ok"]
        assert "No packaging here" in checks_of(doctor)[name]["advice"]
    assert shell.run("down").returncode == 0
    [job] = json.loads(shell.run("status", "--json").stdout)["jobs"]
    assert shell.run("wait", job["id"]).returncode == 0


@pytest.mark.long
def test_a_beat_that_dies_is_named_and_stops_no_job(shell, site, tmp_path):
    config = tmp_path / "overrides.py"
    config.write_text("beat_schedule = {'x': {'task': 'x', 'no_such_key': 1}}")
    site.add_pages(1)

    doctor = shell.run("doctor", "--json", BEE_CELERY_CONFIG=config)
    warm = shell.run("warm", site.url, BEE_CELERY_CONFIG=config)

    assert doctor.returncode == 1
    assert "no_such_key" in checks_of(doctor)["beat"]["advice"]
    assert warm.returncode == 0
    assert warm.stderr.count("beat dies as it starts") == 1


@pytest.mark.long
def test_down_ends_the_dashboard_and_a_wait_and_stays_down(shell, site):
    site.add_pages(100)
    dashboard = f"http://127.0.0.1:{shell.env['BEE_API_PORT']}/"
    api, warm = shell.spawn("api"), shell.spawn("warm", site.url, "--cooldown", "5")
    eventually(lambda: site.page_requests and answers(dashboard), 60)
    closed = threading.Event()

    def keep_a_tab_open():
        while not closed.wait(0.05):
            with suppress(requests.RequestException):
                requests.get(dashboard, timeout=30)

    threading.Thread(target=keep_a_tab_open).start()
    try:
        assert "is now stopped" in shell.run("down").stderr
        api.wait(30), warm.wait(30)
    finally:
        closed.set()

    assert warm.returncode == 3
    assert "`bee down` stopped the embedded stack" in warm.stderr.read()
    assert running(shell.settings) == []
    assert log_path(shell.settings).read_text().count("postgresql started") == 1


@pytest.mark.long
def test_a_command_with_other_settings_says_so_in_one_line(shell):
    assert "keeps the settings" not in shell.run("status", BEE_MAX_CONSUMERS=7).stderr
    same = shell.run("status", BEE_MAX_CONSUMERS=7, BEE_AUTH="its:own", BEE_MAX_RETRIES=1)
    other = shell.run("status", BEE_TIER_WEIGHTS="1,1,1")

    assert "keeps the settings" not in same.stderr
    [line] = [line for line in other.stderr.splitlines() if "keeps the settings" in line]
    assert "BEE_MAX_CONSUMERS is 7, not 25; BEE_TIER_WEIGHTS is 70,20,10, not 1,1,1" in line
    assert other.returncode == 0


@pytest.mark.long
def test_the_log_stays_bounded(shell):
    home(shell.settings).log.write_bytes(b"x" * 5_000_000)
    assert shell.run("status").returncode == 0
    assert log_path(shell.settings).stat().st_size < 100_000
    assert "ready" in log_path(shell.settings).read_text()
    assert running(shell.settings, Role.SUPERVISOR)


@pytest.mark.skipif(not is_root(), reason="only root keeps data outside the home")
@pytest.mark.long
def test_the_data_of_a_missing_home_is_named_and_never_deleted(shell, new_stack, tmp_path):
    other = new_stack(home=tmp_path / "other")
    assert shell.run("migrate", BEE_HOME=other.home).returncode == 0
    assert shell.run("down", BEE_HOME=other.home).returncode == 0
    data = home(other).postgres_data
    shutil.rmtree(other.home)
    # The mark by which the first release counted the days.
    (data.parent.parent / "missed").touch()
    os.utime(data.parent.parent / "missed", (0, 0))

    doctor = shell.run("doctor")
    shell.run("down")

    assert doctor.returncode == 0
    assert f"{data.parent.parent} holds the data of {other.home}" in doctor.stdout
    assert (data / "PG_VERSION").exists()
