"""Sitemaps and robots.txt as sites really serve them."""

import gzip

import pytest

from tests.support.markup import index, moved, urlset
from tests.support.site import Reply


def paths_asked(site):
    return sorted(seen.path for seen in site.page_requests)


def test_urls_are_requested_exactly_as_written(warm, open_site):
    paths = ["/hat/?size=large", "/list?page=2", "/a", "/a/", "/%7ex?q=[1]|%2f", "/caf%C3%A9"]
    open_site.serve("/sitemap.xml", urlset(open_site.url, *paths, "/a#top", "/café"))
    warm(open_site.url, verify=False)
    assert paths_asked(open_site) == sorted(paths)


ENTRIES = "<url><loc>{0}/a</loc></url><url><loc>{0}/b?x=1&amp;y=2</loc></url>"


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff\n\n<?xml version="1.0"?><urlset xmlns="odd">' + ENTRIES + "</urlset>",
        "<s:urlset xmlns:s='x'><s:url><s:loc> {0}/a\n</s:loc><s:lastmod>junk</s:lastmod></s:url>"
        "<s:url><s:loc><![CDATA[{0}/b?x=1&y=2]]></s:loc><s:priority>high</s:priority>"
        "<image:image><image:loc>{0}/i.png</image:loc></image:image></s:url></s:urlset>",
        "<urlset>" + ENTRIES.replace("&amp;", "&") + "<url><loc>{0}/cut-of",
        "{0}/a\r\n{0}/b?x=1&y=2\r\n",
        "<rss><channel><item><link>{0}/a</link></item>"
        "<item><link>{0}/b?x=1&amp;y=2</link></item></channel></rss>",
        '<feed><entry><link href="{0}/a"/></entry>'
        '<entry><link href="{0}/b?x=1&amp;y=2"/></entry></feed>',
    ],
)
def test_a_sitemap_is_known_by_its_content_however_it_is_written(warm, open_site, text):
    open_site.serve("/sitemap-export", text.format(open_site.url))
    warm(f"{open_site.url}/sitemap-export", verify=False)
    assert paths_asked(open_site) == ["/a", "/b?x=1&y=2"]


@pytest.mark.parametrize(("packings", "encoding"), [(0, None), (1, None), (1, "gzip"), (2, "gzip")])
def test_packing_is_decided_by_the_bytes(warm, open_site, packings, encoding):
    body = urlset(open_site.url, "/a").encode()
    for _ in range(packings):
        body = gzip.compress(body)
    moved(open_site, "/sitemap.xml", "/sitemap.xml.gz")
    open_site.serve("/sitemap.xml.gz", body, headers={"Content-Encoding": encoding})
    assert list(warm(open_site.url)[1]) == ["/a"]


def test_failed_children_are_named_and_the_rest_are_warmed_once(warm, open_site):
    site, children = (
        open_site,
        [f"/sitemap-{name}" for name in ("ok", "twin", "empty", "junk", "404")],
    )
    site.serve("/sitemap.xml", index(site.url, *children, "/sitemap.xml"))
    site.serve(children[0], urlset(site.url, "/a", "/b"))
    site.serve(children[1], urlset(site.url, "/b"))
    site.serve(children[2], "")
    site.serve(children[3], "<html>Oops</html>")
    summary, _ = warm(site.url, verify=False)
    assert (summary.status, paths_asked(site)) == ("completed", ["/a", "/b"])
    assert [child for child in children if child in " ".join(summary.notes)] == children[2:]


def test_a_sitemap_that_fails_once_is_read_again(warm, open_site):
    answers = [Reply(urlset(open_site.url, "/a")), Reply("", 503)]
    open_site.serve_with("/sitemap.xml", lambda _: answers.pop())
    assert list(warm(f"{open_site.url}/sitemap.xml")[1]) == ["/a"]


def test_reading_an_index_stops_at_max_pages(warm, open_site):
    site = open_site
    site.serve("/sitemap.xml", index(site.url, *(f"/sitemap-{n}" for n in range(300))))
    for n in range(300):
        site.serve_with(
            f"/sitemap-{n}",
            lambda _, n=n: Reply(urlset(site.url, *(f"/{n}/{m}" for m in range(5000)))),
        )
    summary, rows = warm(site.url, max_pages=10)
    assert len(rows) == 10
    assert any("--max-pages" in note for note in summary.notes)
    assert len(site.requests) < 60


def test_endless_nesting_ends(warm, site):
    site.fallback = lambda seen: Reply(index(site.url, f"{seen.path}x"))
    summary, _ = warm(f"{site.url}/sitemap")
    assert "nested more than 5 deep" in summary.reason


def test_entities_are_never_expanded(warm, open_site):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    open_site.serve(
        "/sitemap.xml",
        f'<!DOCTYPE urlset [<!ENTITY e0 "x">{entities}]>' + urlset(open_site.url, "/&e12;"),
    )
    summary, rows = warm(f"{open_site.url}/sitemap.xml")
    assert not rows
    assert "entit" in summary.reason


def test_nothing_is_requested_on_the_host_that_a_staging_sitemap_lists(warm, open_site, make_site):
    production = make_site()
    open_site.serve("/sitemap.xml", urlset(production.url, "/a", "/b"))
    summary, _ = warm(open_site.url)
    assert (summary.status, summary.left_out) == ("failed", {"out_of_scope": 2})
    assert production.domain in summary.reason
    assert production.requests == []


def test_robots_txt_follows_rfc_9309(warm, open_site):
    open_site.serve(
        "/robots.txt",
        "\ufeffUser-agent: be\nDisallow: /\n\n"
        "User-agent: *\nDisallow: /shop/\nAllow: /shop/open\nDisallow: /*/draft",
    )
    moved(open_site, "/old", "/shop/secret")
    paths = ("/a", "/shop/x", "/shop/open", "/blog/draft", "/old")
    open_site.serve("/sitemap.xml", urlset(open_site.url, *paths))
    _, rows = warm(open_site.url, verify=False)
    assert paths_asked(open_site) == ["/a", "/old", "/shop/open"]
    assert [path for path, row in rows.items() if row.reason == "robots"] == [
        "/shop/x",
        "/blog/draft",
        "/old",
    ]
    assert warm(open_site.url, ignore_robots=True)[0].tasks["completed"] == 5


def test_an_unavailable_robots_txt_allows_nothing_until_it_is_read(warm, open_site):
    answers = [Reply("User-agent: *\nDisallow: /b"), Reply("", 429), Reply("", 503)]
    open_site.serve_with("/robots.txt", lambda _: answers.pop())
    warm(page=[f"{open_site.url}/a", f"{open_site.url}/b"], verify=False)
    assert [seen.path for seen in open_site.requests] == ["/robots.txt"] * 3 + ["/a"]


def test_a_site_behind_a_password_is_reported_as_that(warm, site):
    site.fallback = lambda _: Reply("", 401)
    summary, _ = warm(site.url)
    assert "401" in summary.reason
    assert any("sitemap.xml" in note and "401" in note for note in summary.notes)
