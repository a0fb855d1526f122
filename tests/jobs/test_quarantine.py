"""One job's trouble with PostgreSQL, and a leader's with Redis."""

import json
from contextlib import closing

import psycopg2
import pytest

from bee.db import health
from bee.jobs import claims
from bee.leader import recovery
from bee.scheduler.queues import JobQueue
from bee.scheduler.registry import WorkerInfo
from tests.support.frontier import ManualConsumers
from tests.support.waiting import eventually

REFUSE = """
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN RAISE 'not this one' USING ERRCODE = '{code}'; END $$;
    CREATE TRIGGER refuse BEFORE UPDATE ON tasks FOR EACH ROW
    WHEN (NEW.job_id = '{job}' AND NEW.status <> 'pending') EXECUTE FUNCTION refuse()
"""


@pytest.fixture
def fleet(own_fleet):
    fleet = own_fleet()
    fleet.start_worker()
    return fleet


def start(bee, site):
    site.add_pages(150)
    return bee.warm(site.url, cooldown=0.05, verify=False)


def check_that_only_it_waits(fleet, bee, job, other_site, cause):
    eventually(lambda: cause in job.status().why)
    other_site.add_pages(5)
    assert bee.warm(other_site.url, cooldown=0).wait(60).status == "completed"
    checks = json.loads(fleet.run("doctor", "--json").stdout)["checks"]
    [check] = [check for check in checks if check["name"] == "locks"]
    assert not check["ok"]
    assert job.id in check["finding"]
    assert cause in check["finding"]


def check_that_it_ends_whole(fleet, job, site):
    assert job.wait(60).tasks["completed"] == 150
    assert len(site.page_requests) == 150
    assert fleet.database.run(health.miscounted_jobs, 9) == []
    eventually(lambda: not fleet.redis.keys("bee:quarantine") + fleet.redis.keys("bee:outbox:*"))


@pytest.mark.parametrize(
    ("rows", "moment"),
    [("jobs WHERE id", "warming"), ("tasks WHERE job_id", "warming"), ("jobs WHERE id", "reading")],
)
def test_a_locked_job_holds_up_no_other(fleet, bee, make_site, site, rows, moment):
    site.serve("/robots.txt", "", delay=1 if moment == "reading" else 0)
    job = start(bee, site)
    eventually(lambda: site.requests if moment == "reading" else site.page_requests)
    with (
        closing(psycopg2.connect(fleet.database_url)) as bystander,
        closing(psycopg2.connect(fleet.database_url, application_name="psql")) as session,
    ):
        bystander.cursor().execute("SELECT FROM bee.schedules FOR UPDATE")
        session.cursor().execute(f"SELECT FROM bee.{rows} = %s FOR UPDATE", [job.id])
        cause = f"locked by PostgreSQL's process {session.get_backend_pid()} (psql)"
        check_that_only_it_waits(fleet, bee, job, make_site(), cause)
    check_that_it_ends_whole(fleet, job, site)


@pytest.mark.long
def test_a_locked_job_past_its_deadline_holds_up_no_other(fleet, bee, make_site, site):
    site.serve("/robots.txt", delay=500)
    job = bee.warm(site.url, deadline=3)
    with closing(psycopg2.connect(fleet.database_url)) as session:
        session.cursor().execute("SELECT FROM bee.jobs FOR UPDATE")
        check_that_only_it_waits(fleet, bee, job, make_site(), "locked by")
    assert "deadline" in job.wait(60).reason


@pytest.mark.parametrize("code", ["check_violation", "program_limit_exceeded"])
@pytest.mark.long
def test_a_result_that_cannot_be_written_holds_up_no_other(fleet, bee, make_site, site, code):
    job = start(bee, site)
    fleet.sql(REFUSE.format(code=code, job=job.id))
    check_that_only_it_waits(fleet, bee, job, make_site(), "not this one")
    fleet.sql("DROP TRIGGER refuse ON tasks")
    summary = job.wait(60)
    assert summary.tasks["completed"] + summary.tasks["failed"] == len(site.page_requests) == 150
    assert summary.tasks["failed"] <= 1, "the trigger may go between a result and its plain form"


