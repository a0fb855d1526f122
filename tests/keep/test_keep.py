"""--keep, on real caches and workers. Progress is judged by the origin's log, and never timed."""

import json
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import formatdate

import pytest
import requests

from bee import InvalidInput
from bee.cache.attempts import Copy
from bee.cache.states import Verdict
from bee.db import health
from bee.keep import spot_checks
from tests.support.caches import Nginx, Varnish
from tests.support.markup import links, urlset
from tests.support.records import WARMED
from tests.support.releases import (
    REFRESH,
    Origin,
    purged_varnish,
    refreshed_nginx,
    refreshed_varnish,
    release_of,
    visit,
)
from tests.support.site import Reply
from tests.support.waiting import eventually

SHORT = {"Cache-Control": "public, max-age=4"}
HIT = {"X-Cache-Status": "HIT"}


@pytest.fixture
def keep(request, own_fleet):
    """Starts a kept job, waits for its first pass, and cancels it before any fleet stops."""
    started = []

    def start(target=None, fleet=None, **options):
        fleet = fleet or request.getfixturevalue("fleet")
        job = fleet.client().warm(target, **{"keep": True, "cooldown": 0} | options)
        started.append((fleet, job))
        assert job.wait(120).kept_since
        return job

    yield start
    for fleet, job in started:
        with suppress(InvalidInput):
            job.cancel()
        assert job.id not in fleet.database.run(health.miscounted_jobs, 100)
        assert "unexpected error" not in fleet.logs()


@pytest.fixture
def rescanning(own_fleet):
    fleet = own_fleet(reread_seconds=1, lease_seconds=3)
    fleet.start_worker()
    return fleet


def asked(site):
    return Counter(seen.path for seen in list(site.requests) if seen.method == "GET")


def paths_of(job):
    return sorted("/" + row.url.split("/", 3)[3] for row in job.results())


def after_two_more_readings(site):
    """So that one began and ended after this call."""
    before = asked(site)["/robots.txt"]
    eventually(lambda: asked(site)["/robots.txt"] >= before + 2, 60)


@pytest.mark.parametrize(
    ("make_cache", "header"), [(refreshed_nginx, REFRESH), (refreshed_nginx, None), (Varnish, None)]
)
def test_each_page_is_renewed_again_and_again(keep, site, running, make_cache, header):
    origin = Origin(site, pages=3, headers=SHORT)
    site.serve(origin.paths[0], "long-lived")
    job = keep(running(make_cache(site.url)).url, refresh_header=header)
    eventually(lambda: min(asked(site)[path] for path in origin.paths[1:]) >= 3, 60)
    assert asked(site)[origin.paths[0]] == 1
    assert any("x-refresh" in seen.headers for seen in site.page_requests[3:]) == bool(header)
    assert job.status().status == "running"


def test_the_commands_return_after_the_first_pass_and_show_the_present(fleet, site, running):
    origin = Origin(site, pages=2, headers=SHORT)
    cache = running(refreshed_nginx(site.url))
    run = fleet.run("warm", cache.url, "--keep", "--min-warm", 100, "--deadline", 60, "--json")
    [first] = json.loads(run.stdout)["jobs"]
    job = fleet.client().job(first["id"])
    try:
        assert (run.returncode, first["status"], first["keep"]) == (0, "running", True)
        eventually(lambda: "The next is due in" in job.status().why)
        job.pause()
        eventually(lambda: job.status().warm_percent == 0)
        assert {row.reason for row in job.results("not_warm")} == {
            "its copy has expired, and is yet to be renewed"
        }
        assert (job.status().gate_passed, fleet.run("wait", job.id).returncode) == (False, 0)
        job.resume()
        eventually(lambda: job.status().gate_passed)
        assert min(asked(site)[path] for path in origin.paths) >= 2
    finally:
        assert job.cancel().status == "cancelled"


def test_a_lifetime_that_no_header_tells_is_learned_and_shown(keep, site, running):
    Origin(site, pages=2, headers={"Cache-Control": None})
    job = keep(running(refreshed_nginx(site.url, "proxy_cache_valid 200 3s;")).url)
    eventually(lambda: "Lifetimes learned" in " ".join(job.status().notes), 90)
    assert {row.lifetime for row in job.results()} & {2, 3, 4}


def test_a_purge_of_the_whole_site_is_noticed_and_made_good(keep, fleet, site, running):
    origin = Origin(site, pages=40)
    cache = running(purged_varnish(site.url))
    job = keep(cache.url)
    for path in origin.paths:
        requests.request("PURGE", cache.url + path, timeout=10)
    fleet.pass_time(job, 30)
    eventually(lambda: min(asked(site)[path] for path in origin.paths) == 2, 90)
    assert "found gone early, and warmed again, once" in " ".join(job.status().notes)
    assert [row.lifetime for row in job.results()] == [None] * 40


