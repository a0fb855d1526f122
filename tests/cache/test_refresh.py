"""--refresh-header on real caches, judged by the origin's log and by what visitors get."""

import json
import re

import pytest

from bee.cache.sampling import Shares
from bee.check import fixes
from tests.support.caches import Nginx, Varnish
from tests.support.manual import SECRET
from tests.support.proxies import Apache, Squid
from tests.support.releases import (
    BY_DEVICE,
    REFRESH,
    Origin,
    refreshed_nginx,
    refreshed_varnish,
    release_of,
    visit,
)
from tests.support.site import Reply

BOTH = ("desktop", "mobile")
NO_CACHE = "Cache-Control: no-cache"


@pytest.mark.parametrize(
    ("make_cache", "header"),
    [
        (refreshed_nginx, REFRESH),
        (refreshed_varnish, REFRESH),
        (Squid, NO_CACHE),
        (Apache, NO_CACHE),
    ],
)
def test_every_page_is_rendered_once_and_no_visitor_waits(warm, site, make_cache, header):
    origin = Origin(site, delay=0.1)
    with make_cache(site.url) as cache:
        origin.deploy(cache)
        with origin.visited(cache, BOTH) as seen:
            summary, _ = warm(
                cache.url, refresh_header=header, profile=list(BOTH), expect="build-2", min_warm=100
            )
        assert origin.releases_at(cache, BOTH) == {2}
    assert seen == {1, 2}
    assert origin.visitors_let_through() == []
    assert origin.renderings() == {1: 6}
    assert (summary.gate_passed, summary.replaced, summary.cache["warmed"]) == (True, 12, 12)


def test_the_command_says_what_it_replaced_and_never_the_secret(fleet, site, tmp_path):
    origin = Origin(site)
    (tmp_path / "refresh.txt").write_text(f"{REFRESH}\r\n")
    with refreshed_nginx(site.url) as cache:
        origin.deploy(cache)
        run = fleet.run("warm", cache.url, "--refresh-header", f"@{tmp_path}/refresh.txt")
    job = re.search(r"^Job (\S+)", run.stdout, re.MULTILINE)[1]
    rows, page = (fleet.run("report", job, "--format", form).stdout for form in ("jsonl", "html"))
    assert "6 replaced" in run.stdout
    assert "<b>6</b>replaced" in page
    assert [json.loads(row)["replaced"] for row in rows.splitlines()] == [True] * 6
    spec = fleet.sql("SELECT spec::text FROM jobs WHERE id = :id", id=job)[0][0]
    assert SECRET not in run.stdout + run.stderr + rows + page + spec + fleet.logs()


def passing_nginx(url):
    return refreshed_nginx(url, "proxy_no_cache $refresh;")


def passing_varnish(url):
    return Varnish(url, rules="sub vcl_recv { if (req.http.X-Refresh) { return (pass); } }")


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        ([Nginx], "ignored the refresh header"),
        ([Varnish], "ignored the refresh header"),
        ([Apache], "ignored the refresh header"),
        ([Nginx, refreshed_varnish], "ignored the refresh header"),
        ([Varnish, refreshed_nginx], "ignored the refresh header"),
        ([passing_nginx], "did not store it"),
        ([passing_varnish], "did not store it"),
    ],
)
def test_an_old_copy_is_not_warm(warm, site, running, stack, cause):
    origin, cache = Origin(site, pages=2), site
    for make_cache in stack:
        cache = running(make_cache(cache.url))
    origin.deploy(cache)
    pages = [cache.url + path for path in origin.paths]
    summary, rows = warm(page=pages, refresh_header=REFRESH, profile=list(BOTH), min_warm=1)
    assert origin.releases_at(cache) == {1}
    assert (summary.gate_passed, summary.replaced, summary.cache["not_warming"]) == (False, 0, 4)
    assert all(cause in row.reason for row in rows.values())
    assert "4 old copies" in summary.notes[0]
    assert "refresh header" in summary.notes[1]


@pytest.mark.parametrize("filled", [BOTH, BOTH[::-1]])
@pytest.mark.parametrize("make_cache", [refreshed_varnish, refreshed_nginx])
def test_a_profile_with_a_copy_of_its_own_is_refreshed_too(bee, site, make_cache, filled):
    origin = Origin(site, headers=BY_DEVICE)
    with make_cache(site.url) as cache:
        origin.deploy(cache, filled)
        job = bee.warm(
            cache.url, refresh_header=REFRESH, profile=list(BOTH), concurrency=1, cooldown=0
        )
        job.wait(120)
        new = [release_of(visit(cache.url + p, name)) == 2 for p in origin.paths for name in BOTH]
        rows = [row for row in job.results() if row.profile in BOTH]
    assert origin.visitors_let_through() == []
    assert sum(row.replaced for row in rows) == sum(new)
    assert all(new) or make_cache is refreshed_nginx


