"""Warming the copies that visitors get, and keeping credentials where they belong."""

import json
import time

import pytest
import requests

from bee.cache.profiles import AGENTS
from tests.support.caches import Nginx, Varnish
from tests.support.markup import links, urlset
from tests.support.site import Reply, Site


@pytest.mark.parametrize(
    "make_cache",
    [Varnish, lambda url, **options: Nginx(url, tls=True, **options)],
    ids=["varnish", "nginx"],
)
def test_desktop_and_mobile_visitors_get_hits_and_the_caches_log_agrees(bee, open_site, make_cache):
    open_site.serve("/", links("/a", "/private") + "<script src=/app.js></script><img src=/i.png>")
    open_site.serve("/private", headers={"Cache-Control": "private"})
    with make_cache(open_site.url, by_device=True) as cache:

        def visit(path, profile):
            headers = {
                "User-Agent": AGENTS["android" if profile == "mobile" else "chrome"],
                "Accept-Encoding": "gzip, deflate, br, zstd",
            }
            requests.get(cache.url + path, headers=headers, verify=cache.ca_bundle, timeout=10)

        def logged(row, by_bee):
            return [
                hit
                for path, hit, agent in log
                if "Chrome" in agent
                and (cache.url + path, "Mobile" in agent, "Bee/" in agent)
                == (row.url, row.profile == "mobile", by_bee)
            ]

        options = {"profile": ["desktop", "mobile"], "assets": True, "ca_bundle": cache.ca_bundle}
        visit("/a", "mobile")
        job = bee.warm(cache.url, cooldown=0.01, **options)
        job.wait(60)
        rows = [row for row in job.results() if row.profile in options["profile"]]
        further = {row.profile for row in job.results()} - {*options["profile"]}
        for row in rows:
            visit(row.url.removeprefix(cache.url), row.profile)
        log = cache.log()
    meaning = {"warmed": [False, True], "already_warm": [True], "uncacheable": [False, False]}
    assert (len(rows), further) == (10, {"safari", "iphone"})
    for row in rows:
        # A sample may follow a task's own requests.
        assert logged(row, by_bee=True)[: len(meaning[row.cache])] == meaning[row.cache]
        assert logged(row, by_bee=False)[-1] == (not row.url.endswith("/private"))


def test_a_vary_that_the_profiles_miss_is_named(warm, site):
    site.serve("/", headers={"Vary": "Accept-Encoding, Accept, Cookie, X-Shop", "X-Cache": "HIT"})
    [sampled] = warm(site.url)[0].notes
    assert "each X-Shop (Vary)" in sampled
    [exact] = warm(site.url, user_agent="One/1")[0].notes
    assert "each Cookie, X-Shop (Vary)" in exact


def test_a_ttl_shorter_than_the_run_is_named(warm, site):
    answers = [
        Reply(headers={"X-Cache": word, "Cache-Control": "max-age=1"}, delay=0.6)
        for word in ("HIT", "MISS")
    ]
    site.serve_with("/", lambda _: answers.pop())
    assert "TTL of 1 s" in warm(site.url, user_agent="One/1")[0].notes[-1]


def test_only_a_profiles_own_cookies_are_sent(fleet, open_site, tmp_path):
    (tmp_path / "bee.toml").write_text('[profiles.euro]\nCookie = "currency=EUR"')
    open_site.serve("/", links("/a"), headers={"Set-Cookie": "session=1"})
    assert (
        fleet.run(
            "warm", open_site.url, "--profile", "euro", "--cooldown", 0, cwd=tmp_path
        ).returncode
        == 0
    )
    assert {(seen.method, seen.headers["cookie"]) for seen in open_site.requests} == {
        ("GET", "currency=EUR")
    }


def test_each_node_behind_a_name_is_warmed_and_reported(bee, site):
    with Site(address=("127.0.0.2", site.port)) as second:
        for node, word in ((site, "HIT"), (second, "BYPASS")):
            node.serve("/", headers={"X-Cache-Status": word})
        name = f"shop.test:{site.port}"
        job = bee.warm(
            f"http://{name}", resolve=[f"{name}:127.0.0.{n}" for n in (1, 2)], cooldown=0
        )
        job.wait(60)
    verdicts = {row.node: row.cache for row in job.results()}
    assert verdicts == {"127.0.0.1": "already_warm", "127.0.0.2": "uncacheable"}
    assert second.requests[0].headers["host"] == name


def test_a_proxy_carries_every_request(warm, site):
    site.fallback = lambda seen: Reply("", 200 if seen.path == "http://shop.test/" else 404)
    assert warm("http://shop.test", proxy=site.url)[0].tasks["completed"] == 1


def test_credentials_go_to_the_jobs_own_site_and_show_nowhere(fleet, open_site, make_site):
    site, storage = open_site, make_site()
    site.serve("/robots.txt", f"Sitemap: {storage.url}/sitemap.xml")
    storage.serve("/sitemap.xml", urlset(site.url, "/a", "/broken"))
    site.serve_with("/broken", lambda _: Reply(b"junk\r\n\r\n", raw=True))
    options = ("--header", "X-Key: hunter2", "--retries", 0, "--cooldown", 0, "--json")
    run = fleet.run("warm", site.url, *options, env={"auth": "user:hunter2"})
    job = json.loads(run.stdout)["jobs"][0]["id"]
    assert all({"x-key", "authorization"} <= set(seen.headers) for seen in site.requests)
    assert [{"x-key", "authorization"} & set(seen.headers) for seen in storage.requests] == [set()]
    [letter] = fleet.client().dead_letters(job)
    shown = [
        run.stdout,
        run.stderr,
        fleet.logs(),
        repr(letter),
        fleet.run("report", job, "--format", "html").stdout,
    ]
    assert not [text for text in shown if "hunter2" in text or "dXNlcjpodW50ZXIy" in text]


def test_a_deadline_misses_the_gate_even_if_all_that_was_reached_is_warm(fleet, site):
    site.fallback = lambda _: Reply(headers={"X-Cache": "HIT"})
    listed = "\n".join(f"{site.url}/{n}" for n in range(500))
    run = fleet.run("warm", "-", "--tier", "ultra", "--min-warm", 95, "--deadline", 2, input=listed)
    assert run.returncode == 4
    assert "deadline passed" in run.stdout


def test_a_job_starts_no_sooner_than_it_was_told(warm, open_site):
    at = time.time() + 1.5
    assert warm(open_site.url, at=at)[0].status == "completed"
    assert open_site.requests[0].started >= at
