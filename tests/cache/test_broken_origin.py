"""Replacing pages while the origin is broken, judged by what the cache holds afterwards."""

import time
from collections import Counter
from email.utils import formatdate
from functools import partial
from urllib.parse import urlsplit

import pytest

from tests.support.caches import Varnish
from tests.support.manual import lines_of
from tests.support.proxies import Squid
from tests.support.releases import (
    REFRESH,
    purged_nginx,
    purged_squid,
    purged_varnish,
    refreshed_nginx,
    refreshed_varnish,
    visit,
)
from tests.support.site import Reply
from tests.support.vendors import Cloudflare, Fastly
from tests.support.waiting import eventually

LONG = pytest.mark.long
HEADER, PURGE = {"refresh_header": REFRESH}, {"purge": "http"}
STACKS = {
    "nginx-header": (refreshed_nginx, HEADER),
    "nginx-purge": (purged_nginx, PURGE),
    "varnish-header": (refreshed_varnish, HEADER),
    "varnish-purge": (purged_varnish, PURGE),
    "squid-header": (Squid, {"refresh_header": "Cache-Control: no-cache"}),
    "squid-purge": (purged_squid, PURGE),
}
# Each may be stored, which is the worst case.
FAULTS = {
    "500": (500, "Internal error", {}),
    "404": (404, "No such page", {}),
    "expect": (200, "<p>Oops", {"expect": "build-"}),
    "reject": (200, "<p>Oops", {"reject": "Oops"}),
}


def blind_varnish(url):
    """It ignores the query, so no probe reaches the origin."""
    rules = 'sub vcl_recv { set req.url = regsub(req.url, "\\?.*", ""); }'
    return Varnish(url, rules=rules + lines_of("how-to/deploy.md", "acl bee {"))


def cases(*in_ci, stacks=STACKS, faults=FAULTS):
    return pytest.mark.parametrize(
        ("stack", "fault"),
        [
            pytest.param(stack, fault, marks=() if (stack, fault) in in_ci else LONG)
            for stack in stacks
            for fault in faults
        ],
    )


class Shop:
    """An origin with a home page, whose first release fills the cache."""

    def __init__(self, site, pages, lifetime=600):
        self.site, self.paths = site, ["/", *(f"/p/{n}" for n in range(1, pages))]
        self.release, self.lifetime, self.fault = 1, lifetime, FAULTS["500"]
        self.is_broken = lambda path: False
        self.refuses_queries = False
        site.fallback = self._answer

    def deploy(self, cache, fault="500", is_broken=lambda path: False):
        self.cache = cache
        for path in ["/robots.txt", "/sitemap.xml", *self.paths]:
            visit(cache.url + path)
        self.release, self.fault, self.is_broken = 2, FAULTS[fault], is_broken
        self.site.requests.clear()

    def held(self):
        """The release of each page's copy, or None if the cache has no good one."""
        self.is_broken = lambda path: True
        texts = {path: visit(self.cache.url + path).text for path in self.paths}
        return {p: next((n for n in (1, 2) if f"build-{n}" in t), None) for p, t in texts.items()}

    def _answer(self, seen):
        headers = {"Date": formatdate(usegmt=True), "Cache-Control": f"max-age={self.lifetime}"}
        path, root = urlsplit(seen.path).path, f"http://{seen.headers['host']}"
        if self.is_broken(path):
            return Reply(self.fault[1], self.fault[0], headers)
        if path == "/sitemap.xml":
            urls = "".join(f"<url><loc>{root}{path}</loc></url>" for path in self.paths)
            return Reply(f"<urlset>{urls}</urlset>", headers=headers)
        if path == "/robots.txt":
            return Reply("", headers=headers)
        if path not in self.paths or (self.refuses_queries and "bee-probe" in seen.headers):
            return Reply("Not found", 404, headers)
        links = "".join(f'<a href="{one}">' for one in self.paths) * (path == "/")
        return Reply(f"<p>{path} build-{self.release} {links}", headers=headers)


def lost(held):
    return [path for path, release in held.items() if release is None]