def test_when_the_watched_copies_end_those_that_went_with_them_are_due_as_old(records):
    job, now = records.add_job(5, keep=True), time.time()
    early, alike, never_lost, older, broken = records.claim(job, 5)
    records.record(job, [early, alike, never_lost], replace(WARMED, copy=Copy(now, 0, 3600, now)))
    records.record(job, [older], replace(WARMED, copy=Copy(now - 900, 0, 3600, now - 900)))
    records.record(job, [broken], replace(WARMED, cache=Verdict.UNCACHEABLE))
    lost = "jsonb_set(memory, '{lifetime,lost_at}', to_jsonb(:age))"
    for work, age in ((early, 500), (alike, 1000), (older, 1000)):
        records.sql(f"UPDATE tasks SET memory = {lost} WHERE number = :n", n=work.number, age=age)
    ended = "jsonb_set(keeping, '{share,watched_ages}', '[600, 600, 600, 600, 600]')"
    records.sql(f"UPDATE jobs SET keeping = {ended}")

    records.database.run(spot_checks.advance, [job], {job: 0.1})

    ages = "round(extract(epoch FROM due_at) - :now), round(extract(epoch FROM lapses_at) - :now)"
    rows = records.sql(f"SELECT {ages} FROM tasks ORDER BY number", now=now)
    assert rows[:4] == [(3601, 3600), (599, 630), (3601, 3600), (2701, 2700)]
    assert records.job(job).keeping.share.watched_ages == []


def test_pages_join_and_leave_but_not_for_a_sitemap_that_fails(keep, rescanning, site):
    site.fallback = lambda seen: Reply(seen.path, headers=HIT)
    site.serve("/robots.txt", f"Sitemap: {site.url}/one.xml\nSitemap: {site.url}/two.xml")
    (
        site.serve("/one.xml", urlset(site.url, "/a", "/b")),
        site.serve("/two.xml", urlset(site.url, "/c")),
    )
    job = keep(site.url, rescanning, retries=0)
    site.serve("/one.xml", urlset(site.url, "/a", "/new")), site.serve("/two.xml", status=500)
    eventually(lambda: paths_of(job) == ["/a", "/c", "/new"])
    site.serve("/one.xml", "<urlset></urlset>")
    after_two_more_readings(site)
    assert paths_of(job) == ["/a", "/c", "/new"]
    (
        site.serve("/robots.txt", f"Sitemap: {site.url}/one.xml"),
        site.serve("/one.xml", urlset(site.url, "/a")),
    )
    eventually(lambda: paths_of(job) == ["/a"])
    assert (job.status().tasks["total"], asked(site)["/"]) == (1, 0)


@pytest.mark.parametrize(
    ("make_cache", "options"),
    [
        (refreshed_varnish, {"refresh_header": REFRESH}),
        pytest.param(purged_varnish, {"purge": "http"}, marks=pytest.mark.long),
    ],
)
def test_a_later_lastmod_of_an_unchanged_page_replaces_it_alone(
    keep, rescanning, site, running, make_cache, options
):
    def publish(*dates):
        entries = (
            f"<url><loc>{cache.url}{path}</loc><lastmod>{date}</lastmod></url>"
            for path, date in zip(paths, dates, strict=True)
        )
        site.serve("/sitemap.xml", f"<urlset>{''.join(entries)}</urlset>")

    paths, cache = site.add_pages(3), running(make_cache(site.url))
    publish("2030-01-02", "2030-01-02", "2030-01-02")
    keep(cache.url, rescanning, **options)
    publish("2030-01-02T09:00:00+01:00", "2030-01-02T00:00Z", "2030-01-01")
    eventually(lambda: asked(site)[paths[0]] == 2)
    read = asked(site)["/sitemap.xml"]
    eventually(lambda: asked(site)["/sitemap.xml"] > read)
    assert [asked(site)[path] for path in paths] == [2, 1, 1]


