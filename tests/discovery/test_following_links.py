"""Following links and redirects, and pages that misbehave."""

import itertools
import time

from tests.support.markup import links, moved
from tests.support.site import Reply


def test_links_resolve_against_the_final_url_and_base(warm, open_site):
    site, port = open_site, open_site.port
    root, www = f"http://bücher.test:{port}", f"http://www.xn--bcher-kva.test:{port}"
    site.serve_with("/", lambda seen: Reply("", 301, {"Location": f"{www}/en/"}))
    site.serve(
        "/en/", links("about", "http://[bad", "mailto:a@example.test", "https://other.test/")
    )
    site.serve("/en/about", '<base href="/docs/">' + links("guide"))
    summary, rows = warm(root, resolve=f"bücher.test:{port}:127.0.0.1")
    assert list(rows) == ["/", "/en/about", "/docs/guide"]
    assert rows["/"].redirects == [f"{www}/en/"]
    assert rows["/docs/guide"].found_on == f"{www}/en/about"
    assert summary.left_out == {"out_of_scope": 1}


def test_navigation_comes_before_the_footer_and_the_footer_before_the_rest(warm, open_site):
    open_site.serve(
        "/", f"{links('/body')}<footer>{links('/foot')}</footer><nav>{links('/nav')}</nav>"
    )
    warm(open_site.url, concurrency=1, verify=False)
    assert [seen.path for seen in open_site.page_requests] == ["/", "/nav", "/foot", "/body"]


def test_an_endless_calendar_ends_and_says_why(warm, open_site):
    open_site.serve("/", links("/cal?year=0"))
    for year in range(50):
        open_site.serve(f"/cal?year={year}", links(f"/cal?year={year + 1}"))
    summary, rows = warm(open_site.url)
    assert (len(rows), summary.left_out) == (21, {"max_depth": 1})
    assert "The run was cut short by --max-depth." in summary.notes


def test_include_and_exclude_choose_pages_and_keep_their_assets(warm, open_site):
    open_site.serve("/", links("/blog/a", "/blog/a?print=1", "/shop"))
    open_site.serve(
        "/blog/a", '<link rel=stylesheet href=/s.css><img srcset="/1.png 1x, /2.png 2x">'
    )
    open_site.serve("/s.css", "@font-face{src:url(f.woff2)}", headers={"Content-Type": "text/css"})
    summary, rows = warm(open_site.url, include="/blog/*", exclude="*print=*", assets=True)
    assert set(rows) == {"/", "/blog/a", "/s.css", "/1.png", "/2.png", "/f.woff2"}
    assert summary.left_out == {"excluded": 2}
    accepted = {seen.path: seen.headers["accept"] for seen in open_site.requests}
    assert accepted["/1.png"].startswith("image/")


def test_one_bad_page_never_fails_a_batch_or_a_job(warm, open_site, make_site):
    site, elsewhere = open_site, make_site()

    def drip():
        for _ in range(100):
            time.sleep(0.1)
            yield b"."

    site.serve(
        "/nul",
        b"\0\xff\xfe<a href='/\0\xed\xa0\x80'>",
        headers={"Vary": "a\1b", "CF-Ray": "1-\1\xff"},
    )
    site.serve("/nul-header", headers={"Vary": "a\0b"})
    site.serve("/huge-header", headers={"X-Big": "x" * 1_000_000})
    site.serve_with("/drip", lambda _: Reply(drip()))
    site.serve("/no-location", status=302)
    moved(site, "/loop", "/loop")
    moved(site, "/away", elsewhere.url)
    for hop, following in itertools.pairwise(range(13)):
        moved(site, f"/hop{hop}", f"/hop{following}")
    bad = ["/nul-header", "/huge-header", "/drip", "/no-location", "/loop", "/hop0"]
    site.serve("/", links("/nul", "/away", *bad, "/" + "x" * 9000, "/fine"))
    summary, rows = warm(site.url, retries=0, request_timeout=3)
    assert summary.status == "completed"
    assert [path for path, row in rows.items() if row.status == "failed"] == bad
    assert rows["/hop0"].reason == "more than 10 redirects"
    assert (rows["/away"].status, elsewhere.requests) == ("skipped", [])
    assert rows["/nul"].status == rows["/fine"].status == "completed"
