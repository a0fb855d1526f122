"""Which copies a real cache keeps for other visitors, and what a job does about them."""

import time

import pytest
import requests

from bee import Bee
from tests.support.caches import Nginx, Varnish
from tests.support.markup import urlset
from tests.support.releases import (
    REFRESH,
    Origin,
    purged_nginx,
    purged_varnish,
    refreshed_nginx,
    refreshed_varnish,
    release_of,
    visit,
)
from tests.support.site import Reply
from tests.support.visitor import RECORDED
from tests.support.waiting import eventually
from tests.support.web import create_organisation

COMPRESSES = {"Vary": "Accept-Encoding"}
BY_DEVICE = "proxy_cache_key $request_uri$device;"
BROWSERS = ("chrome", "firefox", "safari", "android", "iphone")


@pytest.fixture
def warm(bee):
    """Gives all of a job's rows, as a page may have several."""

    def run(target=None, **options):
        job = bee.warm(target, cooldown=0, **options)
        return job.wait(120), list(job.results())

    return run


def apart(summary):
    return {name: found for name, found in summary.visitors.items() if found != "shared"}


def as_iphone(url):
    return requests.get(url, headers=RECORDED["iphone"], timeout=30)


def serve_pages(site, paths, headers=None):
    for path in paths:
        site.serve(path, path, headers=headers)
    site.serve_with(
        "/sitemap.xml", lambda seen: Reply(urlset(f"http://{seen.headers['host']}", *paths))
    )


@pytest.mark.parametrize(
    ("headers", "key", "own", "profile"),
    [
        (COMPRESSES, "", ("safari", "iphone"), "safari"),
        (None, BY_DEVICE, ("android", "iphone"), "android"),
    ],
    ids=["encoding", "device"],
)
def test_each_further_copy_gets_one_task(warm, site, running, headers, key, own, profile):
    origin = Origin(site, pages=12, headers=headers)
    cache = running(Nginx(site.url, location=key))
    summary, rows = warm(cache.url)
    assert apart(summary) == dict.fromkeys(own, "own_copy") | {"campaign": "miss"}
    assert sorted(row.profile for row in rows) == sorted(["desktop", profile] * 12)
    assert summary.cache["warmed"] == 24
    assert {as_iphone(cache.url + p).headers["X-Cache-Status"] for p in origin.paths} == {"HIT"}


def test_a_busy_pages_hits_do_not_hide_the_copies_that_are_cold(warm, site, running):
    serve_pages(site, paths := [f"/{n}" for n in range(8)])
    cache = running(Nginx(site.url, location=BY_DEVICE))
    for path in paths:
        visit(cache.url + path)
    for path in paths[:6]:
        as_iphone(cache.url + path)
    assert warm(cache.url)[0].cache["warmed"] == 2


def test_a_section_with_rules_of_its_own_is_found(warm, site, running):
    serve_pages(site, [f"/{part}/{n}" for part in ("a", "b", "shop", "c") for n in range(5)])
    by_section = 'map $uri $part { ~^/shop/ $device; default ""; }'
    cache = running(Nginx(site.url, http=by_section, location="proxy_cache_key $request_uri$part;"))
    further = [row.url for row in warm(cache.url)[1] if row.profile != "desktop"]
    assert further == [f"{cache.url}/shop/{n}" for n in range(5)]


@pytest.fixture
def split_late(site, running):
    """A cache that keeps phones apart for three pages, which come after the budget is spent."""
    split = ["/shop/0", "/shop/1", "/last/0"]
    serve_pages(site, [f"/{part}/0" for part in range(12)] + split)
    site.serve("/last/0", headers={"Vary": "Sec-CH-UA-Mobile"})
    by_section = 'map $uri $part { ~^/shop/ $device; default ""; }'
    cache = running(Nginx(site.url, http=by_section, location="proxy_cache_key $request_uri$part;"))
    return cache, {cache.url + path for path in split}


@pytest.mark.parametrize("keep", [False, True], ids=["once", "kept"])
def test_sections_that_the_budget_passed_over_are_sampled_once_it_is_lifted(bee, split_late, keep):
    cache, split = split_late
    job = bee.warm(cache.url, cooldown=0, concurrency=1, keep=keep)
    try:
        summary, rows = job.wait(120), list(job.results())
    finally:
        if keep:
            job.cancel()
    assert {row.url for row in rows if row.profile != "desktop"} == split
    assert (summary.cache["warmed"], summary.warm_percent) == (len(rows), 100)
    assert {as_iphone(url).headers["X-Cache-Status"] for url in split} == {"HIT"}


