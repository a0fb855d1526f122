"""Bee's verdicts against the origin's log when a visitor comes afterwards.

What is expected is the table in docs/reference/caches.md.
"""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
import requests
from playwright.sync_api import sync_playwright

from tests.conformance.origin import KINDS, PATHS, VISITED_BEFORE, requests_for, serve_every_kind
from tests.support.caches import Nginx, Varnish
from tests.support.proxies import Apache, HAProxy, Squid, TrafficServer

OWN_LIFETIME = """
sub vcl_backend_response { set beresp.ttl = 10m; unset beresp.http.Set-Cookie; return (deliver); }
sub vcl_deliver { set resp.http.Cache-Control = "private, max-age=0, must-revalidate"; }
"""
# The outermost first. A small letter has no status header.
CACHES = {
    "N": Nginx,
    "n": partial(Nginx, status=False),
    "V": Varnish,
    "W": partial(Varnish, rules=OWN_LIFETIME),
    "T": partial(TrafficServer, status=True),
    "t": TrafficServer,
    "S": Squid,
    "A": partial(Apache, status=True),
    "a": Apache,
    "H": partial(HAProxy, status=True),
    "h": HAProxy,
}
IN_CI = ("N", "V")
ALL = (*CACHES, "hN", "hV", "NV", "VN", "SN", "TV", "aS")
BOTH_WARM, BOTH_COLD, UNSEEN = "✓", "·", "?"


def published(stack):
    lines = (Path(__file__).parents[2] / "docs/reference/caches.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    column = next(row for row in rows if row[:1] == ["Page"]).index(stack)
    return {row[0]: row[column] for row in rows if row[:1] and row[0] in KINDS}


def visit_each_page(url):
    varying = [kind for kind in KINDS if "Vary" in kind]
    with ThreadPoolExecutor(len(KINDS)) as pool, sync_playwright() as playwright:
        visits = pool.map(requests.get, [url + PATHS[k] for k in KINDS if k not in varying])
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for kind in varying:
            assert page.goto(url + PATHS[kind]).status == 200
        assert {visit.status_code for visit in visits} == {200}


@pytest.mark.parametrize(
    "stack", [s if s in IN_CI else pytest.param(s, marks=pytest.mark.conformance) for s in ALL]
)
def test_a_page_is_called_warm_exactly_when_a_visitor_spares_the_origin(bee, site, stack):
    serve_every_kind(site)
    with ExitStack() as running:
        url = site.url
        for letter in reversed(stack):
            url = running.enter_context(CACHES[letter](url)).url
        for kind in VISITED_BEFORE:
            requests.get(url + PATHS[kind])
        time.sleep(3)  # For the short-lived copies to expire.

        job = bee.warm(page=[url + path for path in PATHS.values()], cooldown=0.1, concurrency=25)
        job.wait(120)
        rows = dict(
            zip(KINDS, (row for row in job.results() if row.profile == "desktop"), strict=True)
        )
        before = {kind: requests_for(site, kind) for kind in KINDS}
        visit_each_page(url)
        spared = {kind for kind in KINDS if requests_for(site, kind) == before[kind]}

    warm = {kind for kind, row in rows.items() if row.cache in ("warmed", "already_warm")}
    found = {k: BOTH_WARM if k in warm else UNSEEN if k in spared else BOTH_COLD for k in KINDS}
    assert warm - spared == set()
    assert found == published(stack)
    if "slow" in warm:
        assert (rows["slow"].cache, rows["already cached"].cache) == ("warmed", "already_warm")
    if not {"S", "W", "n"} & set(stack):  # These do not show it, or the copy has not expired.
        assert rows["expired"].cache == "warmed"
