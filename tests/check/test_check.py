"""`bee check`, on real caches and with no server of its own. Its output is pasted into them."""

import gzip
import json
import re
import subprocess
import sys

import pytest
import requests

from tests.support.caches import Nginx, Varnish
from tests.support.fleet import environment
from tests.support.proxies import Apache, Squid
from tests.support.releases import Origin, visit
from tests.support.site import Reply, free_port
from tests.support.visitor import RECORDED

NOWHERE = {"database_url": "postgresql://127.0.0.1:1/none", "redis_url": "redis://127.0.0.1:1"}


def check(url, *options):
    command = [sys.executable, "-m", "bee", "check", url, *options]
    return subprocess.run(
        command, capture_output=True, text=True, env=environment(**NOWHERE), check=False
    )


def as_json(url, *options):
    run = check(url, "--json", *options)
    return run.returncode, json.loads(run.stdout)


def apart(report):
    return {name: found for name, found in report["visitors"].items() if found != "shared"}


def echo(seen):
    """A page that shows what it was asked, from an origin that compresses."""
    body = f"{seen.path} for {seen.headers.get('cookie', 'anyone')}".encode()
    headers = {"Vary": "Accept-Encoding, Cookie"}
    if "gzip" in seen.headers.get("accept-encoding", ""):
        body, headers = gzip.compress(body), headers | {"Content-Encoding": "gzip"}
    return Reply(body, headers=headers)


def pasted_into_nginx(url, fix):
    http, server, location = re.split(r"(?m)^(?=# [23]\. )", fix)
    return Nginx(url, http=http, server=server, location=location)


@pytest.mark.parametrize(
    ("make_cache", "paste", "own"),
    [
        (Nginx, pasted_into_nginx, ("safari", "iphone")),
        (Varnish, lambda url, fix: Varnish(url, rules=fix), ()),
    ],
    ids=["nginx", "varnish"],
)
def test_its_fix_makes_every_visitor_hit_and_nobody_get_anothers_page(
    site, running, make_cache, paste, own
):
    site.fallback = echo
    stock = running(make_cache(site.url))
    status, report = as_json(stock.url + "/a")
    assert (status, report["cache"], report["verdict"]) == (
        1,
        make_cache.__name__.lower(),
        "warmed",
    )
    assert apart(report) == dict.fromkeys(own, "own_copy") | {
        "returning": "miss",
        "campaign": "miss",
    }
    printed = check(stock.url + "/b").stdout.partition("To fix it:\n\n")[2]
    assert printed.strip() == report["fix"].strip()

    url = running(paste(site.url, printed)).url
    status, report = as_json(url + "/a")
    assert (status, apart(report), report["fix"]) == (0, {}, None)
    # The first visitor's own marks must not be stored with the page.
    assert visit(url + "/c?gclid=1&utm_id=2", Cookie="_ga=1; _fbp=2").text == "/c for anyone"
    site.requests.clear()
    assert requests.get(url + "/c?srsltid=x", headers=RECORDED["iphone"]).text == "/c for anyone"
    assert requests.get(url + "/c", headers={"Accept-Encoding": ""}).text == "/c for anyone"
    assert site.requests == []
    for query, stored in {
        "page=2": "page=2",
        "utm_source=a&page=3&gclid=b": "page=3",
        "not_gclid=1": "not_gclid=1",
        "next=/a?gclid=1&b=2": "next=/a?gclid=1&b=2",
    }.items():
        assert visit(f"{url}/c?{query}").text == f"/c?{stored} for anyone"
    for cookie in ("session=ann", "_ga=1; session=bob", "my_ga=cy"):
        assert cookie.split("; ")[-1] in visit(url + "/c", Cookie=cookie).text
    assert visit(url + "/c").text == "/c for anyone"
    assert site.peak_concurrency() == 1