def test_a_task_that_is_sampled_late_costs_one_credit(fleet, split_late):
    create_organisation(fleet, "counted", "--credits", 20, "--min-cooldown", 0)
    with Bee(fleet.database_url, fleet.redis_url, organisation="counted") as bee:
        summary = bee.warm(split_late[0].url, cooldown=0, concurrency=1).wait(120)
    assert (summary.status, summary.tasks["completed"]) == ("completed", 19)


def test_a_section_whose_sample_is_unsure_is_taken_to_be_like_the_others(warm, site, running):
    paths = [f"/{part}/{n}" for part in range(14) for n in range(2)]
    serve_pages(site, paths)
    cache = running(refreshed_nginx(site.url, "proxy_cache_key $uri$device;"))
    for path in paths:
        visit(cache.url + path), as_iphone(cache.url + path)
    for path in (changed := paths[::2]):
        site.serve(path, "new")
    assert warm(cache.url, refresh_header=REFRESH, min_warm=100, concurrency=1)[0].gate_passed
    assert [path for path in changed if "new" not in as_iphone(cache.url + path).text] == []


def test_phones_that_the_cache_passes_by_are_not_warm(warm, site, running):
    Origin(site, pages=3)
    rule = "proxy_cache_bypass $is_phone; proxy_no_cache $is_phone;"
    cache = running(Nginx(site.url, http="map $device $is_phone { mobile 1; }", location=rule))
    summary, _ = warm(cache.url)
    assert (summary.visitors["iphone"], summary.warm_percent) == ("miss", 33.33)
    assert any("stores nothing for Android and iPhone" in note for note in summary.notes)


@pytest.mark.parametrize(("sections", "pages", "most"), [(1, 1, 15), (9, 1, 15), (40, 5, 40)])
@pytest.mark.parametrize("make_cache", [Nginx, Varnish])
def test_one_copy_for_all_costs_few_requests(
    warm, site, running, make_cache, sections, pages, most
):
    serve_pages(site, [f"/{part}/{n}" for part in range(sections) for n in range(pages)])
    cache = running(make_cache(site.url))
    summary, rows = warm(cache.url)
    assert len(rows) == sections * pages
    assert {summary.visitors[name] for name in BROWSERS} == {"shared"}
    asked = [one for one in cache.log() if "robots" not in one.path and "sitemap" not in one.path]
    assert len(asked) - 2 * len(rows) <= most
    assert len(site.probes) <= 4


def test_stock_varnish_fails_returning_visitors_and_campaigns_and_bee_says_so(warm, site, running):
    Origin(site, pages=3)
    summary, _ = warm(running(Varnish(site.url)).url)
    assert apart(summary) == {"returning": "miss", "campaign": "miss"}
    cookies, campaigns = summary.notes
    assert "analytics cookie" in cookies
    assert "tracking parameters out of the cache key: `bee check http" in campaigns


@pytest.mark.parametrize(
    ("options", "profiles"),
    [
        ({"profile": "desktop"}, ["desktop"]),
        ({"profile": "mobile"}, ["mobile"]),
        ({"profile": ["desktop", "mobile"]}, ["desktop", "mobile"]),
        ({"user_agent": "Exact/1"}, ["desktop"]),
    ],
)
def test_a_named_profile_stands_for_its_own_browsers(warm, site, running, options, profiles):
    Origin(site, pages=1)
    rows = warm(running(Nginx(site.url, location=BY_DEVICE)).url, **options)[1]
    assert [row.profile for row in rows] == profiles


def test_a_vary_that_nginx_adds_after_its_cache_splits_nothing(warm, site, running):
    origin = Origin(site)
    cache = running(refreshed_nginx(site.url, "gzip on; gzip_vary on; gzip_min_length 1;"))
    origin.deploy(cache)
    summary, rows = warm(cache.url, refresh_header=REFRESH, min_warm=100)
    assert (summary.gate_passed, len(rows)) == (True, 6)
    assert [note for note in summary.notes if "campaign" not in note] == []