def test_no_lane_in_flight_is_freed_after_redis_was_out_of_reach(records):
    consumers = ManualConsumers(records)
    consumers.open(9, concurrency=1, cooldown=0)
    grant = consumers.take()
    an_hour_ago = (consumers.redis.time()[0] - 3600) * 1000
    consumers.redis.set("bee:last_beat", an_hour_ago)
    consumers.redis.zadd("bee:leases", {grant.lease.id: an_hour_ago})
    consumers.frontier.reap_and_spawn()
    assert consumers.take() is None
    load = {"memory_use": 0, "connections_in_use": 0, "connection_budget": 1}
    consumers.frontier.renew(WorkerInfo(id="w", group="w", capacity=1, limits={}, **load))
    consumers.redis.delete("bee:reap_grace")
    consumers.frontier.reap_and_spawn()
    assert consumers.take() is None


@pytest.mark.parametrize("step", ["job_queues", "forget", "sync", "start_epoch"])
def test_a_leader_that_thaws_in_a_rebuild_undoes_nothing_of_its_successors(
    records, monkeypatch, step
):
    job, frontier = records.add_job(3), records.frontier
    epoch, claimed = frontier.begin_rebuild(), []

    def rebuild():
        return recovery.rebuild_once_accounted_for(frontier, records.database, epoch, 9, 1)

    def freeze(*arguments, **named):
        monkeypatch.undo()
        assert rebuild()
        claimed.extend(
            records.database.run(claims.claim_next, {JobQueue(job): 3}, 30)[JobQueue(job)]
        )
        records.store.redis.rpush(f"bee:buffer:{job}", "item")
        return getattr(frontier, step)(*arguments, **named)

    monkeypatch.setattr(frontier, step, freeze)
    assert not rebuild()
    assert frontier.epoch() == epoch
    assert records.store.redis.llen(f"bee:buffer:{job}") == 1
    records.record(job, claimed)
    assert records.job(job).completed == 3


# It sleeps, as a scan of a million rows would, until the test advances the sequence again.
END_SLOWLY = """
    CREATE SEQUENCE public.steps;
    CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM nextval('public.steps');
        WHILE (SELECT last_value FROM public.steps) < 2 LOOP PERFORM pg_sleep(0.05); END LOOP;
        RETURN NEW;
    END $$;
    CREATE TRIGGER linger BEFORE UPDATE OF ended_at, kept_since ON jobs FOR EACH ROW
    WHEN (NEW.total > 20000) EXECUTE FUNCTION linger()
"""


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"deadline": 3}, "failed"),
        pytest.param({"cooldown": 0}, "completed", marks=pytest.mark.long),
    ],
)
def test_a_large_job_that_is_slow_to_end_holds_up_no_other(
    fleet, bee, make_site, site, tmp_path, options, status
):
    fleet.sql(END_SLOWLY)
    site.serve("/robots.txt", "User-agent: *\nDisallow: /closed/")
    paths = [*site.add_pages(100), *(f"/closed/{n}" for n in range(20_000))]
    (listed := tmp_path / "urls.txt").write_text("".join(f"{site.url}{path}\n" for path in paths))
    large = bee.warm(listed, verify=False, **options)
    eventually(lambda: fleet.sql("SELECT is_called FROM public.steps") == [(True,)], 120)
    (other := make_site()).add_pages(5)
    assert bee.warm(other.url, cooldown=0, verify=False).wait(60).status == "completed"
    assert large.status().status == "running"
    assert fleet.sql("SELECT nextval('public.steps')") == [(2,)]
    assert large.wait(60).status == status
    eventually(lambda: not fleet.redis.keys("bee:quarantine"))
