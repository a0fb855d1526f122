import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bee.tenants import accounts
from tests.support.markup import links, moved
from tests.support.site import Site
from tests.support.waiting import eventually
from tests.support.web import Client, create_organisation, serving

LATER = {"target": "http://127.0.0.1:1", "at": "2100-01-01T00:00Z"}


def test_a_job_is_submitted_followed_and_read_in_pages(tenant, bee, site):
    api, paths = tenant(), site.add_pages(5)
    created = api.post("/v1/jobs", json={"target": site.url, "tier": "high", "cooldown": 0})
    assert (created.status_code, created.json()["tier"]) == (201, "high")
    job = created.json()["id"]
    bee.job(job).wait(60)
    assert api.get(f"/v1/jobs/{job}").json()["tasks"]["completed"] == 5
    urls, cursor = [], "0-0"
    while cursor:
        page = api.get(f"/v1/jobs/{job}/results", params={"limit": 2, "cursor": cursor}).json()
        urls += [row["url"] for row in page["results"]]
        cursor = page["next"]
    assert urls == [site.url + path for path in paths]
    assert api.post(f"/v1/jobs/{job}/pause").status_code == 409


def test_jobs_are_steered_and_listed_in_pages(tenant):
    api = tenant()
    ids = [api.post("/v1/jobs", json=LATER).json()["id"] for _ in range(3)]
    steps = [api.post(f"/v1/jobs/{ids[0]}/{step}") for step in ("pause", "resume", "cancel")]
    assert [step.json()["status"] for step in steps] == ["paused", "pending", "cancelled"]
    first = api.get("/v1/jobs?limit=2").json()
    second = api.get(f"/v1/jobs?limit=2&cursor={first['next']}").json()
    assert ([job["id"] for job in first["jobs"] + second["jobs"]], second["next"]) == (
        ids[::-1],
        None,
    )


def test_a_key_is_stored_hashed_and_stops_working_when_revoked(fleet, api_url):
    key = create_organisation(fleet, "revoked")["api_key"]
    api = Client(api_url, key)
    assert key not in str(fleet.sql("SELECT * FROM api_keys"))
    assert api.get("/v1/jobs").status_code == 200
    assert fleet.run("org", "revoke-key", "revoked", key[:12]).returncode == 0
    assert api.get("/v1/jobs").status_code == 401


def test_no_route_gives_one_organisation_anothers_data(tenant, bee, site, api_url):
    owner, stranger = tenant(), tenant()
    site.serve("/", status=500)
    job = owner.post("/v1/jobs", json={"target": site.url, "retries": 0, "cooldown": 0}).json()[
        "id"
    ]
    bee.job(job).wait(60)
    ids = {
        "job_id": job,
        "letter_id": owner.get("/v1/dead-letters").json()["dead_letters"][0]["id"],
        "schedule_id": owner.post(
            "/v1/schedules", json={"target": site.url, "cron": "0 0 29 2 *"}
        ).json()["id"],
    }
    paths = owner.get("/openapi.json").json()["paths"]
    routes = [(m, path) for path in paths if path.startswith("/v1") for m in paths[path]]
    assert len(routes) > 12
    for method, path in routes:
        assert Client(api_url, "wrong").request(method, path.format(**ids)).status_code == 401
        answer = stranger.request(method, path.format(**ids))
        assert site.domain not in answer.text
        assert "{" not in path or answer.status_code == 404
    assert stranger.get(f"/v1/dead-letters?job={job}").status_code == 404
    assert site.domain not in stranger.get("/health").text + stranger.get("/metrics").text
    assert owner.delete(f"/v1/schedules/{ids['schedule_id']}").status_code == 204


@pytest.mark.parametrize(
    ("option", "status"),
    [
        ({"tier": "ultra"}, 403),
        ({"concurrency": 4}, 403),
        ({"cooldown": 0.1}, 403),
        ({"request_timeout": 121}, 403),
        ({"retries": 6}, 403),
        ({"ignore_robots": True}, 403),
        ({"proxy": "http://127.0.0.1:1"}, 403),
        ({"resolve": "127.0.0.1:1:127.0.0.1"}, 403),
        ({"tier": "gold"}, 422),
        ({"colour": "red"}, 422),
        ({"auth": "hunter2"}, 422),
        ({"target": "ftp://user:hunter2@127.0.0.1/"}, 422),
        ({"header": f"@{__file__}"}, 422),
        ({"ca_bundle": __file__}, 422),
        ({"target": f"file://{__file__}"}, 422),
    ],
)
def test_a_refusal_names_its_field_and_stores_nothing(tenant, option, status):
    api = tenant(min_cooldown=0.2)
    answer = api.post("/v1/jobs", json=LATER | option)
    assert (answer.status_code, answer.json()["field"]) == (status, next(iter(option)))
    assert "hunter2" not in answer.text
    assert api.get("/v1/jobs").json()["jobs"] == []


