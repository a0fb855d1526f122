"""Asset hosts, each host's robots.txt, other places to connect to, and a site that is starting."""

import pytest

from bee.errors import InvalidInput
from tests.support.markup import links, moved, urlset
from tests.support.site import Reply, free_port

CSS = {"Content-Type": "text/css"}


def asked(site):
    return sorted(seen.path for seen in site.requests)


@pytest.fixture
def static(make_site, open_site):
    """The host of the home page's assets."""
    static = make_site()
    static.serve("/robots.txt", "User-agent: *\nDisallow: /private")
    static.serve("/s.css", "@font-face{src:url(f.woff2)}", headers=CSS)
    static.serve("/f.woff2"), static.serve("/new.png")
    moved(open_site, "/old.png", f"{static.url}/new.png")
    open_site.serve(
        "/",
        f"<link rel=stylesheet href={static.url}/s.css><img src={static.url}/private.png>"
        f"<img src=/old.png>{links(f'{static.url}/page')}",
    )
    return static


def test_the_summary_names_an_asset_host_and_the_option_that_warms_it(warm, open_site, static):
    summary, _ = warm(open_site.url, assets=True)
    assert (static.requests, summary.left_out) == ([], {"asset_host": 2, "out_of_scope": 1})
    assert any(f"--allow-host {static.domain}" in note for note in summary.notes)


@pytest.mark.parametrize("ignore_robots", [False, True])
def test_an_allowed_hosts_assets_are_tasks_under_its_rules_and_without_secrets(
    warm, open_site, static, ignore_robots
):
    summary, rows = warm(
        open_site.url,
        assets=True,
        allow_host=static.domain,
        verify=False,
        ignore_robots=ignore_robots,
        auth="user:password",
        header="X-Key: k",
    )
    assert asked(static) == ["/f.woff2", "/new.png", "/robots.txt", "/s.css"]
    assert (summary.tasks["completed"], rows["/private.png"].reason) == (4, "robots")
    assert summary.left_out == {"out_of_scope": 1}
    assert not any({"authorization", "x-key"} & set(seen.headers) for seen in static.requests)


@pytest.mark.long
def test_a_browser_warms_an_allowed_hosts_assets_under_its_rules(warm, open_site, static):
    _, rows = warm(page=open_site.url, assets=True, allow_host=static.domain, engine="browser")
    assert (rows["/s.css"].status, rows["/private.png"].reason) == ("completed", "robots")
    assert "/private.png" not in asked(static)


def test_an_allowed_host_is_asked_on_its_own_lanes(warm, open_site, static):
    static.serve("/robots.txt", "User-agent: *\nCrawl-delay: 0.3")
    open_site.serve("/", "".join(f"<img src={static.url}/{n}.png>" for n in range(6)))
    warm(open_site.url, assets=True, allow_host=static.domain, concurrency=10)
    assert len(static.requests) == 7
    assert min(static.gaps()) >= 0.29


@pytest.mark.long
def test_a_host_whose_robots_txt_cannot_be_read_fails_only_its_own_tasks(warm, open_site, static):
    static.serve("/robots.txt", status=500)
    summary, rows = warm(open_site.url, assets=True, allow_host=static.domain)
    assert set(asked(static)) == {"/robots.txt"}
    assert (summary.status, rows["/s.css"].status) == ("completed", "failed")
    assert f"{static.url}/robots.txt could not be read (HTTP 500" in rows["/s.css"].reason


@pytest.mark.parametrize("limit", [{}, {"max_pages": 4}])
def test_www_has_a_robots_txt_of_its_own(warm, make_site, limit):
    bare, www = make_site(), make_site()
    bare.serve("/robots.txt", "User-agent: *\nDisallow: /a\nSitemap: http://www.shop.test/all.xml")
    www.serve("/robots.txt", "User-agent: *\nDisallow: /b")
    listed = [f"{host}/{path}" for host in ("shop.test", "www.shop.test") for path in "ab"]
    www.serve("/all.xml", urlset("http://", *listed, *["shop.test/a?more"] * len(limit)))
    bare.serve("/b"), www.serve("/a")
    places = [f"shop.test:80:{bare.domain}", f"www.shop.test:80:{www.domain}"]
    summary, _ = warm("http://shop.test", connect_to=places, concurrency=1, verify=False, **limit)
    assert (asked(bare), asked(www)) == (["/b", "/robots.txt"], ["/a", "/all.xml", "/robots.txt"])
    assert (summary.tasks["completed"], summary.tasks["skipped"]) == (2, 2)


@pytest.mark.parametrize(
    ("host", "options"),
    [
        ("shop.test", {"connect_to": "SHOP.test:80:localhost:{port}"}),
        ("shop.test", {"connect_to": "::127.0.0.1:{port}"}),
        ("shop.test", {"connect_to": ":80::{port}", "resolve": "shop.test:80:127.0.0.1"}),
        ("shop.test:{port}", {"connect_to": "shop.test::127.0.0.1:"}),
    ],
)
def test_connect_to_reaches_a_cache_elsewhere_under_the_sites_name(warm, site, host, options):
    paths, host = site.add_pages(2), host.format(port=site.port)
    options = {name: value.format(port=site.port) for name, value in options.items()}
    _, rows = warm(f"http://{host}", **options)
    assert [(r.url, r.status) for r in rows.values()] == [
        (f"http://{host}{path}", "completed") for path in paths
    ]
    assert {seen.headers["host"] for seen in site.requests} == {host}


def test_the_first_connect_to_that_matches_is_taken(warm, open_site):
    closed = f"127.0.0.1:{free_port()}"
    places = [f"shop.test:443:{closed}", f":80:{open_site.domain}", f"::{closed}"]
    assert warm(page="http://shop.test/a", connect_to=places)[1]["/a"].status == "completed"


@pytest.mark.parametrize(
    "place",
    [
        "typo.test::127.0.0.1:1",
        ":81:127.0.0.1:1",
        "a:1:b",
        "::127.0.0.1:65536",
        "::a/b:1",
        "::[x]:",
    ],
)
def test_a_connect_to_that_is_malformed_or_matches_nothing_is_refused(bee, site, place):
    with pytest.raises(InvalidInput, match="Option connect_to"):
        bee.warm(site.url, connect_to=[f"::{site.domain}", place])


@pytest.mark.long
def test_with_a_deadline_a_site_that_is_starting_is_waited_for(warm, open_site):
    # More tries than fit in the time that a job with no deadline allows.
    answers = [Reply(""), *[Reply("", 503)] * 7]
    open_site.serve_with("/robots.txt", lambda _: answers.pop())
    summary, _ = warm(page=f"{open_site.url}/a", deadline=110)
    assert (summary.status, answers) == ("completed", [])


def test_a_site_that_never_starts_is_named_as_the_cause(warm, site):
    site.fallback = lambda _: Reply("", 503, {"Retry-After": "600"})
    summary, _ = warm(site.url, deadline=5)
    assert "deadline passed" in summary.reason
    assert any("HTTP 503" in note for note in summary.notes)
