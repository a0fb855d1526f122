"""--purge, on real caches and on stand-ins for the vendors' APIs."""

from contextlib import nullcontext

import pytest

from bee import InvalidInput
from tests.support.caches import Nginx, Varnish
from tests.support.proxies import Squid
from tests.support.releases import (
    BY_DEVICE,
    REFRESH,
    Origin,
    purged_nginx,
    purged_squid,
    purged_varnish,
    refreshed_nginx,
    release_of,
    visit,
)
from tests.support.site import Reply
from tests.support.vendors import TOKEN, Cloudflare, Fastly

BOTH = ("desktop", "mobile")
VENDORS = pytest.mark.parametrize("vendor", [Cloudflare, Fastly], indirect=True)


@pytest.fixture
def vendor(request, site, monkeypatch):
    with request.param(site.url) as vendor:
        for name, value in vendor.variables.items():
            monkeypatch.setenv(name, value)
        yield vendor


@pytest.mark.parametrize(
    "make_cache", [purged_varnish, pytest.param(purged_squid, marks=pytest.mark.long), purged_nginx]
)
def test_every_profile_ends_up_new_and_warm_among_visitors(warm, site, make_cache):
    origin = Origin(site, headers=BY_DEVICE, delay=0.05)
    with make_cache(site.url) as cache:
        origin.deploy(cache, BOTH)
        # In nginx, a visitor's variant may take the place of Bee's, as the manual says.
        with nullcontext() if make_cache is purged_nginx else origin.visited(cache, BOTH):
            summary, _ = warm(cache.url, purge="http", profile=list(BOTH))
        site.requests.clear()
        new = [release_of(visit(cache.url + p, name)) == 2 for p in origin.paths for name in BOTH]
    # Firefox and Safari send no client hint, and so have a third copy.
    assert (summary.replaced, sum(new)) == (18, 12)
    assert site.requests == []


def test_each_page_is_purged_once_on_a_lane_and_just_before_it_is_warmed(warm, site):
    paths, purged = site.add_pages(8), set()

    def cache(seen):
        was_purged = seen.path in purged
        (purged.add if seen.method == "PURGE" else purged.discard)(seen.path)
        cold.append(len(purged))
        return Reply(headers={"X-Cache-Status": "MISS" if was_purged else "HIT"}, delay=0.02)

    cold = []
    for path in paths:
        site.serve_with(path, cache)
    summary, _ = warm(site.url, purge="http", profile=list(BOTH), concurrency=1, include="/p*")
    assert sorted(seen.path for seen in site.page_requests if seen.method == "PURGE") == paths
    assert (max(cold), site.peak_concurrency(), summary.replaced) == (1, 1, 16)


@pytest.mark.parametrize(("make_cache", "status"), [(Squid, "403"), (Varnish, "405")])
def test_a_refused_purge_fails_the_job_early(warm, site, make_cache, status):
    site.fallback = lambda seen: Reply(status=405 if seen.method == "PURGE" else 404)
    with make_cache(site.url) as cache:
        summary, _ = warm(page=[f"{cache.url}/{n}" for n in range(200)], purge="http")
    assert summary.status == "failed"
    assert "refused to purge" in summary.reason
    assert status in summary.reason
    assert len(site.page_requests) < 20


@pytest.mark.parametrize("make_cache", [Varnish, Nginx])
def test_a_purge_that_the_origin_answers_replaces_nothing(warm, site, make_cache):
    origin = Origin(site, pages=2)
    with make_cache(site.url) as cache:
        origin.deploy(cache)
        pages = [cache.url + path for path in origin.paths]
        summary, rows = warm(page=pages, purge="http", expect="build-2", min_warm=1)
    assert (summary.gate_passed, summary.replaced) == (False, 0)
    assert {row.reason for row in rows.values()} == {
        "still the old copy after the purge; "
        "the page does not contain 'build-2', but 'build-1' (--expect)"
    }


@VENDORS
def test_a_vendor_purges_each_page_once_a_few_at_a_time(warm, site, vendor):
    origin = Origin(site, pages=16)
    site.serve("/robots.txt", f"User-agent: *\nDisallow: {origin.paths[-1]}$")
    origin.deploy(vendor)
    hidden = origin.paths.pop()
    with origin.visited(vendor, BOTH):
        summary, _ = warm(vendor.url, purge=vendor.NAME, profile=list(BOTH), cooldown=0.1)
    assert (summary.replaced, origin.releases_at(vendor)) == (30, {2})
    assert origin.renderings() == {1: 15}
    assert release_of(visit(vendor.url + hidden)) == 1
    purged = sorted(url.removeprefix(vendor.url) for call in vendor.purges for url in call)
    assert purged == sorted([*origin.paths, "/sitemap.xml"])
    assert {seen.status for seen in vendor.api.requests} == {200}
    if vendor.NAME == "cloudflare":
        assert 1 < max(map(len, vendor.purges)) <= 5
    else:
        assert {seen.headers["fastly-soft-purge"] for seen in vendor.api.requests} == {"1"}


