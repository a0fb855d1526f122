"""Workers and beat as processes: stopping, restarting, and the servers around them."""

import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bee.jobs import admission
from tests.support.fleet import Fleet
from tests.support.pgbouncer import pgbouncer
from tests.support.site import Reply
from tests.support.waiting import eventually

CELERY = str(Path(sys.executable).with_name("celery"))


def test_a_worker_may_open_as_many_files_as_the_system_allows(own_fleet):
    fleet = own_fleet()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard - 1, hard))
    try:
        worker = fleet.start_worker()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert resource.prlimit(worker.pid, resource.RLIMIT_NOFILE) == (hard, hard)


def test_sigterm_finishes_requests_writes_results_and_returns_claims(own_fleet, make_site):
    fleet, site = own_fleet(), make_site(latency=0.3)
    paths = site.add_pages(15)
    worker = fleet.start_worker()
    job = fleet.client().warm(site.url, cooldown=0, verify=False)
    eventually(lambda: site.page_requests)
    assert worker.stop() == 0
    assert job.status().tasks["completed"] == len(site.page_requests) < 15
    assert fleet.sql("SELECT count(*) FROM tasks WHERE claim IS NOT NULL") == [(0,)]
    fleet.start_worker()
    job.wait(60)
    assert sorted(seen.path for seen in site.page_requests) == sorted(paths)


@pytest.mark.long
def test_a_retry_and_a_pause_outlive_the_workers_and_redis(own_fleet, make_site):
    fleet, flaky, busy = own_fleet(lease_seconds=2), make_site(), make_site()
    worker, bee = fleet.start_worker(), fleet.client()
    flaky.serve("/a", status=500)
    busy.serve("/a", status=429, headers={"Retry-After": "600"})
    jobs = bee.warm_many([], page=[f"{flaky.url}/a", f"{busy.url}/a"], retry_backoff=600)
    eventually(lambda: all(job.status().waiting["retry_backoff"] for job in jobs))
    worker.kill()
    fleet.redis.flushall()
    flaky.serve("/a")
    fleet.sql("UPDATE tasks SET not_before = now()")
    fleet.start_worker()
    assert jobs[0].wait(60).tasks["completed"] == 1
    eventually(lambda: "Retry-After" in jobs[1].status().why)
    assert len(busy.page_requests) == 1


def test_no_lane_is_granted_after_a_flush_while_its_request_is_in_flight(own_fleet, site):
    fleet = own_fleet()
    fleet.start_worker(), fleet.start_worker()
    site.fallback = lambda seen: Reply(delay=0 if seen.path == "/robots.txt" else 3)
    job = fleet.client().warm(page=[f"{site.url}/{n}" for n in range(3)], cooldown=0)
    eventually(lambda: len(site.page_requests) == 3)
    fleet.redis.flushall()
    assert job.wait(60).tasks["completed"] == 3
    assert site.peak_concurrency() == 3


@pytest.mark.long
def test_a_job_stored_while_redis_is_down_runs_when_it_is_back(own_fleet, site):
    fleet = own_fleet()
    fleet.start_worker()
    site.add_pages(2)
    fleet.redis_server.kill()
    stored = fleet.run("warm", site.url, "--detach")
    assert (stored.returncode, "runs when Redis is back" in stored.stderr) == (0, True)
    fleet.redis_server.start()
    assert fleet.client().job(stored.stdout.strip()).wait(60).tasks["completed"] == 2


def test_repeats_of_a_submission_make_one_job(own_fleet):
    fleet = own_fleet()
    clients = [fleet.client() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        ids = set(
            pool.map(lambda bee: bee.warm("http://127.0.0.1:1", idempotency_key="k").id, clients)
        )
    assert [(job_id,) for job_id in ids] == fleet.sql("SELECT id FROM jobs")


def test_a_submission_that_fails_halfway_stores_nothing(own_fleet, monkeypatch):
    fleet, admit, calls = own_fleet(), admission.admit_listed, []

    def fail_the_second(*arguments):
        calls.append(admit(*arguments))
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(admission, "admit_listed", fail_the_second)
    with pytest.raises(KeyboardInterrupt):
        fleet.client().warm_many([], page=["http://127.0.0.1:1/a", "http://127.0.0.1:2/a"])
    assert fleet.sql("SELECT id FROM jobs UNION SELECT job_id FROM tasks") == []


@pytest.mark.long
def test_celerys_own_command_runs_a_worker_and_beat(own_fleet, site):
    fleet = own_fleet(CELERY_BROKER_URL="redis://127.0.0.1:1/0", DJANGO_SETTINGS_MODULE="absent")
    site.add_pages(2)
    command, options = [CELERY, "-A", "bee.tasks"], {"env": fleet.env, "cwd": fleet.folder}
    parts = [subprocess.Popen([*command, part], **options) for part in ("worker", "beat")]
    try:
        eventually(lambda: fleet.client().fleet().workers, 60)
        assert fleet.client().warm(site.url).wait(60).tasks["completed"] == 2

        def counts():
            return subprocess.run(
                [*command, "inspect", "stats"], **options, capture_output=True
            ).stdout

        eventually(lambda: b"bee.fire_due" in counts(), 60)
        assert not list(fleet.folder.glob("celerybeat*"))
    finally:
        for part in parts:
            part.kill()
            part.wait()


@pytest.mark.long
def test_everything_works_behind_pgbouncer_in_transaction_mode(database_url, redis_url, site):
    site.add_pages(20)
    with pgbouncer(database_url) as url, Fleet(url, redis_url) as fleet:
        fleet.start_worker()
        assert fleet.client().warm(site.url, cooldown=0).wait(60).tasks["completed"] == 20
        for arguments in (["migrate"], ["maintain", "reindex"], ["maintain", "vacuum", "--full"]):
            assert fleet.run(*arguments).returncode == 0
