"""One job's trouble with its site. What hangs here outlasts the test, so progress is the proof."""

import time

import pytest

from tests.support.site import Reply
from tests.support.waiting import eventually

FOR_EVER = 500


def hanging(make_site, count, path=None):
    sites = [make_site() for _ in range(count)]
    for site in sites:
        for page in [path] if path else site.add_pages(9):
            site.serve(page, delay=FOR_EVER)
    return sites


def in_flight(sites):
    return sum(seen.ended is None for site in sites for seen in list(site.requests))


def warm_healthy(bee, site, **options):
    site.add_pages(5)
    return bee.warm(site.url, cooldown=0, **options).wait(60)


@pytest.mark.parametrize("tier", ["medium", "ultra"])
def test_a_healthy_job_ends_beside_twenty_sites_that_hang(bee, make_site, site, tier):
    sick = hanging(make_site, 20)
    jobs = bee.warm_many([one.url for one in sick], request_timeout=FOR_EVER, tier=tier)
    eventually(lambda: in_flight(sick) == 60, 60)
    assert warm_healthy(bee, site, tier=tier).tasks["completed"] == 5
    assert in_flight(sick) == 60
    eventually(lambda: jobs[0].status().why.endswith("3 lanes, all in use by slow requests."))


@pytest.mark.long
def test_ultra_runs_when_every_other_slot_is_hung(own_fleet, make_site, site):
    fleet = own_fleet(max_consumers=1, min_consumers=1, http_limit=1)
    fleet.start_worker()
    bee, sick = fleet.client(), hanging(make_site, 6)
    for one in sick[:5]:
        bee.warm(one.url, request_timeout=FOR_EVER, tier="low", concurrency=1)
    eventually(lambda: in_flight(sick) == 5, 60)
    waiting = bee.warm(sick[5].url, tier="high")
    eventually(lambda: "for a free consumer in the high tier" in waiting.status().why)
    assert warm_healthy(bee, site, tier="ultra").status == "completed"
    assert in_flight(sick) == 5


@pytest.mark.parametrize(("sites", "tier"), [(10, "low"), (31, "high")])
@pytest.mark.long
def test_sitemaps_that_hang_keep_no_other_job_from_its_own(bee, make_site, site, sites, tier):
    sick = hanging(make_site, sites, "/sitemap.xml")
    jobs = bee.warm_many(
        [f"{one.url}/sitemap.xml" for one in sick], request_timeout=FOR_EVER, tier="low"
    )
    eventually(lambda: in_flight(sick) == min(sites, 30), 60)
    assert warm_healthy(bee, site, tier=tier).status == "completed"
    for job, one in zip(jobs, sick, strict=True):
        said = f"Reading {one.domain}'s" if in_flight([one]) else "waits for a free consumer"
        assert said in job.status().why


def test_a_gentle_high_job_ends_beside_a_low_one_on_its_domain(bee, site):
    paths = site.add_pages(3000)
    low = bee.warm(site.url, tier="low", verify=False, cooldown=0.05)
    eventually(lambda: site.page_requests)
    pages = [site.url + path for path in paths[-9:]]
    high = bee.warm(page=pages, tier="high", cooldown=0.5, verify=False, user_agent="gentle")
    assert high.wait(60).tasks["completed"] == 9
    assert low.status().status == "running"
    assert site.peak_concurrency() <= 3


def test_ultra_lets_go_through_a_long_crawl_delay(bee, make_site, site):
    slow = make_site()
    slow.serve("/robots.txt", "User-agent: *\nCrawl-delay: 600")
    ultra = bee.warm(page=[f"{slow.url}/a", f"{slow.url}/b"], tier="ultra")
    eventually(lambda: "Crawl-delay of 10 min" in ultra.status().why)
    assert warm_healthy(bee, site, tier="low").status == "completed"


@pytest.mark.long
def test_ultra_lets_go_when_its_credits_are_pledged_to_other_jobs(fleet, bee, make_site, site):
    fleet.run("org", "create", "short", "--max-tier", "ultra", "--credits", "4")
    [theirs] = hanging(make_site, 1)
    warm = ("warm", "--org", "short", "--detach", "--request-timeout", "120")
    fleet.run(*warm, theirs.url)
    eventually(lambda: in_flight([theirs]) == 3)
    ultra = bee.job(fleet.run(*warm, "--tier", "ultra", "--page", f"{site.url}/a").stdout.strip())
    eventually(lambda: "short's last credits" in ultra.status().why)
    assert warm_healthy(bee, make_site(), tier="low").status == "completed"
    assert ultra.status().status == "running"


@pytest.mark.parametrize("broken", [range(21), range(9, 30)], ids=["first", "last"])
def test_a_run_of_broken_pages_is_not_a_site_that_is_down(bee, site, broken):
    paths = site.add_pages(60 if broken[0] == 0 else 40)
    for number in broken:
        site.serve(paths[number], status=500)
    job = bee.warm(site.url, retries=0, cooldown=0, concurrency=10, verify=False)
    summary = job.wait(150)
    assert (summary.status, summary.tasks["failed"]) == ("completed", 21)
    assert summary.tasks["completed"] == len(paths) - 21


def test_a_site_that_is_down_is_given_its_time_and_no_estimate(bee, site):
    site.fallback = lambda seen: Reply("", 404 if seen.path == "/robots.txt" else 502, delay=0.2)
    job = bee.warm(page=[f"{site.url}/{n}" for n in range(200)], concurrency=25)
    summary = eventually(lambda: "keeps failing" in (now := job.status()).why and now)
    assert "; unless it answers, the job fails in about 10 min" in summary.why
    assert summary.seconds_left is None


def test_untried_pages_go_before_retries(bee, site):
    paths = site.add_pages(60)
    site.serve(paths[0], status=500)
    bee.warm(
        site.url, retries=1, retry_backoff=0.01, concurrency=1, cooldown=0.05, verify=False
    ).wait(60)
    assert [seen.path for seen in site.page_requests] == [*paths, paths[0]]


def test_the_estimate_counts_time_outs_and_back_off(bee, site):
    paths = site.add_pages(300)
    for path in paths[::3]:
        site.serve(path, delay=FOR_EVER)
    job = bee.warm(site.url, request_timeout=1, retry_backoff=100, verify=False)
    summary = eventually(lambda: (now := job.status()).waiting["retry_backoff"] > 2 and now)
    assert summary.seconds_left > 100 + 400 + 1600
    assert "if the pages that fail keep failing" in summary.why


def test_a_429_for_one_organisation_pauses_no_other(fleet, bee, site):
    refusal, page = Reply("", 429, {"Retry-After": "3600"}), Reply()
    for path in site.add_pages(5):
        site.serve_with(path, lambda seen: refusal if "authorization" in seen.headers else page)
    fleet.run("org", "create", "refused")
    run = fleet.run("warm", site.url, "--org", "refused", "--auth", "a:b", "--detach")
    refused = bee.job(run.stdout.strip())
    eventually(lambda: "Retry-After" in refused.status().why)
    since = time.time()
    assert bee.warm(site.url, cooldown=0).wait(60).tasks["completed"] == 5
    assert not [s for s in site.requests if s.started > since + 1 and "authorization" in s.headers]
