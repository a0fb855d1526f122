import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browsing import fits_a_phone, violations
from tests.support.markup import links
from tests.support.site import Reply
from tests.support.waiting import eventually
from tests.support.web import Client, serving

HIT = {"X-Cache-Status": "HIT"}
# Copies of one ended job, an hour apart, each on a domain of its own.
COPIES = """
    WITH made AS (INSERT INTO domains (name) SELECT 'copy-' || n || '.test'
                  FROM generate_series(1, 1000) n RETURNING id, name)
    INSERT INTO jobs (id, organisation_id, domain_id, tier, engine, status, spec, lanes, cooldown,
                      created_at, start_at, ended_at)
    SELECT left(md5(name), 12), organisation_id, made.id, tier, engine,
           CASE WHEN n % 10 = 0 THEN 'failed' ELSE 'completed' END, spec, lanes, cooldown,
           at, at, at
    FROM jobs, made, CAST(substring(name FROM '[0-9]+') AS int) n,
         LATERAL (SELECT timestamptz '2020-03-01 00:30Z' - n * interval '1 hour' AS at) moment
    WHERE jobs.id = :job
"""


def test_an_operator_makes_a_job_and_finds_what_is_not_warm_and_why(page, api_url, bee, site):
    site.serve("/", links("/missing", "/silent", "/later"), headers=HIT | {"Vary": "<img src=x>"})
    site.serve("/silent"), site.serve("/later", headers=HIT)
    page.goto(f"{api_url}/jobs")
    page.get_by_label("Site, sitemap or page").fill("http://")
    page.locator("[name=tier]").select_option("high")
    page.get_by_label("Gate").fill("90")
    page.get_by_role("button", name="Warm").click()
    expect(page.get_by_role("alert")).to_contain_text("not a site or a URL")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_text("More options").click()
    page.get_by_label("as in bee.toml").fill("max_pages = 50")
    page.get_by_label("Site, sitemap or page").fill(site.url)
    form = page.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
    Client(api_url).post("/jobs", data=form).raise_for_status()  # The first click of two.
    page.get_by_role("button", name="Warm").click()
    row = page.locator(".job", has_text=site.domain)
    expect(row).to_contain_text("high · default · completed")
    expect(row).to_contain_text("gate of 90% missed")
    assert len(bee.jobs(domain=site.url)) == 1

    row.get_by_role("link", name="2 not warm").click()
    expect(page.locator("#task-rows tr")).to_have_count(2)
    expect(page.locator("#status-lines")).to_contain_text("add_header X-Cache-Status")
    expect(page.locator("section", has_text="Broken links")).to_contain_text("/missing")
    assert (page.locator("img").count(), fits_a_phone(page), violations(page)) == (0, True, [])
    page.locator("#tasks").get_by_role("link", name="HTTP 404").click()
    expect(page.locator("#task-rows tr")).to_have_count(1)
    download = page.get_by_role("link", name="Download").get_attribute("href")
    _, line = Client(api_url).get(download).text.splitlines()
    assert line.startswith(f"{site.url}/missing,")

    bee.warm(page=f"{site.url}/silent").wait(60)  # Another target, so not the last run.
    may_answer = threading.Event()
    site.serve_with("/later", lambda _: may_answer.wait(60) and Reply(status=404))
    page.get_by_role("button", name="Warm again").click()
    why = page.locator("#job-rows .why")
    expect(page.locator("#task-rows tr")).to_have_count(4)
    why.evaluate("why => getSelection().selectAllChildren(why)")
    may_answer.set()
    expect(page.locator("#changes tr", has_text="broken")).to_contain_text("/later")
    expect(page.locator("#job-rows")).to_contain_text("· completed")
    page.evaluate("getSelection().empty()")
    expect(why).to_have_text("The job is completed.")  # What was held as the job ended.
    page.goto(f"{api_url}/jobs/0123")
    expect(page.get_by_role("alert")).to_contain_text("There is no job")


