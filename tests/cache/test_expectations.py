"""--expect, --reject, --expect-header and --max-age, with no refresh."""

import gzip
import sys
import zlib

import brotli
import pytest

from bee.limits import MAX_PARSED_BYTES
from tests.support.caches import Nginx
from tests.support.releases import visit

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HIT = {"X-Cache-Status": "HIT"}
PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
}


def reasons(warm, site, paths, **options):
    _, rows = warm(page=[site.url + path for path in paths], **options)
    return [rows[path].reason for path in paths]


def test_the_whole_of_a_large_page_is_searched_in_every_encoding(warm, site):
    page = b"<p>build-1" + b" " * MAX_PARSED_BYTES + "Fehler: ungültig".encode()
    for name, pack in PACKERS.items():
        site.serve(f"/{name}", pack(page), headers={"Content-Encoding": name, **HIT})
    paths = [f"/{name}" for name in PACKERS]
    assert reasons(warm, site, paths, expect=["build-1", "ungültig"]) == [None] * 4
    assert set(reasons(warm, site, paths, reject=["absent", "ungültig"])) == {
        "the page contains 'ungültig' (--reject)"
    }


def test_only_html_pages_are_searched(warm, site):
    site.serve("/page", "<iframe></iframe><embed src=/a.css>ok", headers=HIT)
    site.serve("/a.css", headers={"Content-Type": "text/html", **HIT})
    site.serve("/data", headers={"Content-Type": "application/json", **HIT})
    site.serve("/untyped", headers={"Content-Type": None, **HIT})
    pages = [site.url + path for path in ("/page", "/data", "/untyped")]
    _, rows = warm(page=pages, expect="ok", assets=True)
    assert [path for path, row in rows.items() if row.status == "failed"] == ["/untyped"]
    assert len(rows) == 4


@pytest.mark.parametrize(("text", "status"), [("build-2", "completed"), ("build-3", "failed")])
def test_a_target_that_may_have_been_a_sitemap_is_searched_too(warm, site, text, status):
    site.serve("/a", "<p>build-2", headers=HIT)
    assert warm(site.url + "/a", expect=text)[1]["/a"].status == status


def test_a_page_that_fails_still_has_its_links_followed(warm, site):
    site.serve("/", "<a href=/a>old</a>", headers=HIT), site.serve("/a", "old", headers=HIT)
    assert warm(site.url, expect="new")[0].tasks["failed"] == 2


def test_a_page_whose_links_could_not_be_read_gets_a_note(warm, site):
    site.serve("/", "<a href=/hub>a</a><a href=/gone>b</a>", headers=HIT)
    site.serve("/hub", status=500)
    [note] = warm(site.url, retries=0)[0].notes
    assert note.startswith("The links of 1 failed page were never read")


def test_a_header_must_have_the_value_or_list_it(warm, site):
    values = {"/same": "2", "/listed": "1,2, 3", "/longer": "22", "/none": None}
    for path, value in values.items():
        site.serve(path, headers={"X-Build": value, **HIT})
    assert reasons(warm, site, list(values), expect_header="x-build: 2") == [
        None,
        None,
        "x-build is '22', not '2' (--expect-header)",
        "the page has no x-build header (--expect-header)",
    ]


def test_a_copy_must_be_known_to_be_young(warm, site):
    for age in (60, 61, 4321):
        site.serve(f"/{age}", headers={"CF-Cache-Status": "HIT", "Age": str(age)})
    assert reasons(warm, site, ["/60", "/61", "/4321"], max_age=60) == [
        None,
        "the copy is at least 61 s old (--max-age)",
        "the copy is at least 4,000 s old (--max-age)",
    ]
    site.serve("/cached", headers={"Age": "0"}), site.serve("/cold")
    with Nginx(site.url) as cache:
        visit(cache.url + "/cached")
        assert reasons(warm, cache, ["/cached", "/cold"], max_age=60) == [
            "the cache does not tell how old its copy is (--max-age)",
            None,
        ]


@pytest.mark.long
def test_a_browser_still_warms_what_a_failed_page_leads_to(warm, site):
    site.serve("/", "<a href=/next>on</a><script>fetch('/data')</script>", headers=HIT)
    site.serve("/next", "build-2", headers=HIT), site.serve("/data", headers=HIT)
    _, rows = warm(site.url, expect="build-2", engine="browser")
    statuses = {path: row.status for path, row in rows.items()}
    assert statuses == {"/": "failed", "/next": "completed", "/data": "completed"}
