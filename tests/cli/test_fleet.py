import subprocess

import psutil
import pytest

from tests.support.fleet import BEE, Fleet, environment
from tests.support.waiting import eventually


@pytest.fixture
def unmigrated(postgres, redis_url):
    url = postgres.create_database()
    with Fleet(url, redis_url) as fleet:
        yield fleet
    postgres.drop_database(url)


def wait_until_up(command):
    assert any("Bee is up" in line for line in command.stderr)


@pytest.mark.long
def test_a_new_database_asks_for_migrate_and_then_works(unmigrated):
    refused = unmigrated.run("status")
    assert refused.returncode == 3
    assert "bee migrate" in refused.stderr
    assert unmigrated.run("migrate").returncode == 0
    assert "No jobs yet" in unmigrated.run("status").stdout


@pytest.mark.long
def test_up_on_real_servers_migrates_serves_and_leaves_no_child(unmigrated, site):
    site.add_pages(2)
    up = unmigrated.spawn("up")
    try:
        wait_until_up(up)
        children = psutil.Process(up.pid).children()
        assert unmigrated.run("warm", site.url).returncode == 0
    finally:
        up.terminate()
        _, said = up.communicate(timeout=60)
    assert up.returncode == 0, said
    # A child that has ended counts as running until the system reaps it.
    eventually(lambda: [child.is_running() for child in children] == [False] * 4, 5)


def test_up_stops_the_rest_when_a_part_dies(unmigrated):
    up = unmigrated.spawn("up")
    wait_until_up(up)
    first, *others = psutil.Process(up.pid).children()
    first.kill()
    _, stderr = up.communicate(timeout=60)
    assert up.returncode == 3
    assert "ended with status -9" in stderr
    assert not any(other.is_running() for other in others)


def test_down_ends_an_embedded_up(tmp_path):
    env = environment(home=tmp_path / "home")

    def down():
        return subprocess.run([BEE, "down"], env=env, capture_output=True, text=True, check=True)

    with subprocess.Popen([BEE, "up"], env=env, stderr=subprocess.PIPE, text=True) as up:
        try:
            wait_until_up(up)
            assert "is now stopped" in down().stderr
            assert up.wait(30) == 0
        finally:
            up.kill()
            again = down()
    assert "was not running" in again.stderr