@pytest.mark.parametrize(
    ("make_cache", "headers", "options"),
    [
        (lambda url: refreshed_nginx(url, BY_DEVICE), None, {"refresh_header": REFRESH}),
        (refreshed_nginx, COMPRESSES, {"refresh_header": REFRESH}),
        (purged_nginx, COMPRESSES, {"purge": "http"}),
        (refreshed_varnish, {"Vary": "Accept"}, {"refresh_header": REFRESH}),
        pytest.param(purged_varnish, {"Vary": "Accept"}, {"purge": "http"}, marks=pytest.mark.long),
    ],
    ids=["device", "nginx", "purged nginx", "varnish", "purged varnish"],
)
def test_the_gate_passes_exactly_when_every_browser_has_the_release(
    warm, site, running, make_cache, headers, options
):
    origin, passed = Origin(site, pages=4, headers=headers), []
    cache = running(make_cache(site.url))

    def releases():
        phones = {release_of(as_iphone(cache.url + path)) for path in origin.paths}
        return origin.releases_at(cache) | phones

    origin.releases_at(cache), releases()
    for origin.release in (2, 3):
        passed.append(warm(cache.url, min_warm=10, **options)[0].gate_passed)
        assert passed[-1] == (releases() == {origin.release})
    assert passed[0]


def test_an_old_copy_in_another_language_misses_the_gate(warm, site, running):
    origin = Origin(site, pages=1, headers={"Vary": "Accept-Language"})
    cache = running(refreshed_nginx(site.url))
    origin.releases_at(cache)
    visit(cache.url + origin.paths[0], **{"Accept-Language": "de-DE,de;q=0.9"})
    origin.release = 2
    summary, _ = warm(cache.url, refresh_header=REFRESH, min_warm=50)
    assert (summary.warm_percent, summary.gate_passed) == (100, False)
    assert "another language still gets an old copy" in summary.notes[0]


def test_a_redirect_for_phones_is_followed(warm, site, running):
    def page(seen):
        is_phone = "Mobile" in seen.headers["user-agent"]
        return Reply(status=301, headers={"Location": "/m"}) if is_phone else Reply()

    site.serve_with("/a", page), site.serve("/m")
    cache = running(Nginx(site.url, location=BY_DEVICE))
    warm(page=cache.url + "/a")
    site.requests.clear()
    assert as_iphone(cache.url + "/a").url.endswith("/m")
    assert site.requests == []


@pytest.mark.parametrize(
    ("headers", "key"), [(COMPRESSES, ""), ({}, BY_DEVICE)], ids=["encoding", "device"]
)
def test_a_kept_job_renews_each_copy(bee, site, running, headers, key):
    origin = Origin(site, pages=2, headers=headers | {"Cache-Control": "max-age=6"})
    cache = running(refreshed_nginx(site.url, key))
    job = bee.warm(cache.url, keep=True, cooldown=0, refresh_header=REFRESH)
    try:
        assert job.wait(60).tasks["total"] == 4
        origin.release, began = 2, time.time()

        def renewed():
            late = [
                one for one in site.requests if one.started > began and one.path in origin.paths
            ]
            return {(one.path, one.headers["user-agent"]) for one in late}

        eventually(lambda: len(renewed()) == 4, 60)
        eventually(lambda: job.status().warm_percent == 100)
    finally:
        job.cancel()


@pytest.mark.parametrize(
    "make_cache",
    [
        lambda url: refreshed_varnish(url, "sub vcl_hash { hash_data(req.http.User-Agent); }"),
        lambda url: refreshed_nginx(url, "proxy_cache_key $request_uri$http_user_agent;"),
    ],
    ids=["varnish", "nginx"],
)
def test_a_copy_for_each_exact_agent_is_not_warm(warm, site, running, make_cache):
    Origin(site, pages=12)
    summary, rows = warm(running(make_cache(site.url)).url, refresh_header=REFRESH, min_warm=0)
    assert (summary.cache["uncacheable"], len(rows), summary.gate_passed) == (12, 12, False)
    assert (summary.replaced, summary.visitors["chrome"]) == (0, "miss")


@pytest.mark.parametrize("options", [{"refresh_header": REFRESH}, {"purge": "http"}], ids=str)
@pytest.mark.parametrize(
    "reply",
    [
        Reply(status=404),
        Reply(status=301, headers={"Location": "http://elsewhere.test/"}),
        Reply("build-2 ", headers={"Cache-Control": "private"}),
    ],
    ids=["gone", "moved away", "private"],
)
def test_a_page_that_is_no_longer_warm_is_replaced_for_phones_too(
    warm, site, running, options, reply
):
    by_device = 'sub vcl_hash { if (req.http.User-Agent ~ "Mobile") { hash_data("m"); } }'
    purges = 'sub vcl_recv { if (req.method == "PURGE") { return (purge); } }'
    origin, cache = Origin(site), running(refreshed_varnish(site.url, by_device + purges))
    origin.deploy(cache, ("desktop", "mobile"))
    site.serve_with("/p/4", lambda _: reply)
    warm(cache.url, **options)
    assert "build-1" not in visit(cache.url + "/p/4", "mobile").text
