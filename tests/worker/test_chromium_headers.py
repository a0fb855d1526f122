"""What Bee sends for each kind of resource, against what the installed Chromium sends."""

import pytest

from bee.cache.profiles import CHROME_VERSION, browser_headers
from bee.http.messages import Use
from bee.tiers import Engine
from tests.support.site import Reply
from tests.support.visitor import real_chromium

# No URL has a suffix, as only its use may tell its kind.
PAGE = """<!doctype html>
<link rel=stylesheet href=/style><link rel=stylesheet crossorigin href=/cors-style>
<script src=/script></script><script crossorigin src=/cors-script></script>
<script type=module src=/module></script><link rel=modulepreload href=/early-module>
<link rel=preload as=font crossorigin href=/early-font><link rel=preload as=image href=/early-image>
<link rel=preload as=fetch crossorigin href=/early-data><link rel=manifest href=/manifest>
<img src=/image><img crossorigin src=/cors-image><input type=image src=/button>
<picture><source srcset=/picture><img crossorigin></picture>
<video poster=/poster><source src=/video><track default src=/track></video>
<iframe src=/frame></iframe><p style="background: url(/inline)">a</p><b>b</b><i>c</i>"""
# The browser engines cannot tell these from their like, as Playwright gives them one type.
SELDOM = """<audio src=/audio></audio><video crossorigin src=/cors-video></video>
<embed src=/embed><object data=/object></object><svg><use href=/sprite#a /></svg>"""
STYLE = """@import url(/imported); @font-face { font-family: f; src: local(x), url(/font) }
b { font-family: f; background: url(/background) } i { mask-image: url(/mask) }"""
KINDS = 22
# Bee asks for the whole of a file, and for no one page's copy.
NOT_COMPARED = {"connection", "referer", "range", "user-agent", "sec-ch-ua"}


def serve(site, page):
    site.serve("/", page, headers={"X-Cache": "HIT"})
    site.serve("/style", STYLE, headers={"Content-Type": "text/css", "X-Cache": "HIT"})
    site.fallback = lambda _: Reply("x", headers={"X-Cache": "HIT"})


def sent(site):
    """The first request for each path. Forgets them all."""
    requests, site.requests[:] = site.requests[::-1], []
    return {
        seen.path: {name: text for name, text in seen.headers.items() if name not in NOT_COMPARED}
        for seen in requests
        if seen.path not in ("/favicon.ico", "/robots.txt")
    }


def sent_by_chromium(site, root, count):
    with real_chromium() as chromium:
        page = chromium.new_page()
        page.goto(root)
        page.context.new_cdp_session(page).send("Page.getAppManifest")
        while len({seen.path for seen in site.requests} - {"/favicon.ico"}) < count:
            page.wait_for_timeout(50)
    return sent(site)


@pytest.mark.parametrize("host", ["127.0.0.1", "shop.test"], ids=["secure", "plain"])
def test_the_http_engine_sends_what_chromium_does(warm, site, host):
    serve(site, PAGE + SELDOM)
    root = f"http://{host}:{site.port}"
    expected = sent_by_chromium(site, root, KINDS + 5)
    warm(page=root, assets=True, follow_links=True, resolve=f"{host}:{site.port}:127.0.0.1")
    assert sent(site) == expected


@pytest.mark.parametrize("engine", ["browser", "stealth"])
@pytest.mark.long
def test_so_do_the_browser_engines(warm, site, engine):
    serve(site, PAGE + "<script>fetch('/data', {headers: {'X-Part': '1'}})</script>")
    expected = sent_by_chromium(site, site.url, KINDS + 1)
    warm(page=site.url, engine=engine, assets=True)
    agents = {seen.headers["user-agent"] for seen in site.requests}
    assert {"Bee/" in agent for agent in agents} == {engine == "browser"}
    assert sent(site) == expected


def test_the_brands_are_chromiums_with_googles_added(site):
    site.serve("/", "<p>")
    with real_chromium() as chromium:
        if chromium.version.partition(".")[0] != CHROME_VERSION:
            pytest.skip("Each version of Chromium has brands of its own.")
        chromium.new_page().goto(site.url)
    brands = browser_headers("desktop", site.url, Engine.HTTP)["sec-ch-ua"]
    google = f', "Google Chrome";v="{CHROME_VERSION}"'
    assert brands.replace(google, "") == site.requests[0].headers["sec-ch-ua"]


def test_an_asset_keeps_its_use_through_a_retry_a_redirect_and_a_check(warm, site):
    replies = [Reply("", 302, {"Location": "/moved.png"}), Reply("", 500)]
    site.serve("/", "<script type=module src=/app.php></script>")
    site.serve_with("/app.php", lambda _: replies.pop())
    site.serve("/moved.png", "x")
    warm(page=site.url, assets=True)
    asked = [seen.headers for seen in site.page_requests if seen.path != "/"]
    assert [(one["accept"], one["origin"]) for one in asked] == [("*/*", site.url)] * 4


def test_each_profile_asks_with_the_headers_that_a_script_chose(warm, site):
    site.serve("/", "<script>innerWidth > 999 && fetch('/data', {headers: {RSC: '1'}})</script>")
    site.serve("/data", "{}")
    warm(page=site.url, engine="browser", profile=["desktop", "mobile"])
    asked = [seen.headers for seen in site.requests if seen.path == "/data"]
    assert {(one["sec-ch-ua-mobile"], one.get("rsc")) for one in asked} == {
        ("?0", "1"),
        ("?1", "1"),
    }


@pytest.mark.parametrize(
    ("agent", "hint"), [("(Android) Chrome/150 Mobile", "?1"), ("(iPhone) Mobile Safari", None)]
)
@pytest.mark.long
def test_client_hints_follow_a_users_own_agent(warm, open_site, agent, hint):
    warm(page=open_site.url, user_agent=agent)
    assert open_site.page_requests[0].headers.get("sec-ch-ua-mobile") == hint


@pytest.mark.parametrize(
    ("page", "asset", "relation"),
    [
        ("https://example.com", "https://www.example.com", "same-site"),
        ("https://a.example.co.uk", "https://b.example.co.uk", "same-site"),
        ("https://example.co.uk", "https://other.co.uk", "cross-site"),
        ("http://example.com", "https://example.com", "cross-site"),
    ],
)
def test_an_asset_on_another_origin_is_asked_for_in_its_pages_name(page, asset, relation):
    use = Use("manifest", "cors", page)
    headers = browser_headers("desktop", f"{asset}/m", Engine.HTTP, use)
    assert (headers["Origin"], headers["Sec-Fetch-Site"]) == (page, relation)
