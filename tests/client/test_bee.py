"""Warming from Python, through a real worker."""

import subprocess
import sys

import pytest
import requests

from bee import InvalidInput, NotFound, WaitTimeout
from bee.cache.profiles import browser_headers
from tests.support.caches import Nginx, Varnish
from tests.support.site import Reply
from tests.support.waiting import eventually


@pytest.mark.parametrize("make_cache", [Varnish, Nginx])
def test_a_visitor_gets_a_hit_for_every_cacheable_page_after_a_warm(bee, site, make_cache):
    paths = site.add_pages(8)
    site.serve(paths[0], headers={"Cache-Control": "no-store"})
    site.serve(paths[1], headers={"Set-Cookie": "session=1"})
    with make_cache(site.url) as cache:
        requests.get(
            cache.url + paths[2], headers=browser_headers("desktop", cache.url, "http"), timeout=10
        )
        job = bee.warm(cache.url, cooldown=0.01)
        summary = job.wait(60)
        asked = len(site.requests)
        for path in paths[2:]:
            requests.get(cache.url + path, timeout=10).raise_for_status()
        assert len(site.requests) == asked
    assert summary.status == "completed"
    counts = {verdict: count for verdict, count in summary.cache.items() if count}
    assert counts == {"already_warm": 1, "warmed": 5, "uncacheable": 2}
    assert {reason.reason for reason in job.reasons()} == {"no-store", "Set-Cookie"}


def test_two_jobs_on_one_site_stay_within_its_lanes_and_rests(bee, make_site):
    site = make_site(latency=0.03)
    site.add_pages(12)
    jobs = [bee.warm(site.url, tier=tier) for tier in ("high", "low")]
    assert [job.wait(60).tasks["completed"] for job in jobs] == [12, 12]
    assert site.peak_concurrency() <= 3
    for seen in site.requests:
        busy = [r for r in site.requests if r.started <= seen.started < r.ended + 0.199]
        assert len(busy) <= 3


def test_no_gap_is_under_the_crawl_delay_even_between_jobs(bee, site):
    site.add_pages(2)
    site.serve("/robots.txt", "User-agent: *\nCrawl-delay: 0.3")
    for job in [bee.warm(site.url, cooldown=0, verify=False) for _ in range(2)]:
        job.wait(60)
    assert len(site.requests) == 8
    assert min(site.gaps()) >= 0.299


def test_a_job_that_cannot_read_the_crawl_delay_does_not_lift_it(bee, site):
    site.add_pages(4)
    robots = Reply("User-agent: *\nCrawl-delay: 0.3")
    site.serve_with(
        "/robots.txt", lambda seen: robots if "authorization" in seen.headers else Reply("", 401)
    )
    job = bee.warm(site.url, auth="user:password", cooldown=0)
    eventually(lambda: site.page_requests)
    bee.warm(page=f"{site.url}/p/0", cooldown=0)
    job.wait(60)
    assert min(site.gaps()) >= 0.299


def test_a_page_target_is_requested_once_and_keeps_its_cold_time(bee, site):
    site.serve("/about", "<h1>About</h1>")
    with Varnish(site.url) as cache:
        job = bee.warm(f"{cache.url}/about", user_agent="One/1")
        job.wait(60)
        eventually(
            lambda: [hit for path, hit, _ in cache.log() if path == "/about"] == [False, True]
        )
    [row] = job.results()
    assert (row.cache, row.attempts) == ("warmed", 1)
    assert row.cold_ms > 0


def test_several_targets_make_one_job_for_each_domain(bee, make_site, tmp_path):
    one, two = make_site(), make_site()
    one.add_pages(3), two.add_pages(3)
    listed = tmp_path / "urls.txt"
    listed.write_text(f"{one.url}/p/0\n{two.url}/p/0\nnot a url\n{two.url}/p/1\n")
    jobs = bee.warm_many([listed, f"{one.url}/sitemap.xml"], cooldown=0)
    summaries = [job.wait(60) for job in jobs]
    assert [(s.domain, s.tasks["completed"]) for s in summaries] == [
        (one.domain, 3),
        (two.domain, 2),
    ]
    assert sum("line 3" in note for note in summaries[0].notes) == 1


def test_a_site_that_forbids_everything_gets_no_other_request(bee, site):
    site.add_pages(3)
    site.serve("/robots.txt", f"User-agent: *\nDisallow: /\nSitemap: {site.url}/sitemap.xml")
    summary = bee.warm(site.url, cooldown=0).wait(60)
    assert summary.status == "failed"
    assert "--ignore-robots" in summary.reason
    assert [seen.path for seen in site.requests] == ["/robots.txt"]


def test_the_broker_holds_a_few_messages_whatever_the_backlog(bee, fleet, site):
    site.add_pages(20_000)
    job = bee.warm(site.url)
    eventually(lambda: job.status().tasks["total"] == 20_000)
    assert fleet.redis.llen("http.medium") + fleet.redis.hlen("unacked") < 100
    with pytest.raises(WaitTimeout):
        job.wait(0)


def test_a_program_with_only_celery_can_submit(fleet, celery_setup, bee, site):
    site.add_pages(2)
    arguments = {"target": site.url, "tier": "high", "verify": False}
    celery_setup.app.send_task("bee.submit_job", kwargs=arguments, queue="discovery")
    [job] = eventually(lambda: [j for j in bee.jobs(1) if j.status().domain == site.domain])
    assert (job.wait(60).tier, len(site.page_requests)) == ("high", 2)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("http://127.0.0.1:1", {"tier": "gold"}, "Option tier: .*'low', not 'gold'"),
        ("http://127.0.0.1:1", {"profiles": ["mobile"]}, "use profile"),
        ("http://127.0.0.1:1", {"profile": "tablet"}, "desktop, mobile"),
        ("http://127.0.0.1:1", {"header": "X: a\r\nY: b"}, "line break"),
        ("http://127.0.0.1:1", {"resolve": "other.test:1:127.0.0.1"}, "none names the host"),
        ("ftp://127.0.0.1/", {}, "not a site or a URL"),
        ("missing.csv", {}, "Cannot read the file missing.csv"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_stored(bee, fleet, target, options, message):
    before = fleet.sql("SELECT count(*) FROM jobs")
    with pytest.raises(InvalidInput, match=message):
        bee.warm(target, **options)
    assert fleet.sql("SELECT count(*) FROM jobs") == before


@pytest.mark.parametrize("job_id", ["0" * 12, "'; DROP TABLE jobs; --", "\0"])
def test_an_unknown_job_is_not_found(bee, job_id):
    with pytest.raises(NotFound):
        bee.job(job_id)


def test_importing_bee_starts_and_loads_nothing():
    program = "import sys, bee; print({'celery', 'redis', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_cancel_that_is_cut_off_changes_nothing(bee, site, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    job = bee.warm(site.url, at="2100-01-01T00:00")
    with monkeypatch.context() as patch:
        patch.setattr("bee.leader.recorder.write_all", interrupt)
        with pytest.raises(KeyboardInterrupt):
            job.cancel()
    assert job.status().status == "pending"


@pytest.mark.parametrize("other", [{"dry_run": True}, {"expect": "build-2"}, {"min_warm": 95}])
def test_a_key_does_not_give_a_job_that_asked_for_something_else(bee, site, other):
    first = bee.warm(site.url, idempotency_key="deploy")
    assert bee.warm(site.url, idempotency_key="deploy", tier="high", deadline=9).id == first.id
    with pytest.raises(InvalidInput, match=first.id):
        bee.warm(site.url, idempotency_key="deploy", **other)
