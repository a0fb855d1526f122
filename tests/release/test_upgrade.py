"""What a release wrote opens whole in today's Bee."""

import base64
import hmac
import json
from collections import Counter

import pytest

from tests.release import data_set, redis_dump
from tests.release.data_set import execute
from tests.release.installation import Installation
from tests.release.origin import ADDRESS, AUTH, HEADER, REFRESH, open_origin, paths_of
from tests.release.shown import read_shown, results_of
from tests.support.servers import Postgres, Redis
from tests.support.waiting import eventually
from tests.support.web import Client, serving

pytestmark = pytest.mark.parametrize("release", data_set.ALL, ids=str)

SETTINGS = {
    "BEE_ALERT_SECONDS": "1",
    "BEE_ALLOW_NETWORKS": f"{ADDRESS[0]}/32",
    "BEE_DEAD_LETTER_DAYS": "100000",  # The set only grows older.
    "BEE_LEASE_SECONDS": "4",  # The killed worker is waited for that long.
}
CREDENTIALS = {HEADER, ("authorization", f"Basic {base64.b64encode(AUTH.encode()).decode()}")}


@pytest.fixture
def origin():
    """Ask for it first, so that it outlasts the workers, which know its address."""
    with open_origin() as site:
        yield site


@pytest.fixture(params=["bee", pytest.param("warmer", marks=pytest.mark.long)])
def owners_url(request, postgres):
    """An empty database. A role named `bee` has a schema of that name on its search path."""
    role, url = request.param, postgres.create_database()
    if role != "bee":
        database = url.rpartition("/")[2]
        role += f"_{database}"
        execute(url, f"CREATE ROLE {role} LOGIN; ALTER DATABASE {database} OWNER TO {role}")
    yield url.replace("//bee@", f"//{role}@")
    postgres.drop_database(url)


def test_it_opens_on_real_servers_after_bee_migrate(origin, release, owners_url, tmp_path):
    story = release.read("story")
    release.load_into(owners_url)
    with (
        Redis() as redis,
        Installation(tmp_path, database_url=owners_url, redis_url=redis.url, **SETTINGS) as bee,
    ):
        redis_dump.load(redis.client(), release.read("redis"))

        bee.text("migrate")

        if release.version == "0.1.0":
            bounds = bee.json("org", "show", "acme")["bounds"]
            unbounded = {"max_open_jobs": None, "max_request_timeout": 600, "max_retries": 10}
            assert bounds.items() >= unbounded.items()
        with serving(bee, "api") as api_url:
            _check_shown(
                read_shown(bee, api_url, story), _at_rest(_corrected(release.read("shown")))
            )
            bee.spawn("worker")
            bee.spawn("beat")
            _check_that_work_goes_on(bee, api_url, origin, release)
            with Client(api_url, story["keys"]["default"]) as api:
                _check_that_the_sent_job_is_made(api, origin)
        assert bee.logged_errors() == []


@pytest.mark.long
def test_it_opens_on_the_embedded_stack_by_itself(origin, release, embedded):
    home = embedded.folder / "home"
    home.mkdir(mode=0o711)
    with Postgres() as postgres:
        release.load_into(postgres.url)
        postgres.stop()
        postgres.folder.rename(home / "postgresql")
    embedded.env |= SETTINGS

    with serving(embedded, "api") as api_url:
        shown = read_shown(embedded, api_url, release.read("story"))
        _check_shown(shown, _once_running(_corrected(release.read("shown"))))
        _check_that_work_goes_on(embedded, api_url, origin, release)
    assert embedded.logged_errors() == []


def _at_rest(shown):
    """Without what only Redis knew, which may be lost at any time."""
    job = shown["jobs"]["interrupted"]
    _drop(job, "why", "waiting", "consumers", "seconds_left")
    _drop(job["tasks"], "pending", "waiting", "running")
    if kept := shown["jobs"].get("kept"):  # Its copies have expired since.
        _drop(kept, "why", "waiting", "consumers", "tasks", "cache", "notes")
        _drop(kept, "warm_percent", "visits_warm_percent", "replaced", "gate_passed")
        lasting = ("url", "profile", "found_on", "visits")
        rows = shown["results"]["kept"]
        rows[:] = [{key: row[key] for key in lasting} for row in rows]
    return shown


def _once_running(shown):
    """Without what workers and beat change as soon as they start."""
    job = _at_rest(shown)["jobs"]["interrupted"]
    _drop(job, "status", "tasks", "cache", "warm_percent", "notes", "ended_at")
    if kept := shown["jobs"].get("kept"):  # Its rescan is overdue.
        _drop(kept, "discovering")
    rows = shown["results"]["interrupted"]
    rows[:] = [row if row["status"] == "completed" else {"url": row["url"]} for row in rows]
    for schedule in shown["schedules"]:
        _drop(schedule, "next_at", "last_job_id", "skipped_because")
    return shown


def _drop(mapping, *keys):
    for key in keys:
        del mapping[key]


def _corrected(shown):
    """0.1 left the pages that a cancel cut off out of the share, which was wrong."""
    job = shown["jobs"]["cancelled"]
    warm = job["cache"]["already_warm"] + job["cache"]["warmed"]
    job["warm_percent"] = round(100 * warm / job["tasks"]["total"], 2)
    return shown


def _check_shown(today, released):
    assert _without_new_keys(today, released) == released


def _without_new_keys(today, released):
    if isinstance(today, dict) and isinstance(released, dict):
        return {k: _without_new_keys(v, released[k]) for k, v in today.items() if k in released}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(_without_new_keys, today, released))
    return today


