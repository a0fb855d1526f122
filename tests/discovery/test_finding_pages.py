"""Which links and sitemap entries are pages, and which are not."""

import secrets

import pytest

from tests.support.markup import links, urlset
from tests.support.site import Reply


def asked(site):
    return sorted(seen.path for seen in site.page_requests)


@pytest.mark.parametrize("form", ["?PHPSESSID={}", ";jsessionid={}.node1", "?sid={}"])
def test_a_crawl_with_a_new_session_in_every_link_ends_after_the_real_pages(warm, site, form):
    def page(seen):
        session = form.format(secrets.token_hex(16))
        is_page = "sitemap" not in seen.path and "robots" not in seen.path
        return Reply(links(*(p + session for p in ("/", "/a", "/b"))), 200 if is_page else 404)

    site.fallback = page
    summary, _ = warm(site.url, verify=False, max_pages=20)
    assert asked(site) == ["/", "/a", "/b"]
    assert summary.left_out == {"session_id": 3}
    assert any("session id" in note for note in summary.notes)


def test_a_nofollow_link_is_left_out_unless_another_link_leads_there(warm, open_site):
    marked = "".join(
        f'<a rel="noopener NoFollow" href="{path}">link</a>'
        for path in ("/shop?colour=red", "/shop?size=9", "/a", "/b", "/i.png")
    )
    open_site.serve("/", f"<nav>{marked}</nav>{links('/a')}<img src=/i.png>")
    open_site.serve("/a", links("/b"))
    summary, _ = warm(open_site.url, verify=False, assets=True)
    assert asked(open_site) == ["/", "/a", "/b", "/i.png"]
    assert summary.left_out == {"nofollow": 2}


def test_a_link_that_acts_is_requested_only_if_it_is_named_or_listed(warm, open_site):
    site, named, listed = open_site, "/?action=logout", "/cart/add?id=1"
    acting = ("/cart?add=1&id_product=4&token=abc", "/cdn-cgi/l/email-protection")
    site.serve("/", links(*acting, named, listed, "/blog/how-to-logout"))
    site.serve("/sitemap.xml", urlset(site.url, listed))
    summary, _ = warm(site.url, page=site.url + named, follow_links=True, verify=False)
    assert asked(site) == ["/", named, "/blog/how-to-logout", listed]
    assert summary.left_out == {"action": 2}


def test_alternates_entities_and_an_index_without_loc_give_pages(warm, open_site):
    site = open_site
    site.serve(
        "/sitemap.xml", f"<sitemapindex><sitemap>{site.url}/sitemap-1</sitemap></sitemapindex>"
    )
    german = f'<xhtml:link rel="alternate" hreflang="de" href="{site.url}/de"/></url>'
    site.serve("/sitemap-1", urlset(site.url, "/m&uuml;nchen").replace("</url>", german))
    summary, _ = warm(site.url, verify=False)
    assert (asked(site), summary.left_out) == (["/de", "/m%C3%BCnchen"], {})


@pytest.mark.parametrize(
    ("hops", "sets_it"),
    [({"/a": "/a"}, "/a"), ({"/a": "/b", "/b": "/a"}, "/a"), ({"/a": "/b", "/b": "/a"}, "/b")],
)
def test_a_loop_that_sets_a_cookie_says_that_the_page_needs_it(warm, site, hops, sets_it):
    def answer(seen):
        if "cookie" in seen.headers or seen.path not in hops:
            return Reply("page")
        cookie = "seen=1; Path=/" if seen.path == sets_it else None
        return Reply("", 302, {"Location": hops[seen.path], "Set-Cookie": cookie})

    site.fallback = answer
    site.serve("/loop", status=302, headers={"Location": "/loop"})
    _, rows = warm(page=[f"{site.url}/a", f"{site.url}/loop"])
    assert "needs a cookie" in rows["/a"].reason
    assert rows["/loop"].reason == "a redirect loop"
    _, rows = warm(page=f"{site.url}/a", header="Cookie: seen=1", verify=False)
    assert rows["/a"].status == "completed"


@pytest.mark.parametrize("path", ["/feedback", "/anatomy"])
def test_a_page_is_no_feed_for_a_part_of_a_word(warm, site, path):
    site.serve(path, status=503)
    assert warm(f"{site.url}{path}", retries=0)[1][path].http_status == 503
