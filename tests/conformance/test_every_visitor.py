"""Five browsers behind six caches. The judges are the origin's log and the bytes that each gets."""

import gzip
import itertools
from contextlib import contextmanager
from email.utils import formatdate
from functools import partial

import pytest
import requests

from tests.support.markup import urlset
from tests.support.proxies import Apache, HAProxy, Squid, TrafficServer
from tests.support.releases import REFRESH, refreshed_nginx, refreshed_varnish
from tests.support.site import Reply
from tests.support.visitor import RECORDED, SAFARI_IMAGES, real_chromium, real_firefox

NO_CACHE = {"refresh_header": "Cache-Control: no-cache"}
# Only under /m/ do these two have the device in their key, and no Vary says so.
NGINX_KEY = 'map $uri $by_device { ~^/m/ $device; default ""; }'
VARNISH_KEY = (
    'sub vcl_hash { if (req.url ~ "^/m/" && req.http.User-Agent ~ "Mobile") { hash_data("m"); } }'
)
# Each with the options that replace its copies.
CACHES = {
    "nginx": (
        partial(refreshed_nginx, more="proxy_cache_key $request_uri$by_device;", http=NGINX_KEY),
        {"refresh_header": REFRESH},
    ),
    "varnish": (partial(refreshed_varnish, more=VARNISH_KEY), {"refresh_header": REFRESH}),
    "squid": (Squid, NO_CACHE),
    "apache": (Apache, NO_CACHE),
    "haproxy": (partial(HAProxy, status=True, rules="max-age 600"), NO_CACHE),
    "trafficserver": (TrafficServer, {"purge": "http"}),
}
VARIES = {
    "plain": None,
    "m": None,
    "encoding": "Accept-Encoding",
    "device": "Sec-CH-UA-Mobile",
    "format": None,
    "language": "Accept-Language",
    "cookie": "Cookie",
}
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="1"/>'


class Origin:
    """A section for each way to split a cache. An image is as wide as its release's number."""

    def __init__(self, site):
        self.site, self.release, self._serial = site, 1, itertools.count()
        self.pages = [f"/{section}/{n}" for section in VARIES for n in range(3)]
        site.fallback = self._answer

    def _answer(self, seen):
        path, headers = seen.path.partition("?")[0], {"Date": formatdate(usegmt=True)}
        if path == "/sitemap.xml":
            return Reply(urlset(f"http://{seen.headers['host']}", *self.pages), headers=headers)
        if path.endswith(".svg"):
            return Reply(SVG.format(self.release), headers=headers | {"Vary": "Accept"})
        if path not in self.pages:
            return Reply(status=404, headers={"Cache-Control": "no-store"})
        section = path.split("/")[1]
        body = f"<link rel=icon href=data:,><p>build-{self.release} {next(self._serial)}"
        if section == "format":
            body += f"<img src={path}.svg onload=\"document.body.append(' build-' + this.width)\">"
        if section == "encoding":
            body, headers = gzip.compress(body.encode()), headers | {"Content-Encoding": "gzip"}
        return Reply(body, headers=headers | {"Vary": VARIES[section]})


@contextmanager
def browsers():
    """For each browser, a function from a URL to the text that it shows."""
    tabs, visited = {}, {}

    def in_chromium(options, url):
        who = options["user_agent"]
        if url in visited.setdefault(who, {url}):  # A new context, as this one has it cached.
            tabs[who], visited[who] = chromium.new_page(**options), set()
        visited[who].add(url)
        tabs[who].goto(url)
        return tabs[who].inner_text("body")

    def as_recorded(headers, url):
        text = requests.get(url, headers=headers, timeout=30).text.partition("<img")[0]
        if "/format/" in url:
            image = requests.get(f"{url}.svg", headers=headers | {"Accept": SAFARI_IMAGES}).text
            text += " build-" + image.split('width="')[1][0]
        return text

    with real_chromium() as chromium, real_firefox() as firefox:
        desktop = f"Mozilla/5.0 (X11; Linux x86_64) Chrome/{chromium.version} Safari/537.36"
        phone = f"Mozilla/5.0 (Linux; Android 10; K) Chrome/{chromium.version} Mobile Safari/537.36"
        yield {
            "chrome": partial(in_chromium, {"user_agent": desktop}),
            "android": partial(in_chromium, {"user_agent": phone, "is_mobile": True}),
            "firefox": firefox.visit,
            **{name: partial(as_recorded, headers) for name, headers in RECORDED.items()},
        }


@pytest.mark.parametrize(
    "name",
    [n if n == "varnish" else pytest.param(n, marks=pytest.mark.conformance) for n in CACHES],
)
def test_no_browser_misses_a_warm_page_or_gets_the_old_release(bee, site, running, name):
    make_cache, replacing = CACHES[name]
    origin, cache = Origin(site), running(make_cache(site.url))

    def run(**options):
        job = bee.warm(cache.url, assets=True, cooldown=0, concurrency=10, **options)
        summary, rows = job.wait(240), list(job.results())
        cold = {row.url for row in rows if row.cache not in ("warmed", "already_warm")}
        return summary, {row.url.removeprefix(cache.url) for row in rows if row.url not in cold}

    def visit_all(warm):
        site.requests.clear()
        seen = {
            (who, path): visit(cache.url + path)
            for who, visit in visitors.items()
            for path in origin.pages
        }
        missed = [
            (one.path, one.headers["user-agent"]) for one in site.requests if one.path in warm
        ]
        assert missed == []
        return seen

    with browsers() as visitors:
        summary, warm = run()
        assert len(warm) >= (6 if name == "haproxy" else 24)  # HAProxy stores nothing with Vary.
        assert all("build-1" in text for text in visit_all(warm).values())
        others = summary.visitors
        assert others["campaign"] == "miss"
        if name != "haproxy":
            assert (others["other_language"], others["returning"]) == ("own_copy", "miss")

        # The sample has stored a German copy, as a visitor would, and no profile replaces that.
        origin.release = 2
        summary, warm = run(min_warm=20, exclude="/language/*", **replacing)
        origin.pages = [path for path in origin.pages if "language" not in path]
        old = [visit for visit, text in visit_all(warm).items() if "build-1" in text]
        assert summary.gate_passed == (not old), (old, summary.notes)
        assert summary.gate_passed or name not in ("varnish", "squid", "apache", "trafficserver")
