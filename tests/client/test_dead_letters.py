"""Retries and dead letters, through real workers."""

import json

import pytest

from bee import InvalidInput, NotFound
from tests.support.site import Reply
from tests.support.waiting import eventually

QUICK = {"cooldown": 0, "retry_backoff": 0.01}


def test_passing_errors_are_retried_and_lasting_ones_are_not(bee, site):
    answers = [Reply(), Reply(), Reply(b"", raw=True), Reply("", 500)]
    site.serve_with("/flaky", lambda _: answers.pop())
    site.serve("/down", status=502)
    job = bee.warm(page=[f"{site.url}/{path}" for path in ("flaky", "down", "gone")], **QUICK)
    job.wait(60)
    flaky, down, gone = job.results()
    assert (flaky.status, down.attempts, gone.attempts) == ("completed", 4, 1)
    [letter] = bee.dead_letters(job.id)
    assert (letter.url, letter.error) == (down.url, "HTTP 502 Bad Gateway")
    times = [attempt.at for attempt in letter.attempts]
    assert (len(times), times) == (4, sorted(times))


def test_a_run_that_only_waits_for_retries_says_so_and_holds_no_consumer(bee, site):
    site.serve("/down", status=500)
    job = bee.warm(page=f"{site.url}/down")
    eventually(lambda: job.status().waiting["retry_backoff"] == 1)
    assert job.status().why.startswith("Only retries are left")
    assert job.status().consumers == 0


def test_a_retry_reopens_the_job_with_its_credentials_and_right_counters(fleet, bee, site):
    site.serve("/fine")
    for path in ("/a", "/b"):
        site.serve_with(path, lambda _: Reply(b"junk\r\n\r\n", raw=True))
    pages = [site.url + path for path in ("/fine", "/a", "/b")]
    job = bee.warm(page=pages, retries=0, header="X-Key: secret", **QUICK)
    assert job.wait(60).tasks["failed"] == 2
    listed = json.loads(fleet.run("dead-letters", "list", "--job", job.id, "--json").stdout)
    first = listed["dead_letters"][0]["id"]
    assert "Traceback" in fleet.run("dead-letters", "show", first).stdout

    site.serve("/a"), site.serve("/b")
    assert fleet.run("dead-letters", "retry", first).returncode == 0
    assert job.wait(60).tasks["failed"] == 1
    assert job.retry_dead_letters() == 1
    summary = job.wait(60)
    assert (summary.status, summary.tasks["completed"], summary.tasks["failed"]) == (
        "completed",
        3,
        0,
    )
    assert {seen.headers["x-key"] for seen in site.requests} == {"secret"}
    assert fleet.sql("SELECT secrets FROM jobs WHERE id = :id", id=job.id) == [(None,)]
    with pytest.raises(NotFound):
        bee.dead_letter(first)


def test_a_cancelled_job_is_not_reopened(bee, site):
    site.serve("/down", status=500), site.serve("/slow", delay=60)
    job = bee.warm(
        page=[f"{site.url}/down", f"{site.url}/slow"], retries=0, request_timeout=5, **QUICK
    )
    eventually(lambda: bee.dead_letters(job.id))
    job.cancel()
    with pytest.raises(InvalidInput, match="cancelled"):
        job.retry_dead_letters()
    assert bee.dead_letters(job.id)


@pytest.mark.long
def test_a_site_that_stays_down_is_probed_and_its_job_fails_with_the_cause(bee, site):
    site.fallback = lambda seen: Reply("", 404 if seen.path == "/robots.txt" else 502, delay=0.2)
    job = bee.warm(page=[f"{site.url}/{n}" for n in range(200)], concurrency=20, **QUICK)
    summary = job.wait(90)
    assert summary.status == "failed"
    assert "stayed down" in summary.reason
    assert "HTTP 502" in summary.reason
    assert len(site.requests) < 60


@pytest.mark.long
def test_a_task_that_always_kills_its_worker_ends_alone_as_a_dead_letter(own_fleet, site):
    fleet = own_fleet(lease_seconds=2)

    def kill_the_worker(_):
        fleet.workers[-1].kill()
        return Reply()

    site.serve_with("/poison", kill_the_worker)
    site.fallback = lambda _: Reply(delay=0.3)
    pages = [f"{site.url}/{path}" for path in ("a", "b", "poison", "c")]
    job = fleet.client().warm(page=pages, cooldown=0)

    def has_ended():
        if not any(worker.is_running for worker in fleet.workers):
            fleet.start_worker(wait=False)
        return job.status().status.ended

    eventually(has_ended, 120)
    [letter] = fleet.client().dead_letters()
    assert (letter.url, len(letter.attempts)) == (pages[2], 3)
    assert job.status().tasks["completed"] == 3
