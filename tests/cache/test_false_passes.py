"""Ways in which a gate could pass while visitors get an old page, or wait for the origin."""

import time

import pytest

from tests.support.caches import Nginx, Varnish
from tests.support.markup import links, urlset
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
from tests.support.vendors import Fastly
from tests.support.waiting import eventually


def list_in_sitemap(site, *paths):
    site.serve_with(
        "/sitemap.xml", lambda seen: Reply(urlset(f"http://{seen.headers['host']}", *paths))
    )


@pytest.fixture
def fastly(site, running, monkeypatch):
    vendor = running(Fastly(site.url))
    for name, value in vendor.variables.items():
        monkeypatch.setenv(name, value)
    return vendor


def test_linked_pages_that_no_sitemap_lists_are_replaced(warm, site, running):
    wanted = ["/page/2/", "/page/3/", "/2026/12/", "/shop?page=2", "/feed/", "/a?utm_source=menu"]
    unwanted = ["/?p=7", "/a/feed/", "/comments/feed/", "/shop?colour=red", "/big.zip", "/logout"]
    pages = {"/a": links(wanted[0], *wanted[2:], *unwanted, "/cart", "/dead", "http://other.test/")}
    pages |= dict.fromkeys(wanted + unwanted, "") | {"/page/2/": links("/page/3/")}
    release = 1
    for path, body in pages.items():
        site.serve_with(path, lambda _, body=body: Reply(f"{body} build-{release} "))
    site.serve("/cart", headers={"Cache-Control": "private"})
    list_in_sitemap(site, "/a")
    cache = running(refreshed_nginx(site.url))
    for path in pages:
        visit(cache.url + path)
    release = 2
    summary, rows = warm(cache.url, refresh_header=REFRESH, min_warm=100)
    assert (summary.gate_passed, summary.replaced, summary.tasks["failed"]) == (True, 7, 0)
    assert [path for path in pages if release_of(visit(cache.url + path)) == 1] == unwanted
    assert {path for path, row in rows.items() if row.status == "skipped"} == {"/cart", "/dead"}
    assert set(warm(cache.url, refresh_header=REFRESH, follow_links=False)[1]) == {"/a"}
    assert set(warm(cache.url)[1]) == {"/a"}


def test_unlisted_pages_have_a_limit_and_the_summary_says_so(warm, site, running):
    site.serve("/a", links(*(f"/tag/{n}" for n in range(230))))
    site.fallback = lambda seen: Reply(seen.path, 200 if "tag" in seen.path else 404)
    list_in_sitemap(site, "/a")
    summary, rows = warm(running(purged_varnish(site.url)).url, purge="http", concurrency=10)
    assert (len(rows), summary.left_out) == (201, {"unlisted": 30})
    assert any("30 were left out" in note for note in summary.notes)


def test_a_spelling_from_the_log_is_replaced(warm, site, running, tmp_path):
    release, tagged = 1, "/a?utm_source=newsletter"
    site.fallback = lambda seen: Reply(f"build-{release} ", 200 if seen.path[:2] == "/a" else 404)
    list_in_sitemap(site, "/a")
    cache = running(refreshed_varnish(site.url))
    visit(cache.url + tagged)
    (log := tmp_path / "log").write_text(
        f'1.2.3.4 - - [01/Jan/2030:00:00:00 +0000] "GET {tagged} HTTP/1.1" 200 5'
    )
    release = 2
    assert warm(cache.url, refresh_header=REFRESH, traffic=log, min_warm=100)[0].gate_passed
    assert release_of(visit(cache.url + tagged)) == 2


@pytest.mark.parametrize(
    ("tag", "needed"),
    [
        ("<script src=/x>", "a script"),
        ("<link rel=stylesheet href=/x>", "a style sheet"),
        ("<img src=/x>", "an image"),
    ],
)
def test_an_asset_that_comes_as_the_fallback_page_fails(warm, site, running, tag, needed):
    site.serve("/", tag), site.serve("/x", "<!doctype html>")
    _, rows = warm(page=running(Nginx(site.url)).url + "/", assets=True)
    assert (rows["/x"].status, rows["/x"].reason) == (
        "failed",
        f"it is 'text/html', and not {needed}",
    )


def test_varnishs_old_copy_stays_away_when_the_new_one_expires(warm, site, running):
    origin = Origin(site, pages=1, headers=(headers := {"Cache-Control": "max-age=600"}))
    cache = running(
        refreshed_varnish(site.url, "sub vcl_backend_response { set beresp.grace = 0s; }")
    )
    origin.deploy(cache)
    headers["Cache-Control"] = "max-age=2"
    assert warm(cache.url, refresh_header=REFRESH)[0].replaced == 1
    time.sleep(2.1)
    assert origin.releases_at(cache) == {2}