def test_the_fix_keeps_phones_apart_where_they_were(site, running):
    site.fallback = lambda seen: Reply(str("Mobile" in seen.headers["user-agent"]))
    by_device = running(Nginx(site.url, location="proxy_cache_key $request_uri$device;"))
    url = running(pasted_into_nginx(site.url, as_json(by_device.url + "/a")[1]["fix"])).url
    assert [visit(url + "/a", profile).text for profile in ("desktop", "mobile")] == [
        "False",
        "True",
    ]


def test_it_prints_a_table_with_each_cause_and_the_lifetime(site, running):
    site.fallback = echo
    lines = check(running(Nginx(site.url)).url + "/a").stdout.splitlines()
    assert lines[0].endswith("is cached by nginx. Its headers give it 10 min 0 s.")
    rows = {cells[0]: cells[1:] for cells in (re.split("  +", line) for line in lines[3:11])}
    assert rows["Firefox"] == ["hit"]
    assert rows["iPhone"] == ["own copy", "a copy for each Accept-Encoding"]
    assert rows["An analytics cookie"] == ["miss", "Vary: Cookie"]


@pytest.mark.parametrize("make_cache", [Squid, Apache])
def test_another_cache_gets_advice_in_words(site, running, make_cache):
    Origin(site, pages=1, headers={"Vary": "Accept-Encoding"})
    run = check(running(make_cache(site.url)).url + "/p/0")
    assert re.search("Safari +own copy", run.stdout)
    assert re.search("Android +hit", run.stdout)
    assert "reduce Accept-Encoding" in run.stdout


@pytest.mark.parametrize(
    ("path", "is_advised"), [("/cart", False), ("/feed/", False), ("/news", True)]
)
def test_a_deliberate_bypass_gets_no_advice_to_cache(site, running, path, is_advised):
    site.serve(path, headers={"Cache-Control": "private"})
    run = check(running(Nginx(site.url)).url + path)
    assert run.returncode == 1
    assert ("s-maxage" in run.stdout, "deliberate" in run.stdout) == (is_advised, not is_advised)


def test_a_silent_nginx_is_told_its_status_line(site, running):
    site.serve("/a")
    url = running(Nginx(site.url, status=False)).url + "/a"
    status, report = as_json(url)
    assert (status, report["verdict"], report["cache"]) == (1, "unknown", None)
    assert report["fix"] == Nginx.STATUS_LINE
    assert check(url).stdout.count(Nginx.STATUS_LINE) == 1


@pytest.mark.parametrize(
    ("headers", "setting"),
    [
        (lambda word: {"CF-Cache-Status": word}, "Cache Rules > Cache key > Query string"),
        (lambda word: {"X-Cache": word, "X-Amz-Cf-Pop": "FRA2"}, "Cache policy"),
        (lambda word: {"X-Cache": word, "X-Served-By": "cache-fra1"}, "querystring.regfilter"),
    ],
    ids=["cloudflare", "cloudfront", "fastly"],
)
def test_a_cdn_is_told_the_name_of_its_setting(site, headers, setting):
    site.fallback = lambda seen: Reply(headers=headers("MISS" if "?" in seen.target else "HIT"))
    assert setting in as_json(site.url + "/a")[1]["fix"]


def test_what_cannot_be_checked_names_its_cause(site):
    site.serve("/robots.txt", "User-agent: *\nDisallow: /private")
    assert "--ignore-robots" in check(site.url + "/private").stderr
    assert "HTTP 404" in check(site.url + "/private", "--ignore-robots").stdout
    status, report = as_json(f"http://127.0.0.1:{free_port()}/")
    assert (status, "Cannot reach" in report["error"]) == (1, True)
    assert check("ftp://example.com/").returncode == check(site.url, "--keep").returncode == 2


def test_an_error_for_phones_is_named(site, running):
    site.fallback = lambda seen: Reply(
        status=500 if "Mobile" in seen.headers["user-agent"] else 200
    )
    cache = running(Nginx(site.url, location="proxy_cache_key $request_uri$device;"))
    assert re.search("iPhone +miss +it gets HTTP 500", check(cache.url + "/a").stdout)
