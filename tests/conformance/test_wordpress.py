"""A deploy on a real WordPress, with the manual's own lines. The judge is a crawl of its links."""

import json
import re
from urllib.parse import urljoin

import pytest
import requests
from selectolax.lexbor import LexborHTMLParser

from tests.support.manual import lines_of
from tests.support.releases import REFRESH, refreshed_varnish, release_of, visit
from tests.support.visitor import RECORDED
from tests.support.wordpress import RECIPE, PhpNginx, WordPress

pytestmark = [pytest.mark.wordpress, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def wordpress():
    with WordPress() as site:
        yield site


def recipe_with_the_manuals_lines(wordpress, http="", server="", location=""):
    refresh = lines_of("how-to/deploy.md", "proxy_cache_bypass $refresh").replace(
        "proxy_", "fastcgi_"
    )
    return PhpNginx(
        wordpress,
        RECIPE["http"] + lines_of("how-to/deploy.md", "map $") + http,
        server + RECIPE["server"],
        RECIPE["location"] + refresh + location,
    )


def crawl(url, headers):
    """The release of every page that a visitor can reach by links, but for forms."""
    releases, queue = {}, [url + "/"]
    while queue:
        page = queue.pop()
        if page not in releases:
            response = requests.get(page, headers=headers, timeout=30)
            releases[page] = release_of(response) if "build-" in response.text else None
            anchors = LexborHTMLParser(response.text).css("a[href]")
            links = (urljoin(page, a.attributes["href"]).partition("#")[0] for a in anchors)
            queue += [
                link
                for link in links
                if link.startswith(url) and not re.search("/wp-|replytocom", link)
            ]
    return releases


@pytest.mark.parametrize("cache", ["nginx", "varnish"])
def test_after_a_deploy_no_page_that_links_lead_to_is_old(
    fleet, wordpress, running, cache, tmp_path
):
    if cache == "nginx":
        url = running(recipe_with_the_manuals_lines(wordpress)).url
    else:
        url = running(
            refreshed_varnish(
                running(PhpNginx(wordpress)).url,
                "sub vcl_backend_response { set beresp.ttl = 1h; }",
            )
        ).url
    wordpress.deploy(1)
    before = crawl(url, RECORDED["iphone"])
    assert {f"{url}/page/2/", f"{url}/2024/02/page/2/"} <= before.keys()
    wordpress.deploy(2)
    assert crawl(url, RECORDED["iphone"]) == before

    (tmp_path / "refresh.txt").write_text(REFRESH)
    gate = ("--refresh-header", "@refresh.txt", "--expect", "build-2", "--min-warm", 95)
    run = fleet.run("warm", url, *gate, cwd=tmp_path, timeout=300)
    print(len(before), "pages by links.", run.stdout)
    assert run.returncode == 0
    for headers in RECORDED.values():
        assert {page for page, release in crawl(url, headers).items() if release == 1} == set()


def test_the_fix_from_bee_check_works_for_php(fleet, wordpress, running):
    url = running(recipe_with_the_manuals_lines(wordpress)).url
    report = json.loads(fleet.run("check", url + "/post-1/", "--json").stdout)
    assert report["visitors"]["campaign"] == "miss"
    assert "deliberate" in fleet.run("check", url + "/feed/").stdout

    parts = re.split(r"(?m)^(?=# [23]\. )", report["fix"])
    url = running(recipe_with_the_manuals_lines(wordpress, *parts)).url
    assert fleet.run("check", url + "/post-1/").returncode == 0
    assert "my-click" not in visit(url + "/page/2/?gclid=my-click").text
    assert visit(url + "/page/2/?fbclid=1", Cookie="_ga=1").headers["X-Cache-Status"] == "HIT"
    assert visit(url + "/page/2/", Cookie="session=1").headers["X-Cache-Status"] == "BYPASS"
    assert "Results for" in visit(url + "/?s=Text&gclid=1").text