@pytest.mark.parametrize("status", [404, 410, 500])
def test_a_page_that_fails_and_keeps_its_old_copy_misses_the_gate(warm, site, running, status):
    origin = Origin(site, pages=12)
    cache = running(refreshed_nginx(site.url))
    origin.deploy(cache)
    site.serve("/p/9", status=status, headers={"Cache-Control": "no-store"})
    summary, rows = warm(cache.url, refresh_header=REFRESH, min_warm=50, retries=0)
    assert release_of(visit(cache.url + "/p/9")) == 1
    assert "; what visitors get is still the old copy" in rows["/p/9"].reason
    assert (summary.replaced, summary.gate_passed) == (11, False)


def test_a_copy_that_was_only_revalidated_is_not_new(warm, site, fastly):
    def page(seen):
        status = 304 if seen.headers.get("if-none-match") == '"same"' else 200
        return Reply(f"{seen.path} build-{release} ", status, {"ETag": '"same"'})

    paths, release = site.add_pages(6), 1
    for path in paths:
        site.serve_with(path, page), visit(fastly.url + path)
    release = 2
    summary, _ = warm(fastly.url, purge="fastly", min_warm=1)
    assert {release_of(visit(fastly.url + path)) for path in paths} == {1}
    assert (summary.replaced, summary.gate_passed) == (0, False)
    assert any("old ETag" in note for note in summary.notes)


@pytest.mark.long
def test_a_shield_that_is_purged_late_gets_a_second_purge(warm, site, running, monkeypatch):
    origin = Origin(site, pages=1)
    shield = running(purged_varnish(site.url))
    edge = running(Fastly(shield.url))
    for name, value in edge.variables.items():
        monkeypatch.setenv(name, value)
    edge.shield = shield.url
    origin.deploy(edge)
    summary, _ = warm(page=edge.url + origin.paths[0], purge="fastly")
    assert (summary.replaced, len(edge.purges), origin.releases_at(edge)) == (1, 2, {2})


def test_a_hit_that_waits_for_a_private_part_is_named(warm, site, running):
    site.serve("/a", '<html><esi:include src="/me"/></html>')
    site.serve("/me", headers={"Cache-Control": "private"}, delay=0.7)
    cache = running(
        Varnish(site.url, rules="sub vcl_backend_response { set beresp.do_esi = true; }")
    )
    summary, _ = warm(page=cache.url + "/a", user_agent="One/1")
    assert "A hit is about as slow as the origin for 1 page" in summary.notes[0]


@pytest.mark.parametrize(
    ("control", "verdict"), [("no-store", "redirected"), ("max-age=60", "warmed")]
)
def test_a_redirect_that_the_origin_answers_is_named_apart_and_passes(
    warm, site, running, control, verdict
):
    for n in range(3):
        site.serve(
            f"/old/{n}", status=301, headers={"Location": f"/new/{n}", "Cache-Control": control}
        )
        site.serve(f"/new/{n}", str(n))
    list_in_sitemap(site, *(f"/old/{n}" for n in range(3)))
    summary, rows = warm(running(Nginx(site.url)).url, min_warm=100)
    assert ({row.cache for row in rows.values()}, summary.gate_passed) == ({verdict}, True)


def test_a_redirect_that_varnish_makes_by_itself_is_warm(warm, site, running):
    site.serve("/new")
    rules = """
        sub vcl_recv { if (req.url == "/old") { return (synth(301)); } }
        sub vcl_synth { set resp.http.Location = "/new"; return (deliver); }
    """
    assert warm(page=running(Varnish(site.url, rules=rules)).url + "/old")[0].cache["warmed"] == 1


def akamai(seen):
    """It holds every page, tells so only when asked, and takes no refresh header."""
    status = {"X-Cache": "TCP_HIT from a1"} if "akamai" in seen.headers.get("pragma", "") else {}
    return Reply(seen.path, headers={"Server-Timing": "ak_p; desc=1"} | status)


def parent_hit(seen):
    return Reply(
        seen.path, headers={"X-Cache": "TCP_MISS from a1", "X-Cache-Remote": "TCP_HIT from a2"}
    )


@pytest.mark.parametrize("edge", [akamai, parent_hit])
def test_no_sign_of_a_cache_does_not_prove_the_origin(warm, site, edge):
    site.serve_with("/a", edge)
    summary, rows = warm(page=site.url + "/a", refresh_header=REFRESH)
    assert (summary.replaced, rows["/a"].reason) == (
        0,
        "still the old copy: the cache ignored the refresh header",
    )


def test_once_akamai_is_known_every_request_asks_it(bee, site):
    site.serve_with("/a", akamai)
    job = bee.warm(page=site.url + "/a", keep=True, ttl=2, cooldown=0)
    eventually(lambda: sum(seen.path == "/a" for seen in site.requests) >= 4)
    job.cancel()
    assert all("pragma" in seen.headers for seen in site.requests[2:])


def test_fastlys_hidden_lifetime_is_not_called_uncacheable(warm, site):
    hit = {"X-Cache": "HIT", "X-Served-By": "cache-a", "Age": "500", "Cache-Control": "max-age=0"}
    site.serve("/a", headers=hit)
    assert warm(page=site.url + "/a", verify=False)[1]["/a"].cache == "unverified"
