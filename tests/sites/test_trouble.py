"""A schedule, webhook or old job that is broken or locked holds up no other."""

from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from bee import Bee
from bee.http.client import HttpClient
from bee.jobs.submission import Submitter
from bee.maintenance import upkeep
from bee.maintenance.doctor import examine
from bee.maintenance.passes import Maintenance
from bee.settings import Settings
from bee.sites import deliveries, schedules
from tests.support.fleet import Fleet
from tests.support.waiting import eventually

SICK, WELL = "127.0.0.1:1", "127.0.0.1:2"


@pytest.fixture
def client(records, database_url, redis_url):
    with Bee(database_url, redis_url) as bee:
        yield bee


@contextmanager
def locked(records, rows):
    with records.database.transaction() as other:
        other.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        other.execute(sa.text(f"SELECT FROM {rows} FOR UPDATE"))
        yield


def fire(records):
    return schedules.fire_due(Submitter(records.database, records.frontier, Settings()))


def doctor(records):
    return next(c for c in examine(records.database, records.store) if c.name == "schedules")


@pytest.fixture
def two_schedules(client, records):
    """Both are due, and the first for longer."""
    client.warm(SICK).cancel()
    for target in (SICK, WELL):
        client.add_schedule(target, cron="0 0 1 1 *", auth="user:hunter2")
    records.sql("UPDATE schedules SET next_at = now() - interval '1 hour' / id")


def check_only_the_first_is_held_up(client, records, cause):
    assert fire(records) == 1
    well, sick = client.schedules()
    assert (bool(well.last_job_id), well.skipped_because, sick.last_job_id) == (True, None, None)
    assert cause in sick.skipped_because
    assert "hunter2" not in sick.skipped_because
    check = doctor(records)
    assert (check.ok, "schedule 1" in check.finding, cause in check.finding) == (False, True, True)


def check_it_fires_once_mended(records):
    records.sql("UPDATE schedules SET next_at = now() WHERE next_at < now() + interval '1 minute'")
    assert fire(records) == 1
    assert doctor(records).ok


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("job = job - 'spec'", "cannot be read"),
        ("job = '[]'", "cannot be read"),
        ("timezone = 'Mars/Olympus'", "time zone"),
        ("cron = 'never'", "cron"),
    ],
)
@pytest.mark.usefixtures("two_schedules")
def test_a_damaged_schedule(client, records, damage, cause):
    records.sql(f"UPDATE schedules SET {damage} WHERE id = 1")
    check_only_the_first_is_held_up(client, records, cause)


@pytest.mark.usefixtures("two_schedules")
def test_a_schedule_whose_insert_fails(client, records):
    records.sql("ALTER TABLE jobs ADD CONSTRAINT no_way CHECK (domain_id <> 1) NOT VALID")
    check_only_the_first_is_held_up(client, records, "no_way")
    records.sql("ALTER TABLE jobs DROP CONSTRAINT no_way")
    check_it_fires_once_mended(records)


@pytest.mark.parametrize("rows", ["schedules WHERE id = 1", "domains WHERE id = 1"])
@pytest.mark.usefixtures("two_schedules")
def test_a_schedule_that_meets_a_lock(client, records, rows):
    with locked(records, rows):
        check_only_the_first_is_held_up(client, records, "lock")
    check_it_fires_once_mended(records)


def ended_jobs(client, site, count):
    jobs = [client.warm(SICK, webhook=f"{site.url}/{number}") for number in range(count)]
    return [job.cancel().id for job in jobs]


@pytest.mark.parametrize(
    "damage",
    [
        "jobs SET spec = spec - 'dry_run' WHERE id = :id",
        "webhooks SET url = 'ftp://' WHERE job_id = :id",
    ],
)
def test_a_webhook_that_raises_is_retried_and_given_up(client, records, site, damage):
    site.serve("/1")
    sick, _ = ended_jobs(client, site, 2)
    records.sql(f"UPDATE {damage}", id=sick)
    assert deliveries.deliver_due(records.database, HttpClient()) == 2
    assert [seen.path for seen in site.requests] == ["/1"]
    records.sql("UPDATE webhooks SET attempts = 7, due_at = now() WHERE due_at IS NOT NULL")
    assert deliveries.deliver_due(records.database, HttpClient()) == 1
    [(findings,)] = records.sql("SELECT findings FROM jobs WHERE id = :id", id=sick)
    assert findings["run"][0]["kind"] == "webhook_failed"


def test_locked_webhooks_do_not_fill_the_batch(client, records, site):
    *_, well = ended_jobs(client, site, 11)
    with locked(records, f"webhooks WHERE job_id <> '{well}'"):
        assert deliveries.deliver_due(records.database, HttpClient()) == 1


def test_a_webhook_is_not_given_up_while_its_job_is_locked(client, records, site):
    [job] = ended_jobs(client, site, 1)
    records.sql("UPDATE webhooks SET attempts = 7")
    with locked(records, "jobs"):
        assert deliveries.deliver_due(records.database, HttpClient()) == 1
    records.sql("UPDATE webhooks SET due_at = now() WHERE due_at IS NOT NULL")
    deliveries.deliver_due(records.database, HttpClient())
    assert "not delivered" in client.job(job).status().notes[0]


@pytest.mark.parametrize("rows", ["jobs WHERE id", "sources WHERE job_id", "webhooks WHERE job_id"])
def test_purge_and_retention_pass_over_locked_rows(client, records, site, rows):
    passes = Maintenance(records.database, records.frontier, Settings(retention_days=30))
    oldest, _ = ended_jobs(client, site, 2)
    records.sql("UPDATE jobs SET ended_at = ended_at - interval '40 days'")
    records.sql("UPDATE webhooks SET due_at = NULL")
    with locked(records, f"{rows} = '{oldest}'"):
        passes.purge()
        assert passes.retention() == "Old jobs deleted: 1."
    assert passes.retention() == "Old jobs deleted: 1."


def test_a_locked_lease_counts_as_taken(records):
    assert records.database.run(upkeep.take_lease, "reindex", 0)
    with locked(records, "leases"):
        assert not records.database.run(upkeep.take_lease, "reindex", 0)


@pytest.mark.usefixtures("two_schedules")
@pytest.mark.long
def test_beat_and_a_worker_go_past_a_damaged_schedule(records, database_url, redis_url, site):
    records.sql("UPDATE schedules SET job = '{}'")
    with Fleet(database_url, redis_url) as fleet:
        fleet.start_beat(), fleet.start_worker()
        site.add_pages(1)
        fleet.client().add_schedule(site.url, every=3600, webhook=f"{site.url}/hook")
        eventually(lambda: any(seen.path == "/hook" for seen in site.requests), 60)
        assert "cannot be read" in fleet.run("schedule", "list").stdout
        assert "schedule 1" in fleet.run("doctor").stdout
