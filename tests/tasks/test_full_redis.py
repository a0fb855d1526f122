"""Redis at `maxmemory` still answers and still gives messages out, but refuses to store."""

import json
import re
from contextlib import contextmanager

import pytest
import redis
from celery import Celery

from bee.scheduler.store import RedisStore
from tests.support.waiting import eventually
from tests.support.web import Client, create_organisation, serving


@contextmanager
def full(server):
    server.config_set("maxmemory", 1)
    try:
        yield
    finally:
        server.config_set("maxmemory", 0)


def connected(worker):
    eventually(lambda: " ready." in worker.logs())  # Celery's own line, which follows Bee's.
    return worker


@pytest.mark.long
def test_the_fleet_pauses_says_why_and_recovers(own_fleet, make_site):
    fleet, site, later = own_fleet(), make_site(latency=0.1), make_site()
    paths, _ = site.add_pages(60), later.add_pages(2)
    parts = fleet.start_beat(), connected(fleet.start_worker()), connected(fleet.start_worker())
    job = fleet.client().warm(site.url, cooldown=0.05, verify=False)
    waiting = fleet.spawn("wait", job.id)
    eventually(lambda: len(site.page_requests) > 5)
    with full(fleet.redis):
        warming = fleet.spawn("warm", later.url, "--cooldown", 0)
        eventually(lambda: len(fleet.sql("SELECT id FROM jobs")) == 2)
        doctor = fleet.run("doctor", "--json")
        assert "out of memory" in fleet.run("why", job.id).stdout
    [check] = [check for check in json.loads(doctor.stdout)["checks"] if check["name"] == "redis"]
    assert (doctor.returncode, check["ok"]) == (3, False)
    assert "maxmemory" in check["finding"]
    assert "Raise maxmemory" in check["advice"]
    assert (waiting.wait(90), warming.wait(90)) == (0, 0)
    assert job.status().tasks["completed"] == 60
    assert {seen.path for seen in site.page_requests} == set(paths)
    assert all(part.is_running for part in parts)
    assert not re.search(r"\[(error|critical)", fleet.logs())


def test_a_job_that_was_sent_through_celery_is_not_dropped(own_fleet):
    fleet = own_fleet()
    worker = connected(fleet.start_worker())
    with Celery(broker=fleet.redis_url, set_as_current=False) as app:
        app.send_task("bee.submit_job", ["http://127.0.0.1:1"], queue="held")
    with full(fleet.redis):
        fleet.redis.rename("held", "discovery")  # Stores nothing new, so it is allowed.
        eventually(lambda: fleet.sql("SELECT id FROM jobs") or not worker.is_running)
    assert worker.is_running


@pytest.mark.long
def test_a_worker_that_reconnects_or_starts_meanwhile_waits(own_fleet, site):
    fleet = own_fleet()
    site.add_pages(2)
    workers = [connected(fleet.start_worker())]
    with full(fleet.redis):
        fleet.redis.client_kill_filter(_type="normal", skipme=True)
        workers.append(fleet.start_worker(wait=False))
        eventually(lambda: "raise maxmemory" in workers[1].logs())
        eventually(lambda: re.search("Cannot connect|broker lost", workers[0].logs()))
        assert "Frequent restarts" not in workers[0].logs()
    workers[1].wait_ready()
    assert workers[1].stop() == 0
    assert fleet.client().warm(site.url, cooldown=0).wait(60).tasks["completed"] == 2
    assert workers[0].is_running


@pytest.mark.long
def test_the_api_stores_jobs_and_is_not_healthy(own_fleet):
    fleet = own_fleet()
    key = create_organisation(fleet, "acme")["api_key"]
    with serving(fleet, "api") as url, full(fleet.redis):
        api = Client(url, key)
        created, health = api.post("/v1/jobs", json={"target": "127.0.0.1:1"}), api.get("/health")
        assert (created.status_code, "out of memory" in created.json()["why"]) == (201, True)
        assert (health.status_code, health.json()["redis"]) == (503, False)
        assert api.post(f"/v1/jobs/{created.json()['id']}/cancel").status_code == 200


def test_a_script_raises_the_same_error_as_a_command(redis_url):
    store = RedisStore(redis_url)
    store.recognise_server()
    with full(store.redis):
        for _ in ("loaded", "cached"):
            with pytest.raises(redis.OutOfMemoryError):
                store.run("lead", worker="w", lease_ms=1)
