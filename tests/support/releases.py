"""An origin with releases, caches that are set up as the manual says, and visitors."""

import itertools
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager
from email.utils import formatdate

import requests

from bee.cache.profiles import browser_headers, overlay
from tests.support.caches import Nginx, Varnish
from tests.support.manual import SECRET, lines_of
from tests.support.proxies import Squid
from tests.support.site import Reply

REFRESH = f"X-Refresh: {SECRET}"
BY_DEVICE = {"Vary": "Sec-CH-UA-Mobile"}
_GUIDE = "how-to/deploy.md"


def refreshed_nginx(url, more="", http="", server=""):
    location = lines_of(_GUIDE, "proxy_cache_bypass") + more
    return Nginx(
        url, status=False, http=lines_of(_GUIDE, "map $") + http, server=server, location=location
    )


def refreshed_varnish(url, more=""):
    return Varnish(url, rules=lines_of(_GUIDE, "hash_always_miss") + more)


def purged_nginx(url):
    return Nginx(url, server=lines_of(_GUIDE, "proxy_cache_purge"))


def purged_varnish(url):
    return Varnish(url, rules=lines_of(_GUIDE, "acl bee {"))


def purged_squid(url):
    return Squid(url, rules=lines_of(_GUIDE, "acl purge"))


class Origin:
    """No two renderings of a page have the same bytes."""

    def __init__(self, site, pages=6, headers=None, delay=0.0):
        self.site, self.paths, self.release = site, site.add_pages(pages), 1
        self._headers, self._delay, self._serial = headers, delay, itertools.count()
        for path in self.paths:
            site.serve_with(path, self._render)

    def deploy(self, cache, profiles=("desktop",)):
        """Fill the cache with this release, and put the next one on the origin."""
        assert self.releases_at(cache, profiles) == {self.release}
        self.release += 1
        self.site.requests.clear()

    def releases_at(self, cache, profiles=("desktop",)):
        return {release_of(visit(cache.url + p, name)) for p in self.paths for name in profiles}

    def renderings(self):
        """How many pages were rendered how often."""
        asked = Counter(seen.path for seen in self.site.requests if seen.method == "GET")
        return dict(Counter(asked[path] for path in self.paths))

    def visitors_let_through(self):
        return [seen.path for seen in self.site.requests if "x-visitor" in seen.headers]

    @contextmanager
    def visited(self, cache, profiles=("desktop",)):
        """Yields the releases that visitors have seen."""
        seen, over, chance = set(), threading.Event(), random.Random(1)

        def browse():
            while not over.wait(0.01):
                url = cache.url + chance.choice(self.paths)
                seen.add(release_of(visit(url, chance.choice(profiles))))

        (thread := threading.Thread(target=browse)).start()
        try:
            yield seen
            time.sleep(0.1)
        finally:
            over.set()
            thread.join()

    def _render(self, seen):
        body = f"<p>{seen.path} build-{self.release} rendering {next(self._serial)}"
        dated = {"Date": formatdate(usegmt=True)}  # Or Squid stores nothing.
        return Reply(body, headers=dated | (self._headers or {}), delay=self._delay)


def visit(url, profile="desktop", **own):
    headers = overlay(browser_headers(profile, url, "http"), own, {"X-Visitor": "yes"})
    return requests.get(url, headers=headers, timeout=30, allow_redirects=False)


def release_of(response):
    return int(response.text.partition("build-")[2].split()[0])