@pytest.fixture
def replace(bee, running, site):
    """Deploys behind a stack, and starts the job that replaces the pages."""

    def deploy(shop, stack, fault="500", is_broken=lambda path: False, start=True, **options):
        make_cache, means = STACKS[stack] if isinstance(stack, str) else stack
        shop.deploy(running(make_cache(site.url)), fault, is_broken)
        usual = {"cooldown": 0, "retry_backoff": 0.01, **means, **FAULTS[fault][2]}
        warm = partial(bee.warm, shop.cache.url, **usual | options)
        return warm() if start else warm

    return deploy


@cases(("varnish-purge", "404"), ("nginx-header", "expect"))
@pytest.mark.parametrize("sitemap_too", [True, pytest.param(False, marks=LONG)])
def test_when_every_page_is_broken_the_job_stops(replace, site, stack, fault, sitemap_too):
    shop = Shop(site, 200)
    job = replace(shop, stack, fault, lambda p: sitemap_too or p in shop.paths, cooldown=0.05)
    summary = job.wait(150)
    held = shop.held()
    assert (held["/"], summary.status) == (1, "failed")
    assert len(lost(held)) <= (5 if fault == "404" else 0)
    assert summary.reason.startswith("The origin is broken")
    assert "the rest of the cached copies were left as they were" in summary.reason


@cases(("nginx-purge", "404"), ("varnish-header", "500"))
@pytest.mark.parametrize("broken", [slice(1, None, 3), pytest.param(slice(1, 41), marks=LONG)])
def test_a_broken_section_is_left_and_the_rest_is_replaced(replace, site, stack, fault, broken):
    shop = Shop(site, 120)
    section = set(shop.paths[broken])
    summary = replace(shop, stack, fault, section.__contains__, retries=0).wait(150)
    held = shop.held()
    assert (len(section), summary.status, summary.replaced) == (40, "completed", 80)
    assert {held[path] for path in shop.paths if path not in section} == {2}
    assert len(lost(held)) <= 10
    assert any("Where the origin is broken" in note for note in summary.notes)


@cases()
@pytest.mark.parametrize("concurrency", [3, 25])
def test_an_origin_that_breaks_in_mid_job_costs_few_copies(
    replace, site, stack, fault, concurrency
):
    shop, site.latency = Shop(site, 300), 0
    job = replace(shop, stack, fault, lambda _: len(site.requests) > 100, concurrency=concurrency)
    site.latency = 0.05
    summary = job.wait(150)
    site.latency = 0
    held = Counter(shop.held().values())
    assert held[None] <= 10
    assert min(held[1], held[2]) > 50
    assert "origin is broken" in f"{summary.reason} {summary.notes}"


@cases(("varnish-header", "404"), faults=["404"])
def test_unpublished_pages_are_replaced(replace, site, stack, fault):
    shop = Shop(site, 80)
    gone = shop.paths[1:8]
    summary = replace(shop, stack, fault, gone.__contains__).wait(150)
    assert (lost(shop.held()), summary.replaced) == (gone, 73)


@LONG
def test_any_number_of_pages_that_answer_410_are_replaced(replace, site, monkeypatch):
    monkeypatch.setitem(FAULTS, "410", (410, "Gone", {}))
    shop = Shop(site, 40)
    replace(shop, "varnish-purge", "410", lambda path: path.startswith("/p/")).wait(150)
    assert lost(shop.held()) == shop.paths[1:]


@cases(("nginx-header", "500"), faults=["500"])
@pytest.mark.parametrize("concurrency", [pytest.param(3, marks=LONG), 25])
def test_a_healthy_origin_is_hardly_probed(replace, site, stack, fault, concurrency):
    shop = Shop(site, 60)
    summary = replace(shop, stack, concurrency=concurrency, profile=["desktop", "mobile"]).wait(60)
    assert sorted(seen.path for seen in site.page_requests) == sorted(shop.paths)
    assert (summary.replaced, set(shop.held().values())) == (120, {2})
    # The sitemap, the home page for each profile, one other page, and those of one sample.
    assert 1 <= len(site.probes) <= 1 + 2 + 1 + 5