def one_copy_nginx(url):
    fix = fixes.for_visitors(
        "nginx", Shares(url, {"android": "shared", "campaign": "miss"}), ["rsc"]
    )
    http, server, location = re.split(r"(?m)^(?=# [23]\. )", fix)
    return refreshed_nginx(url, location, http, server)


def test_with_the_lines_of_bee_check_one_refresh_replaces_every_encoding(warm, site):
    origin = Origin(site, pages=1, headers={"Vary": "Accept-Encoding"})
    with one_copy_nginx(site.url) as cache:
        url = cache.url + origin.paths[0]
        origin.deploy(cache)
        assert release_of(visit(url, **{"Accept-Encoding": "gzip"})) == 1
        assert warm(cache.url, refresh_header=REFRESH)[0].replaced == 1
        assert release_of(visit(url, **{"Accept-Encoding": "gzip"})) == 2


def test_each_node_is_refreshed(warm, site, running):
    origin = Origin(site, pages=3)
    first = running(refreshed_varnish(site.url))
    second = running(refreshed_varnish(site.url).at("127.0.0.2", first.port))
    host = {"Host": f"shop.test:{first.port}"}

    def releases():
        return {release_of(visit(n.url + p, **host)) for n in (first, second) for p in origin.paths}

    assert releases() == {1}
    origin.release = 2
    pins = [f"shop.test:{first.port}:127.0.0.{n}" for n in (1, 2)]
    summary, _ = warm(f"http://{host['Host']}", refresh_header=REFRESH, resolve=pins)
    assert (summary.replaced, releases()) == (6, {2})


def test_sitemaps_assets_and_redirects_are_replaced_and_other_hosts_get_no_header(
    warm, site, make_site
):
    other, css = make_site(), {"Content-Type": "text/css"}
    other.serve("/lib.css", headers=css)

    def release(number, paths):
        listed = "".join(f"<url><loc>{cache.url}{path}</loc></url>" for path in paths)
        site.serve("/sitemap.xml", f"<urlset>{listed}</urlset>")
        site.serve("/app.css", f"build-{number} ", headers=css)
        links = f"<link rel=stylesheet href=/app.css><link rel=stylesheet href={other.url}/lib.css>"
        for path in paths:
            site.serve(path, f"{links} {path} build-{number} ")

    with refreshed_nginx(site.url) as cache:
        site.serve("/added", status=404)
        release(1, ["/a", "/moved", "/hidden"])
        for path in ("/sitemap.xml", "/a", "/moved", "/hidden", "/added", "/app.css"):
            visit(cache.url + path)
        release(2, ["/a", "/moved", "/hidden", "/added"])
        site.serve("/moved", status=301, headers={"Location": "/a"})
        site.serve_with(
            "/hidden", lambda _: Reply("", 302, {"Location": "/a", "Cache-Control": "no-store"})
        )
        site.requests.clear()
        _, rows = warm(cache.url, refresh_header=REFRESH, assets=True, allow_host=other.url)
        assert {release_of(visit(cache.url + p)) for p in ("/a", "/added", "/app.css")} == {2}
        assert visit(cache.url + "/moved").status_code == 301
        assert release_of(visit(cache.url + "/hidden")) == 1
    assert {path for path, row in rows.items() if not row.replaced} == {"/hidden", "/lib.css"}
    assert "did not store it" in rows["/hidden"].reason
    assert [seen.path for seen in site.requests].count("/a") == 1
    assert other.page_requests
    assert not any("x-refresh" in seen.headers for seen in other.requests)


def test_a_page_that_breaks_is_refreshed_by_its_retry(warm, site):
    answers = iter([Reply("build-1 "), Reply(status=500), Reply("build-2 ")])
    site.serve_with("/a", lambda seen: Reply() if seen in site.probes else next(answers))
    with refreshed_nginx(site.url) as cache:
        visit(url := cache.url + "/a")
        summary, rows = warm(url, refresh_header=REFRESH)
        assert (release_of(visit(url)), summary.replaced) == (2, 1)
    assert rows["/a"].cache == "warmed"


def test_an_uncacheable_page_and_one_that_is_not_checked_are_not_replaced(warm, site):
    site.serve("/private", headers={"Cache-Control": "private"}), site.serve("/a")
    with refreshed_nginx(site.url) as cache:
        _, rows = warm(page=cache.url + "/private", refresh_header=REFRESH)
        summary, _ = warm(page=cache.url + "/a", refresh_header=REFRESH, verify=False)
    assert (rows["/private"].cache, rows["/private"].reason) == ("uncacheable", "private")
    assert (summary.cache["unverified"], summary.replaced) == (1, 0)
