import base64
import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from bee import Bee, InvalidInput
from bee.client.bee import RemoteBee
from bee.http.client import HttpClient
from bee.jobs.submission import Submitter
from bee.settings import Settings
from bee.sites import deliveries, schedules
from bee.sites.recurrence import Recurrence
from bee.tenants import organisations
from tests.support.site import Reply
from tests.support.waiting import eventually


def test_cron_keeps_its_local_time_across_a_change_of_clocks():
    berlin = Recurrence(None, "30 4 * * *", "Europe/Berlin")
    saturday = berlin.first(datetime(2030, 3, 30, tzinfo=UTC))
    assert (saturday.hour, berlin.after(saturday, saturday).hour) == (3, 2)


@pytest.mark.parametrize(
    "when",
    [(None, None, "UTC"), (0, None, "UTC"), (None, "0 0 30 2 *", "UTC"), (5, None, "../Mars")],
)
def test_a_schedule_that_could_never_fire_is_refused(when):
    with pytest.raises(InvalidInput):
        Recurrence(*when).first(datetime.now(UTC))


def test_a_schedule_fires_once_however_many_try_and_never_overlaps(
    records, database_url, redis_url
):
    submitter = Submitter(records.database, records.frontier, Settings())

    def fire():
        records.sql("UPDATE schedules SET next_at = now() - interval '90 minutes'")
        with ThreadPoolExecutor(4) as pool:
            return sum(pool.map(schedules.fire_due, [submitter] * 4))

    with Bee(database_url, redis_url) as bee:
        bee.add_schedule("http://127.0.0.1:1", every=3600, tier="low")
        assert (fire(), fire()) == (1, 0)
        [schedule] = bee.schedules()
        assert "not ended" in schedule.skipped_because
        assert bee.job(schedule.last_job_id).cancel().tier == "low"
        assert fire() == 1


@pytest.mark.long
def test_two_beats_fire_a_schedule_and_its_signed_webhook_is_retried(own_fleet, site, make_site):
    fleet, receiver, replies = own_fleet(), make_site(), [Reply(), Reply("", 500)]
    fleet.start_beat(), fleet.start_beat(), fleet.start_worker()
    site.add_pages(2)
    receiver.serve_with("/hook", lambda _: replies.pop())
    added = fleet.run(
        "schedule", "add", site.url, "--every", 3600, "--webhook", f"{receiver.url}/hook", "--json"
    )
    eventually(lambda: not replies, 60)
    [job] = fleet.client().jobs()
    secret = json.loads(fleet.run("org", "show", "default", "--json").stdout)["webhook_secret"]
    for call in receiver.requests:
        signed = (
            f"{call.headers['webhook-id']}.{call.headers['webhook-timestamp']}.".encode()
            + call.body
        )
        digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
        assert call.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
        assert json.loads(call.body)["job"]["id"] == job.id
    assert len({call.headers["webhook-id"] for call in receiver.requests}) == 1
    assert job.id in fleet.run("schedule", "list").stdout
    assert fleet.run("schedule", "remove", json.loads(added.stdout)["id"]).returncode == 0
    assert fleet.client().schedules() == []


def test_an_api_jobs_webhook_reaches_no_private_address(own_fleet, site):
    fleet = own_fleet()
    remote = RemoteBee(fleet.client()._session.servers, organisations.OPERATOR)
    job = remote.warm(site.url, webhook=f"{site.url}/hook")
    job.cancel()
    assert deliveries.deliver_due(fleet.database, HttpClient()) == 1
    assert site.requests == []
    assert "webhook was not delivered" in job.status().notes[0]