@pytest.mark.parametrize("obstacle", ["the cache", "the application"])
class TestWhereAProbeSettlesNothing:
    @pytest.fixture
    def shop(self, site, obstacle):
        shop = Shop(site, 60)
        shop.refuses_queries = obstacle == "the application"
        shop.stack = (purged_varnish if shop.refuses_queries else blind_varnish), PURGE
        return shop

    def test_a_healthy_site_is_replaced(self, replace, shop):
        summary = replace(shop, shop.stack).wait(60)
        asked = shop.cache.log()[2 + 60 :]  # Without those that filled the cache.
        assert (summary.replaced, set(shop.held().values())) == (60, {2})
        # robots.txt; the sitemap's purge and fetch; each page's purge, fetch and check.
        assert len(asked) <= 1 + 2 + 3 * 60 + 5 + 15  # And the samples.

    @pytest.mark.parametrize("fault", [pytest.param("500", marks=LONG), "expect"])
    def test_a_broken_site_loses_few_pages(self, replace, shop, fault):
        summary = replace(shop, shop.stack, fault, shop.paths.__contains__).wait(150)
        held = shop.held()
        assert (held["/"], len(lost(held)) <= 5, summary.status) == (1, True, "failed")

    @pytest.mark.parametrize("concurrency", [pytest.param(3, marks=LONG), 25])
    @pytest.mark.long
    def test_a_run_of_dead_links_is_no_broken_origin(self, replace, shop, concurrency):
        job = replace(shop, shop.stack, start=False, concurrency=concurrency)
        dead = [f"/old/{n}" for n in range(30)]
        listed = "".join(
            f"<url><loc>{shop.cache.url}{path}</loc></url>"
            for path in [*shop.paths[:10], *dead, *shop.paths[10:]]
        )
        shop.site.serve("/sitemap.xml", f"<urlset>{listed}</urlset>")
        summary = job().wait(90)
        assert (summary.status, summary.replaced) == ("completed", 60)


@pytest.mark.parametrize(
    ("stack", "target"),
    [
        ("nginx-header", "/install.php"),
        pytest.param("varnish-purge", "{}", marks=LONG),
        pytest.param("varnish-header", "/en{}", marks=LONG),
    ],
)
@pytest.mark.parametrize("concurrency", [pytest.param(3, marks=LONG), 25])
def test_a_redirect_is_as_good_as_where_it_ends(replace, site, stack, target, concurrency):
    shop = Shop(site, 60)
    job = replace(shop, stack, "expect", start=False, concurrency=concurrency)
    site.serve("/install.php", "<p>Set up your site")
    for path in shop.paths:
        site.serve(path, status=301, headers={"Location": target.format(path)})
    assert job().wait(90).status == "failed"
    copies = [path for path in shop.paths if "build-1" in visit(shop.cache.url + path).text]
    assert (copies[:1], len(copies) >= 55) == (["/"], True)


@LONG
@pytest.mark.parametrize("target", ["/p/1", "{}/"])
def test_any_number_of_pages_may_move(replace, site, target):
    shop = Shop(site, 60)
    job = replace(shop, "varnish-purge", start=False, concurrency=25)
    for path in shop.paths[2:]:
        site.serve(path, status=301, headers={"Location": target.format(path)})
        site.serve(f"{path}/", "<p>Moved", headers={"Cache-Control": "max-age=600"})
    assert job().wait(60).tasks["failed"] == 0
    assert not any("build-1" in visit(shop.cache.url + path).text for path in shop.paths)


@LONG
def test_a_lost_copy_is_not_said_to_be_left(replace, site):
    shop = Shop(site, 40)
    job = replace(shop, "varnish-purge", "500", shop.paths[30:].__contains__, retries=1)
    job.wait(60)
    left = [task for task in job.results() if (task.reason or "").endswith("left as it was")]
    gone = lost(shop.held())
    assert gone
    assert sorted(urlsplit(task.url).path for task in left) == sorted({*shop.paths[30:]} - {*gone})