def test_auto_stays_within_the_organisations_bounds_on_a_retry_too(tenant, fleet, bee, site):
    api = tenant(min_cooldown=0.2, max_concurrency=5)
    site.serve("/broken", status=500)
    asked = {"target": f"{site.url}/broken", "concurrency": "auto", "retries": 0}
    job = api.post("/v1/jobs", json=asked).json()["id"]
    assert fleet.sql("SELECT lanes, cooldown FROM jobs WHERE id = :id", id=job) == [(5, 0.2)]
    bee.job(job).wait(60)
    fleet.database.run(accounts.change_bounds, api.name, {"max_concurrency": 1, "min_cooldown": 1})
    [letter] = api.get("/v1/dead-letters").json()["dead_letters"]
    assert api.post(f"/v1/dead-letters/{letter['id']}/retry").status_code < 300
    assert fleet.sql("SELECT lanes, cooldown FROM jobs WHERE id = :id", id=job) == [(1, 1)]
    refused = api.post("/v1/jobs", json=LATER | {"concurrency": "auto", "cooldown": 0})
    assert (refused.status_code, refused.json()["field"]) == (403, "cooldown")


def test_a_target_is_never_a_local_file(tenant, tmp_path):
    listed = tmp_path / "urls.txt"
    listed.write_text("http://127.0.0.1:1/secret")
    assert tenant().post("/v1/jobs", json=LATER | {"target": str(listed)}).status_code == 422


def test_a_large_body_is_refused_with_or_without_its_length(tenant):
    api, body = tenant(), b" " * 2**21
    for data in (body, iter([body])):
        answer = api.post("/v1/jobs", data=data, headers={"Content-Type": "application/json"})
        assert answer.status_code == 413


def test_twenty_clients_at_once_get_exactly_the_buckets_allowance(tenant):
    api = tenant(rate_limit=30, rate_window=86400)
    key = api.headers["Authorization"].split()[1]
    with ThreadPoolExecutor(20) as pool:
        sent = list(
            pool.map(lambda _: Client(api.url, key).post("/v1/jobs", json=LATER), range(60))
        )
    assert Counter(answer.status_code for answer in sent) == {201: 30, 429: 30}
    assert all(0 < int(a.headers["Retry-After"]) <= 2880 for a in sent if a.status_code == 429)
    assert len(api.get("/v1/jobs?limit=100").json()["jobs"]) == 30


def test_a_job_reaches_no_address_outside_the_allowed_networks(tenant, bee, site):
    api = tenant(allow_resolve=True)

    def run(target, **options):
        body = {"target": target, "cooldown": 0, "retries": 0, **options}
        return bee.job(api.post("/v1/jobs", json=body).json()["id"]).wait(60)

    with Site(address=("127.0.0.2", site.port)) as private:
        assert "BEE_ALLOW_NETWORKS" in run(private.url).reason
        name = f"shop.test:{site.port}"
        assert run(f"http://{name}", resolve=f"{name}:127.0.0.2").status == "failed"
        site.serve("/robots.txt", f"Sitemap: {private.url}/sitemap.xml")
        moved(site, "/sitemap.xml", f"{private.url}/moved.xml")
        site.serve("/", links("/away") + f"<img src={private.url}/i.png>")
        moved(site, "/away", private.url)
        assert run(site.url, assets=True).tasks["completed"] == 1
        moved(site, "/robots.txt", f"{private.url}/robots.txt")
        assert run(site.url).status == "failed"
    assert private.requests == []


@pytest.mark.long
def test_schemathesis_finds_no_server_error(own_fleet):
    """With no worker and no beat, so that no generated URL is ever requested."""
    fleet = own_fleet(rate_limit=10**6)
    key = create_organisation(fleet, "fuzzed")["api_key"]
    with serving(fleet, "api") as url:
        Client(url, key).post("/v1/jobs", json=LATER).raise_for_status()
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"),
            *("--header", f"Authorization: Bearer {key}", "--checks", "not_a_server_error"),
            *("--exclude-path", "/health", "--max-examples", "15", "--generation-deterministic"),
            *("--phases", "examples,fuzzing", "--suppress-health-check", "all"),
        ]
        run = subprocess.run(command, cwd=fleet.folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-5000:]
    assert int(re.search(r"(\d+) generated", run.stdout)[1]) > 100


@pytest.mark.parametrize(
    "body", [b"[" * 100_000, b'{"target": "\xff"}', b"9" * 5000, b"{"], ids=lambda body: body[:3]
)
def test_a_body_that_cannot_be_parsed_is_bad_input(tenant, body):
    answer = tenant().post("/v1/jobs", data=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, answer.json()["field"]) == (422, "body")


def test_narrowed_networks_hold_for_older_jobs_and_schedules(own_fleet, site):
    fleet, paths = own_fleet(), site.add_pages(2)
    key = create_organisation(fleet, "acme")["api_key"]
    for path in paths:
        site.serve(path, headers={"X-Cache": "HIT"})
    fleet.start_worker()
    with serving(fleet, "api", allow_networks="127.0.0.1/32") as url, Client(url, key) as api:
        kept = api.post("/v1/jobs", json={"target": site.url, "keep": True, "ttl": 2}).json()
        api.post("/v1/schedules", json={"target": site.url, "every": 3600}).raise_for_status()
        job = fleet.client().job(kept["id"])
        assert job.wait(60).warm_percent == 100
    with serving(fleet, "api"):
        eventually(lambda: job.status().tasks["failed"] == 2)
    site.requests.clear()
    fleet.start_beat()
    run = eventually(lambda: fleet.client().schedules()[0].last_job_id, 60)
    assert "BEE_ALLOW_NETWORKS" in fleet.client().job(run).wait(60).reason
    assert site.requests == []