@pytest.mark.parametrize("vendor", [Cloudflare], indirect=True)
@pytest.mark.long
def test_auto_purges_by_the_lanes_that_it_has_found_and_not_by_its_most(warm, site, vendor):
    Origin(site, pages=16, delay=0.1).deploy(vendor)
    summary, _ = warm(vendor.url, purge=vendor.NAME, concurrency="auto")
    assert (summary.replaced, len(vendor.purges[0]) <= 5) == (16, True)


@VENDORS
@pytest.mark.long
def test_a_purge_that_lands_late_leaves_pages_new_and_warm(warm, site, vendor):
    origin = Origin(site, pages=2)
    origin.deploy(vendor)
    site.serve("/never-cached", "build-2 "), origin.paths.append("/never-cached")
    vendor.lag = 3
    summary, _ = warm(page=[vendor.url + path for path in origin.paths], purge=vendor.NAME)
    vendor.wait_for_effects()
    site.requests.clear()
    assert (summary.replaced, origin.releases_at(vendor)) == (3, {2})
    assert site.requests == []


@VENDORS
def test_a_vendors_errors_are_retried_and_its_retry_after_is_kept(warm, site, vendor):
    site.serve("/a")
    vendor.troubles = [Reply("Bad Gateway", 502), vendor.too_many(2)]
    summary, _ = warm(page=vendor.url + "/a", purge=vendor.NAME, verify=False)
    _, refused, accepted = vendor.api.requests
    assert (accepted.status, summary.tasks["completed"]) == (200, 1)
    assert accepted.started - refused.started >= 2
    assert "asked Bee to wait" in summary.notes[0]


@VENDORS
def test_a_bad_token_fails_the_job_before_any_page(fleet, site, vendor):
    variable = f"{vendor.NAME.upper()}_API_TOKEN"
    site.add_pages(50)
    run = fleet.run(
        "warm", vendor.url, "--purge", vendor.NAME, env=vendor.variables | {variable: f"x{TOKEN}"}
    )
    assert run.returncode == 1
    assert "refused the purge (HTTP 401: " in run.stdout
    assert variable in run.stdout
    assert TOKEN not in run.stdout + run.stderr + fleet.logs()
    assert (site.page_requests, len(vendor.api.requests)) == ([], 1)


@pytest.mark.parametrize(
    ("make_cache", "options"),
    [(refreshed_nginx, {"refresh_header": REFRESH}), (purged_varnish, {"purge": "http"})],
)
@pytest.mark.long
def test_a_browser_replaces_what_the_new_page_fetches(warm, site, make_cache, options):
    def release(number):
        script = f"// build-{number} \nfetch('/?_rsc=1'); fetch('/only-in-{number}')"
        site.serve("/", f"<script src=/app.js></script> build-{number} ")
        site.serve("/app.js", script, headers={"Content-Type": "text/javascript"})
        for path in ("/?_rsc=1", f"/only-in-{number}"):
            site.serve(path, f"build-{number} ", headers={"Content-Type": "text/x-component"})

    paths = ["/", "/app.js", "/?_rsc=1"]
    with make_cache(site.url) as cache:
        release(1)
        assert {release_of(visit(cache.url + path)) for path in paths} == {1}
        release(2), site.requests.clear(), paths.append("/only-in-2")
        _, rows = warm(page=cache.url + "/", engine="browser", **options)
        assert {release_of(visit(cache.url + path)) for path in paths} == {2}
    assert {path for path, row in rows.items() if row.replaced} == set(paths)
    assert sorted(seen.path for seen in site.page_requests) == sorted(paths)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"purge": "cloudflare"}, "CLOUDFLARE_API_TOKEN is not set"),
        ({"purge": "akamai"}, "'http', 'cloudflare' or 'fastly'"),
        ({"purge": "http", "refresh_header": REFRESH}, "cannot go with purge"),
        ({"refresh_header": "X-Refresh: "}, "X-Refresh has no value"),
        ({"refresh_header": REFRESH, "header": REFRESH}, "the checks would carry it"),
        ({"expect": ""}, "the text is empty"),
        ({"expect_header": "X-Build"}, "Name: value"),
    ],
)
def test_options_that_could_not_work_are_refused(bee, site, monkeypatch, options, problem):
    monkeypatch.delenv("CLOUDFLARE_API_TOKEN", raising=False)
    with pytest.raises(InvalidInput, match=problem):
        bee.warm(site.url, **options)