@LONG
@pytest.mark.parametrize(
    ("stack", "fault"),
    [("varnish-header", "404"), ("varnish-purge", "404"), ((blind_varnish, PURGE), "expect")],
)
def test_a_kept_job_replaces_stored_errors_after_the_repair(replace, site, stack, fault):
    shop = Shop(site, 12, lifetime=6)
    job = replace(shop, stack, fault, keep=True)
    assert job.wait(60).replaced == 12
    shop.is_broken, shop.lifetime = shop.paths.__contains__, 600
    eventually(lambda: job.status().tasks["failed"] == 12, 60)
    time.sleep(8)  # For the good copies that were left to expire.
    assert not any("build-" in visit(shop.cache.url + path).text for path in shop.paths)
    shop.is_broken = lambda path: False
    eventually(lambda: job.status().warm_percent == 100, 100)


@LONG
def test_a_redirect_of_every_page_to_one_is_a_fault_too(replace, site):
    shop = Shop(site, 60)
    job = replace(shop, "varnish-purge")
    site.serve("/maintenance", "<p>Back soon")
    for path in shop.paths:
        site.serve(path, status=302, headers={"Location": f"/maintenance?next={path}"})
    job.wait(60)
    held = shop.held()
    assert (held["/"], len(lost(held)) <= 6) == (1, True)


@LONG
@pytest.mark.parametrize("make_vendor", [Cloudflare, Fastly])
def test_a_vendors_purges_stop_too(replace, running, site, monkeypatch, make_vendor):
    def vendor_in_front(url):
        vendor = make_vendor(url)
        for name, value in vendor.variables.items():
            monkeypatch.setenv(name, value)
        return vendor

    shop, stack = Shop(site, 150), (vendor_in_front, {"purge": make_vendor.NAME})
    replace(shop, stack, "expect", lambda _: len(site.requests) > 30, concurrency=25).wait(150)
    shop.cache.wait_for_effects()
    held = Counter(shop.held().values())
    assert (held[None] <= 10, held[1] > 100) == (True, True)


@cases(stacks=[name for name in STACKS if "header" in name])
def test_a_kept_job_renews_no_good_copy_with_a_bad_one(replace, site, stack, fault):
    shop = Shop(site, 30)
    job = replace(shop, stack, fault, keep=True, ttl=4)
    assert job.wait(60).replaced == 30
    shop.is_broken = lambda path: True
    eventually(lambda: any("The origin is broken (" in note for note in job.status().notes), 90)
    job.pause()
    eventually(lambda: not job.status().consumers)
    held = shop.held()
    assert (held["/"], len(lost(held)) <= 5) == (2, True)

    shop.is_broken = lambda path: False
    job.resume()
    eventually(lambda: job.status().warm_percent == 100, 90)
    eventually(lambda: not any("origin is broken (" in note for note in job.status().notes))


@cases(stacks=[name for name in STACKS if "purge" in name], faults=["500", "expect"])
def test_a_kept_job_purges_what_it_left_once_the_origin_is_fixed(replace, site, stack, fault):
    shop = Shop(site, 12)
    section = set(shop.paths[1:5])
    job = replace(shop, stack, fault, section.__contains__, keep=True, retries=0)
    assert job.wait(60).replaced == 8
    shop.is_broken = lambda path: False
    eventually(lambda: job.status().warm_percent == 100, 120)
    job.cancel()
    assert set(shop.held().values()) == {2}


@pytest.mark.parametrize("status", [502, pytest.param(503, marks=LONG)])
@pytest.mark.parametrize("first", [pytest.param(0, marks=LONG), 20])
def test_a_run_of_broken_pages_holds_up_no_others(bee, running, site, status, first):
    paths = site.add_pages(100)
    for path in paths[first : first + 30]:
        site.serve(path, status=status, headers={"Cache-Control": "no-store"})
    job = bee.warm(running(Varnish(site.url)).url, cooldown=0.05)
    # At the longest rest, the broken pages alone would take over a minute.
    eventually(lambda: job.status().cache["warmed"] == 70, 40)


@LONG
def test_hits_do_not_speed_a_job_up_while_the_origin_is_down(bee, running, site):
    paths, cache = site.add_pages(200), running(Varnish(site.url))
    for path in paths[5:]:
        site.serve(path, status=502, headers={"Cache-Control": "no-store"})
    for path in paths[:5]:
        site.serve_with(path, lambda seen: Reply(status=502 if len(site.requests) > 9 else 200))
    bee.warm(cache.url)
    time.sleep(15)
    assert len(site.requests + site.probes) < 45
