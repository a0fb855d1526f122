"""When a job suggests the browser engine."""

import pytest

from bee.discovery.found import ScriptLoad
from bee.discovery.scripts import script_loads

SCRIPT = {"Content-Type": "text/javascript"}
SITE = "https://example.com"


def suggestions(summary):
    return [note for note in summary.notes if "--engine browser" in note]


def test_what_only_a_script_loads_earns_one_note_and_none_in_a_browser(warm, open_site):
    open_site.serve("/", "<script src=/js/a></script><script src=/js/b></script>")
    open_site.serve("/js/a", "import('./chunk')", headers=SCRIPT)
    open_site.serve("/js/b", "import('./chunk')", headers=SCRIPT)
    [note] = suggestions(warm(page=open_site.url, assets=True)[0])
    assert "can load /js/chunk" in note
    summary, rows = warm(page=open_site.url, assets=True, engine="browser")
    assert ("/js/chunk" in rows, suggestions(summary)) == (True, [])


def test_a_page_that_was_first_taken_for_a_sitemap_earns_it_too(warm, open_site):
    open_site.serve("/a", "<script>fetch('/api')</script>", headers={"X-Cache": "HIT"})
    assert suggestions(warm(f"{open_site.url}/a", assets=True)[0])


def test_scripts_that_load_nothing_more_to_warm_earn_none(warm, open_site):
    open_site.serve("/robots.txt", "User-agent: *\nDisallow: /private")
    open_site.serve(
        "/",
        """<link rel=modulepreload href=/lib><script type=module src=/app></script>
        <pre>fetch('/sample')</pre><script type=text/plain>fetch('/sample')</script>
        <script>fetch('https://analytics.test/hit'); fetch('/private')</script>""",
    )
    script = "import {a} from './lib'; fetch('/cart', {method: 'POST'}); fetch(url)"
    open_site.serve("/app", script, headers=SCRIPT)
    summary, rows = warm(page=open_site.url, assets=True)
    assert (set(rows), suggestions(summary)) == ({"/", "/lib", "/app"}, [])


@pytest.mark.parametrize(
    ("script", "url"),
    [
        ('import{a}from"./b.js"', f"{SITE}/js/b.js"),
        ("fetch(`/api/${id}`, {method: 'GET'})", f"{SITE}/api/"),
        ("request.open('GET', '/api')", f"{SITE}/api"),
        ("new Worker('/w.js')", f"{SITE}/w.js"),
        ('error.name="ChunkLoadError"', None),
    ],
)
def test_each_sign_in_a_script(script, url):
    headers = {"content-type": "application/javascript; charset=UTF-8"}
    found = script_loads(script.encode(), f"{SITE}/js/a.js", SITE, headers)
    assert found == [ScriptLoad(f"{SITE}/js/a.js", url)]


def test_a_router_that_prefetches_is_a_sign():
    headers = {"content-type": "text/html", "vary": "RSC, Next-Router-Prefetch"}
    assert script_loads(b"<p>", f"{SITE}/", SITE, headers) == [ScriptLoad(f"{SITE}/", None)]
