import json
import signal

import pytest

from tests.support.waiting import eventually


def test_a_job_is_paused_explained_resumed_and_cancelled(fleet, bee, site):
    site.add_pages(500)
    job = bee.warm(site.url)
    assert "is paused" in fleet.run("pause", job.id).stdout
    assert "paused" in fleet.run("why", job.id).stdout.lower()
    assert fleet.run("resume", job.id).returncode == 0
    assert job.status().status in ("pending", "running")
    assert "is cancelled" in fleet.run("cancel", job.id).stdout
    assert fleet.run("wait", job.id).returncode == 1


def test_a_job_that_cannot_be_paused_does_not_shield_the_next(fleet, bee, site):
    site.add_pages(500)
    ended, running = bee.warm(site.url), bee.warm(site.url)
    ended.cancel()
    assert fleet.run("pause", ended.id, running.id).returncode == 2
    assert running.status().status == "paused"


def test_status_lists_recent_jobs_and_shows_one_in_full(fleet, bee, site):
    site.add_pages(2)
    job = bee.warm(site.url)
    job.wait(timeout=60)
    newest = fleet.run("status").stdout.splitlines()[1].split()
    assert newest[:4] == [job.id, "completed", "medium", "2/2"]
    assert "2 unknown" in fleet.run("status", job.id).stdout
    (shown,) = json.loads(fleet.run("status", job.id, "--json").stdout)["jobs"]
    assert (shown["id"], shown["tasks"]["completed"]) == (job.id, 2)


def test_an_unknown_job_is_bad_input(fleet):
    result = fleet.run("wait", "nothing")
    assert result.returncode == 2
    assert "nothing" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.long
def test_a_signal_to_wait_leaves_the_job_alone(fleet, bee, site, sent):
    site.add_pages(1000)
    job = bee.warm(site.url)
    command = fleet.spawn("wait", job.id, "--json")
    eventually(lambda: " done, " in command.stderr.readline())
    command.send_signal(sent)
    stdout, _ = command.communicate(timeout=30)
    assert command.returncode == 128 + sent
    assert json.loads(stdout)["jobs"][0]["status"] == job.status().status == "running"