def _check_that_work_goes_on(bee, api_url, origin, release):
    story, shown = release.read("story"), _corrected(release.read("shown"))
    jobs, keys = story["jobs"], story["keys"]
    with Client(api_url, keys["revoked"]) as revoked:
        assert revoked.get("/v1/jobs").status_code == 401
    with (
        Client(api_url, keys["default"]) as operator,
        Client(api_url, keys["acme"]) as acme,
        Client(api_url, keys["globex"]) as globex,
    ):
        _check_finishes(operator, jobs["interrupted"], origin, paths_of("interrupted"))
        _check_schedule_fires(operator, origin, ["/by-cron"])
        _check_schedule_fires(globex, origin, paths_of("scheduled"))
        assert _sent_with_all(origin, paths_of("scheduled")) >= {HEADER}
        assert _sent_with_all(origin, paths_of("paused")) is None

        # It has one lane, so a request that was still counted as in flight would stall it.
        bee.text("resume", jobs["paused"])
        _check_finishes(operator, jobs["paused"], origin, paths_of("paused"))
        assert _sent_with_all(origin, paths_of("paused")) >= CREDENTIALS

        _check_dead_letters_are_retried(acme, origin, shown["dead_letters"])
        if "kept" in jobs:
            _check_sites_go_on(bee, operator, origin, story)
    _check_nothing_done_is_done_again(origin, shown)
    _check_webhook(origin, shown)
    checks = json.loads(bee.run("doctor", "--json").stdout)["checks"]
    assert {"counters", "stuck_tasks"} <= {check["name"] for check in checks if check["ok"]}


def _ended(api, job_id):
    def ended():
        job = api.get(f"/v1/jobs/{job_id}").json()
        return job["ended_at"] and job

    return eventually(ended, 60, interval=0.1)


def _check_finishes(api, job_id, origin, paths):
    """With exactly one result for each page."""
    job = _ended(api, job_id)
    assert job["status"] == "completed"
    assert job["tasks"]["total"] == job["tasks"]["completed"] == len(paths)
    assert sum(job["cache"].values()) == len(paths)
    results = Counter((row["url"], row["status"]) for row in results_of(api, job_id))
    assert results == Counter((origin.url + path, "completed") for path in paths)


def _check_schedule_fires(api, origin, paths):
    job_id = eventually(lambda: api.get("/v1/schedules").json()["schedules"][0]["last_job_id"], 90)
    _check_finishes(api, job_id, origin, paths)


def _check_dead_letters_are_retried(api, origin, letters):
    for letter in letters:
        assert api.post(f"/v1/dead-letters/{letter['id']}/retry").status_code == 200
    job = _ended(api, letters[0]["job_id"])
    assert (job["status"], job["tasks"]["completed"]) == ("completed", len(letters))
    assert api.get("/v1/dead-letters").json()["dead_letters"] == []
    paths = [letter["url"].removeprefix(origin.url) for letter in letters]
    assert _sent_with_all(origin, paths) >= CREDENTIALS


def _check_sites_go_on(bee, api, origin, story):
    def kept():
        return api.get(f"/v1/jobs/{story['jobs']['kept']}").json()

    eventually(lambda: kept()["warm_percent"] == kept()["visits_warm_percent"] == 100, 60)
    assert REFRESH in {pair for seen in origin.requests for pair in seen.headers.items()}

    def alerts():
        bodies = [json.loads(seen.body) for seen in origin.requests if seen.path == "/alert"]
        return [(body["type"], body["site"]) for body in bodies]

    eventually(lambda: bee.run("maintain", "alerts") and len(alerts()) == 2, 60)
    assert alerts() == [("site.cold", "shop"), ("site.warm", "shop")]
    daily = api.get("/v1/schedules").json()["schedules"][-1]
    _check_finishes(api, daily["last_job_id"], origin, paths_of("daily"))
    for name, text in story["files"].items():
        (bee.folder / name).write_text(text)
    applied = [(site["action"], site["changed"]) for site in bee.json("apply")["sites"]]
    assert applied == [("unchanged", [])] * 2


def _check_nothing_done_is_done_again(origin, shown):
    retried = {letter["url"] for letter in shown["dead_letters"]}
    settled = {
        row["url"]
        for name, rows in shown["results"].items()
        for row in rows
        if name != "kept" and (shown["jobs"][name]["ended_at"] or row["status"] == "completed")
    }
    assert not (settled - retried) & {origin.url + seen.path for seen in origin.requests}


def _check_webhook(origin, shown):
    [seen, *_] = eventually(lambda: [seen for seen in origin.requests if seen.path == "/hook"], 60)
    key = base64.b64decode(shown["organisation"]["webhook_secret"].removeprefix("whsec_"))
    signed = f"{seen.headers['webhook-id']}.{seen.headers['webhook-timestamp']}.".encode()
    signature = base64.b64encode(hmac.digest(key, signed + seen.body, "sha256")).decode()
    assert seen.headers["webhook-signature"] == f"v1,{signature}"
    _check_shown(json.loads(seen.body), {"type": "job.ended", "job": shown["jobs"]["completed"]})


def _check_that_the_sent_job_is_made(api, origin):
    def made():
        jobs = api.get("/v1/jobs").json()["jobs"]
        urls = {job["id"]: [row["url"] for row in results_of(api, job["id"])] for job in jobs}
        return [job_id for job_id in urls if f"{origin.url}/sent" in urls[job_id]]

    [job_id] = eventually(made)
    _check_finishes(api, job_id, origin, ["/sent"])


def _sent_with_all(origin, paths):
    """The headers that every request for these paths had, or None if there was no request."""
    sent = [set(seen.headers.items()) for seen in origin.requests if seen.path in paths]
    return set.intersection(*sent) if sent else None