def test_a_job_that_had_credentials_is_not_repeated_without_them(api_url, bee, site):
    job = bee.warm(page=site.url, auth="user:secret")
    job.wait(60)
    text = Client(api_url).get(f"/jobs/{job.id}").text
    assert ("Warm again</button>" in text, "does not keep an ended job" in text) == (False, True)
    token = re.search('name="token" value="(.+?)"', Client(api_url).get("/jobs").text + text)
    again = Client(api_url).post(f"/jobs/{job.id}/again", data={"token": token[1]})
    assert (again.status_code, len(bee.jobs(domain=site.url))) == (409, 1)


def test_any_of_a_thousand_jobs_is_found_and_updates_disturb_nothing(
    page, api_url, fleet, bee, site
):
    site.serve("/", headers=HIT)
    waiting = bee.warm("http://127.0.0.1:9/", at="2100-01-01T00:00")
    fleet.sql(COPIES, job=waiting.id)
    try:
        page.goto(f"{api_url}/?status=failed&until=2020-02-28")
        expect(page.locator(".job").first).to_contain_text("copy-30.test")
        page.get_by_role("link", name="Older").click()
        expect(page.locator(".job").first).to_contain_text("copy-230.test")
        page.get_by_label("Find by site").fill("https://www.COPY-990.test:443?a")
        page.get_by_role("button", name="Search").click()
        expect(page.locator(".job")).to_have_count(1)
        assert "status=failed" in page.url

        page.goto(f"{api_url}/jobs")
        row = page.locator(f"#job-{waiting.id}")
        page.mouse.wheel(0, 60)
        row.get_by_role("button", name="Pause").focus()
        row.locator("code").evaluate("code => getSelection().selectAllChildren(code)")
        row.hover()
        top = row.bounding_box()["y"]
        kept = bee.warm(page=site.url, keep=True)
        waiting.pause()
        expect(row).to_contain_text("paused")
        assert row.bounding_box()["y"] == pytest.approx(top, abs=1)
        assert page.evaluate("[String(getSelection()), document.activeElement.textContent]") == [
            waiting.id,
            "Resume",
        ]
        page.locator("header").click(position={"x": 300, "y": 5})
        expect(page.locator(f"#job-{kept.id}")).to_be_visible()
        assert fits_a_phone(page)

        page.once("dialog", lambda dialog: dialog.dismiss())
        row.get_by_role("button", name="Cancel").click()
        assert waiting.status().status == "paused"
        page.once("dialog", lambda dialog: dialog.accept())
        row.get_by_role("button", name="Cancel").click()
        expect(row).to_contain_text("cancelled")
    finally:
        fleet.sql("DELETE FROM jobs WHERE created_at < '2021-01-01'")


def test_dead_letters_are_paged_retried_and_dismissed(page, api_url, bee, site):
    # Never twenty failures in a row, which would count as an outage.
    site.fallback = lambda seen: Reply(
        status=500 if seen.path.startswith("/down") else 200, headers=HIT
    )
    paths = [f"/{kind}/{n}" for n in range(52) for kind in ("down", "up")]
    job = bee.warm(page=[site.url + path for path in paths], retries=0, cooldown=0, concurrency=1)
    job.wait(60)
    page.goto(f"{api_url}/dead-letters?job={job.id}")
    assert (fits_a_phone(page), violations(page)) == (True, [])
    expect(page.get_by_role("heading")).to_contain_text("52 dead letters")
    page.get_by_role("link", name="Older").click()
    page.get_by_role("button", name="Dismiss", exact=True).first.click()
    expect(page.locator(".letter")).to_have_count(1)
    site.fallback = lambda _: Reply(headers=HIT)
    page.get_by_role("button", name="Retry all").click()
    expect(page.locator("#letters")).to_contain_text("No task has run out of retries")
    assert job.wait(60).tasks["failed"] == 1