@pytest.mark.parametrize(
    ("lastmod", "most_purges"),
    [(lambda _: datetime.now(UTC), 0), (lambda n: datetime(2020, 1, 1 + n, tzinfo=UTC), 1)],
    ids=["the time of the request", "a later one each time"],
)
@pytest.mark.long
def test_a_lastmod_that_moves_with_no_change_is_not_believed(
    keep, own_fleet, site, running, lastmod, most_purges
):
    def sitemap(_):
        date = lastmod(asked(site)["/sitemap.xml"]).isoformat()
        entries = (f"<url><loc>{cache.url}{p}</loc><lastmod>{date}</lastmod></url>" for p in paths)
        return Reply(f"<urlset>{''.join(entries)}</urlset>")

    fleet, paths, cache = own_fleet(reread_seconds=6), site.add_pages(4), purged_varnish(site.url)
    site.serve_with("/sitemap.xml", sitemap), fleet.start_worker()
    job = keep(running(cache).url, fleet, purge="http")
    eventually(lambda: asked(site)["/sitemap.xml"] >= 5, 90)
    assert {asked(site)[path] for path in paths} == {1 + most_purges}
    eventually(lambda: not most_purges or any("lastmod" in note for note in job.status().notes))


@pytest.mark.long
def test_a_crawled_site_is_crawled_again(keep, rescanning, site):
    def link(path, *targets):
        links = "".join(f"<a href={target}>x</a>" for target in targets)
        site.serve(path, f"{path}{links}", headers=HIT | SHORT)

    link("/", "/a", "/b"), link("/a", "/deep"), link("/b"), link("/deep"), link("/new")
    job = keep(site.url, rescanning, ttl=2)
    assert paths_of(job) == ["/", "/a", "/b", "/deep"]
    link("/", "/a", "/new")
    eventually(lambda: paths_of(job) == ["/", "/a", "/deep", "/new"], 60)


@pytest.mark.long
def test_an_outage_and_a_restart_of_everything_end_nothing(keep, rescanning, site):
    paths, is_up = site.add_pages(2), True

    def page(_):
        headers = HIT | {"Age": "0", "Date": formatdate(usegmt=True)}
        return Reply(headers=headers) if is_up else Reply(status=500)

    for path in paths:
        site.serve_with(path, page)
    job = keep(site.url, rescanning, ttl=2, retries=0, tier="ultra")
    is_up = False
    site.serve("/robots.txt", status=500)
    eventually(lambda: job.status().tasks["failed"] == 2)
    eventually(lambda: "Nothing was read again" in " ".join(job.status().notes), 60)
    rescanning.workers[0].kill(), rescanning.redis.flushall(), rescanning.start_worker()
    is_up = True
    eventually(lambda: job.status().warm_percent == 100, 90)
    assert rescanning.client().dead_letters() == []
    assert rescanning.redis.zcard("bee:preempting") == 0


@pytest.mark.long
def test_with_too_few_lanes_the_most_important_stay_warm_and_bee_says_so(keep, site):
    site.fallback = lambda seen: Reply(seen.path, headers=HIT)
    paths = [f"/p/{number}" for number in range(30)]
    job = keep(page=[site.url + path for path in paths], ttl=2, concurrency=1, cooldown=0.15)
    eventually(lambda: asked(site)[paths[0]] >= 6, 60)
    assert asked(site)[paths[-1]] <= 2
    [note] = [note for note in job.status().notes if "too short" not in note]
    assert "requests a second, and the lanes allow" in note
    assert "Raise --concurrency to" in note


@pytest.mark.parametrize(
    ("options", "problem"),
    [({"ttl": 60}, "only with keep"), ({"keep": True, "dry_run": True}, "leave out dry_run")],
)
def test_options_that_cannot_go_together_are_refused(bee, site, options, problem):
    with pytest.raises(InvalidInput, match=problem):
        bee.warm(site.url, **options)
    with pytest.raises(InvalidInput, match="a schedule cannot"):
        bee.add_schedule(site.url, every=60, keep=True)


def test_a_second_look_during_the_first_pass_leaves_its_counts(records):
    job = records.add_job(2, keep=True)
    first, last = records.claim(job, 2)
    records.record(job, [first], replace(WARMED, replaced=True))
    records.sql("UPDATE tasks SET due_at = now() WHERE due_at IS NOT NULL")
    [again] = records.claim(job, 1)
    records.record(job, [again], replace(WARMED, cache=Verdict.ALREADY_WARM))
    records.record(job, [last], replace(WARMED, replaced=True))
    counts = records.job(job).first_pass
    assert (counts.verdicts["warmed"], counts.replaced) == (2, 2)