def test_a_second_click_on_retry_and_a_cancelled_jobs_letters_are_no_errors(api_url, bee, site):
    site.fallback = lambda seen: Reply(status=404 if "." in seen.path else 500)
    may_answer, client = threading.Event(), Client(api_url)
    site.serve_with("/slow", lambda _: may_answer.wait(60) and Reply())
    job = bee.warm(page=[f"{site.url}/{name}" for name in ("a", "b", "slow")], retries=0)
    eventually(lambda: len(bee.dead_letters(job.id)) == 2)
    form = {"token": re.search('name="token" value="(.+?)"', client.get("/jobs").text)[1]}
    retry = f"/dead-letters/{bee.dead_letters(job.id)[0].id}/retry"
    assert [client.post(retry, data=form).status_code for _ in range(2)] == [200, 200]
    job.cancel(), may_answer.set()
    text = client.get(f"/dead-letters?job={job.id}").text
    assert ("Retry" in text, "cannot be reopened" in text) == (False, True)
    assert client.post(f"/dead-letters/retry?job={job.id}", data=form).status_code == 200


def test_the_tier_table_shows_that_ultra_preempts(api_url, bee, make_site):
    for tier in ("high", "low", "ultra"):
        site = make_site(0.05)
        site.add_pages(2000)
        bee.warm(site.url, tier=tier, verify=False)

    def shares():
        return [tier.share_percent for tier in bee.fleet().tiers.values()]

    eventually(lambda: shares() == [100, 0, 0, 0])
    assert "An Ultra job holds the fleet" in Client(api_url).get("/fleet").text


def test_flower_shows_each_job_and_the_turns_that_served_it(page, own_fleet, make_site):
    fleet, good, bad = own_fleet(), make_site(), make_site()
    fleet.start_beat(), fleet.start_worker()
    good.add_pages(8)
    with serving(fleet, "flower") as url:

        def tasks(query=""):
            return list(Client(url).get("/api/tasks", params={"search": query}).json().values())

        client = fleet.client()
        failed = client.warm(page=f"{bad.url}/<img src=x>")
        eventually(lambda: tasks("state:FAILURE"), 90)  # Flower has turned events on.
        slow = client.warm(good.url, tier="high", cooldown=0.5, concurrency=1, verify=False)
        eventually(lambda: tasks("name:bee.job state:SUCCESS"), 90)
        turns = " ".join(task["result"] or "" for task in tasks("name:bee.turn"))
        assert f"to {good.domain} (job {slow.id}); back in " in turns
        assert f"after the cooldown of {good.domain}" in turns
        assert {task["name"] for task in tasks()} == {"bee.job", "bee.turn"}
        page.goto(f"{url}/tasks")
        page.get_by_role("searchbox").fill(f'"{good.domain}" name:bee.job')
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr")).to_have_count(1)
        expect(page.locator("tbody tr")).to_contain_text(f"{good.domain}, tier high")
        expect(page.locator("tbody tr")).to_contain_text("0 of 8 proven warm")
        page.goto(f"{url}/task/{failed.id}")
        expect(page.locator("body")).to_contain_text("HTTP 404")

        good.serve("/kept", headers=HIT)
        started_at = (kept := client.warm(page=f"{good.url}/kept", keep=True)).wait(60).started_at
        [task] = eventually(lambda: tasks("name:bee.job state:STARTED"))
        assert task["started"] == started_at.timestamp()
        page.goto(f"{url}/task/{kept.id}")
        page.get_by_role("button", name="Terminate").click()
        eventually(lambda: kept.status().reason == "The job was cancelled in Flower.")


def test_foreign_hosts_and_cross_site_forms_are_refused(api_url, bee):
    visitor, before = Client(api_url), [job.id for job in bee.jobs(1)]
    token = re.search('name="token" value="(.+?)"', visitor.get("/jobs").text)[1]
    assert visitor.get("/", headers={"Host": "rebound.test"}).status_code == 400
    for given, headers in (
        ("", {}),
        (token, {"Origin": "http://other.test"}),
        (token, {"Sec-Fetch-Site": "same-site"}),
    ):
        form = {"target": "http://127.0.0.1:1", "token": given}
        assert visitor.post("/jobs", data=form, headers=headers).status_code == 403
    assert [job.id for job in bee.jobs(1)] == before