def test_with_the_cache_empty_and_the_origin_down_the_share_falls_until_a_repair(
    keep, fleet, site, running
):
    origin, cache = (
        Origin(site, pages=20, headers={"Cache-Control": None}),
        running(purged_varnish(site.url)),
    )
    job, works = keep(cache.url, ttl=3600), site._handlers.copy()
    for path in origin.paths:
        site.serve(path, status=500), requests.request("PURGE", cache.url + path, timeout=10)
    fleet.pass_time(job, 30)
    eventually(lambda: job.status().warm_percent <= 10, 60)
    # As after a night of failures.
    fleet.sql(
        "UPDATE tasks SET due_at = now() + '1 hour' WHERE job_id = :job AND status = 'failed'",
        job=job.id,
    )
    site._handlers.update(works)
    for path in origin.paths:
        requests.request("PURGE", cache.url + path, timeout=10)
    eventually(lambda: job.status().warm_percent == 100, 120)


@pytest.mark.long
def test_a_copy_that_outlasts_a_failed_refresh_is_still_warm(keep, site, running):
    origin = Origin(site, pages=1, headers={"Cache-Control": "max-age=600"})
    job = keep(running(refreshed_nginx(site.url)).url, ttl=10, refresh_header=REFRESH)
    site.serve(origin.paths[0], status=500, headers={"Cache-Control": "no-store"})
    eventually(
        lambda: (
            "HTTP 500" in (next(job.results()).reason or "") and job.status().warm_percent == 100
        ),
        60,
    )


@pytest.mark.long
def test_a_cache_that_is_too_small_is_named_and_the_first_pages_stay(keep, fleet, site, running):
    paths = site.add_pages(100)
    for path in paths:
        site.serve(path, path.ljust(25_000), headers={"Cache-Control": "max-age=3600"})
    job = keep(running(Varnish(site.url, size="1m")).url)
    eventually(lambda: "The cache evicts" in " ".join(job.status().notes), 150)
    eventually(lambda: next(job.results()).cache in ("warmed", "already_warm"))
    assert list(job.results())[-1].reason == "not kept, as the cache has no room for it"
    assert job.status().warm_percent < 60
    assert "--concurrency" not in " ".join(job.status().notes)


def test_a_first_pass_renews_its_first_pages_and_its_gate_is_of_the_present(keep, site, running):
    origin = Origin(site, pages=120, headers={"Cache-Control": "max-age=3"})
    job = keep(running(Nginx(site.url)).url, concurrency=1, cooldown=0.05, min_warm=90)
    first = job.wait(1)
    assert (first.gate_passed, first.warm_percent < 90) == (False, True)
    last = next(seen.started for seen in site.requests if seen.path == origin.paths[-1])
    assert sum(seen.path == origin.paths[0] and seen.started < last for seen in site.requests) > 1
    assert any("too short to keep" in note for note in first.notes)


def test_an_endless_calendar_is_named_and_cut(warm, site):
    def month(seen):
        n = int(seen.path.rpartition("=")[2]) if "=" in seen.path else 0
        return Reply(links(*(f"/events?month={3 * n + step}" for step in (1, 2, 3))), headers=HIT)

    site.fallback = lambda seen: Reply(status=404) if "." in seen.path else month(seen)
    summary, rows = warm(site.url, concurrency=10)
    assert len(rows) == 1 + 3 + 200
    assert any("endless calendar" in note for note in summary.notes)


def test_the_same_pages_are_kept_once(keep, site, running):
    Origin(site, pages=2)
    url = running(Nginx(site.url)).url
    first, other, second = keep(url), keep(url, include="/p/1"), keep(url, tier="high")
    assert [job.status().status for job in (first, other, second)] == [
        "cancelled",
        "running",
        "running",
    ]
    assert first.status().reason == f"Job {second.id} keeps the same pages now."
    assert any(first.id in note for note in second.status().notes)


@pytest.mark.long
def test_a_rescan_lifts_a_crawl_delay_and_believes_a_true_date_after_a_false_one(
    keep, rescanning, site, running
):
    def publish(date):
        site.serve(
            "/sitemap.xml",
            f"<urlset><url><loc>{url}/p/0</loc><lastmod>{date}</lastmod></url></urlset>",
        )

    origin, url = Origin(site, pages=1), running(refreshed_varnish(site.url)).url
    site.serve(
        "/robots.txt", "User-agent: *\nCrawl-delay: 0.3", headers={"Cache-Control": "no-store"}
    )
    publish("2099-01-01")
    keep(url, rescanning, refresh_header=REFRESH)
    origin.release = 2
    site.serve("/robots.txt", "", headers={"Cache-Control": "no-store"}), publish("2020-01-01")
    eventually(lambda: release_of(visit(url + "/p/0")) == 2, 60)
    eventually(lambda: rescanning.sql("SELECT crawl_delay FROM domains") == [(0,)])
