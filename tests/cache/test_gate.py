"""Sites on which every answer is a hit, and the gate must still be missed."""

import gzip
import json

import pytest

from tests.support.caches import Nginx
from tests.support.markup import index, urlset
from tests.support.site import Reply
from tests.support.waiting import eventually

HIT = {"X-Cache-Status": "HIT"}


@pytest.fixture
def gate(warm, site):
    """Warms the site through nginx. Its sitemap lists /p/0 to /p/5."""
    site.add_pages(6), site.serve("/", "home")
    with Nginx(site.url) as cache:
        yield lambda **options: warm(cache.url, min_warm=100, **options)


@pytest.mark.parametrize("place", ["/", "/login?next={}", "/en/maintenance"])
def test_pages_that_all_lead_to_one_are_not_warm(gate, site, place):
    site.fallback = lambda seen: Reply("there", 404 if "robots" in seen.path else 200)
    for number in range(6):
        location = place.format(f"%2Fp%2F{number}")
        site.serve(f"/p/{number}", status=302, headers={"Location": location})
    summary, rows = gate()
    assert (summary.gate_passed, summary.cache["not_warming"], summary.warm_percent) == (
        False,
        6,
        0,
    )
    assert {row.cache for row in rows.values()} == {"not_warming"}
    [note] = summary.notes
    assert note.startswith("6 of the URLs redirect to http://127.0.0.1:")
    assert f"{place.partition('?')[0]}, so their own pages" in note


@pytest.mark.parametrize(
    "place",
    [
        "/?from={}",
        "/users/sign_in?state={}",
        "/login;jsessionid={}",
        "/private",
        "/forbidden",
        "/excluded",
        "{other}/oauth2/authorize?state={}",
    ],
)
def test_pages_that_lead_to_one_count_whatever_becomes_of_it(gate, site, make_site, place):
    site.fallback = lambda seen: Reply(seen.path)
    site.serve("/robots.txt", "User-agent: *\nDisallow: /forbidden")
    site.serve("/private", headers={"Cache-Control": "private"})
    other = make_site().url
    for number in range(5):
        site.serve(
            f"/p/{number}", status=302, headers={"Location": place.format(number, other=other)}
        )
        site.serve(f"/?from={number}", "home")
    summary, rows = gate(exclude="/excluded")
    assert (summary.gate_passed, summary.cache["not_warming"]) == (False, 5)
    assert (summary.tasks["completed"], summary.tasks["skipped"]) == (6, 0)
    assert (rows["/p/0"].status, summary.cache["uncacheable"]) == ("completed", 0)
    note = summary.notes[0]
    assert note.startswith("5 of the URLs redirect to http://127.0.0.1:")


def test_pages_that_each_move_to_another_site_are_skipped(gate, site, make_site):
    other = make_site().url
    for number in range(5):
        site.serve(f"/p/{number}", status=301, headers={"Location": f"{other}/item?id={number}"})
    summary, _ = gate()
    assert (summary.gate_passed, summary.tasks["skipped"]) == (True, 5)


@pytest.mark.parametrize("place", ["/new/{}", "/p/{}/", "/item?id={}"])
def test_pages_that_each_move_to_their_own_url_are_warm(gate, site, place):
    for number in range(6):
        site.serve(f"/p/{number}", status=301, headers={"Location": place.format(number)})
        site.serve(place.format(number), f"page {number}")
    assert gate()[0].gate_passed


def test_a_few_old_pages_may_lead_to_one(gate, site):
    for number in range(2):
        site.serve(f"/p/{number}", status=301, headers={"Location": "/"})
    assert gate()[0].gate_passed


def test_a_lone_page_that_leads_home_is_not_warm(warm, site):
    site.serve("/", headers=HIT), site.serve("/a", status=302, headers={"Location": "/"})
    site.serve("/index.html", status=301, headers={"Location": "/"})
    assert warm(page=f"{site.url}/a")[1]["/a"].cache == "not_warming"
    assert warm(page=f"{site.url}/index.html")[0].warm_percent == 100


def test_a_blank_page_fails_however_it_is_sent(gate, site):
    site.serve("/p/0", b""), site.serve("/p/1", "\ufeff\r\n ")
    site.serve("/p/2", gzip.compress(b""), headers={"Content-Encoding": "gzip"})
    site.serve("/p/3", b"", headers={"Content-Type": "text/css"})
    summary, rows = gate()
    failed = {path: row.reason for path, row in rows.items() if row.status == "failed"}
    assert failed == dict.fromkeys(["/p/0", "/p/1", "/p/2"], "the cache holds a blank page")
    assert not summary.gate_passed


def test_the_same_bytes_everywhere_get_a_note_and_expect_fails_them(gate, site):
    for number in range(6):
        site.serve(
            f"/p/{number}",
            "Désolé".encode("cp1252"),
            headers={"Content-Type": "text/html; charset=latin1"},
        )
    summary, _ = gate(expect="Désolé")
    assert summary.gate_passed
    assert "All 6 warm pages have the same bytes" in summary.notes[0]
    summary, rows = gate(expect=["Désolé", "Basket"])
    assert not summary.gate_passed
    assert {row.reason for row in rows.values()} == {
        "the page does not contain 'Basket' (--expect)"
    }


@pytest.mark.parametrize(
    "child", [Reply("", 500), Reply("", 404), Reply("<html>"), Reply("<urlset><url><loc>htt")]
)
def test_an_unread_sitemap_misses_the_gate_and_the_rest_is_warmed(warm, site, child):
    site.serve("/sitemap.xml", index(site.url, "/sitemap-1", "/sitemap-2"))
    site.serve("/sitemap-1", urlset(site.url, "/a")), site.serve("/a", headers=HIT)
    site.serve_with("/sitemap-2", lambda _: child)
    summary, _ = warm(site.url, min_warm=1)
    assert (summary.warm_percent, summary.gate_passed) == (100, False)
    assert sum("never counted" in note for note in summary.notes) == 1


@pytest.mark.parametrize(("robots", "passes"), [("", True), ("Sitemap: /gone.xml", False)])
def test_a_missing_sitemap_counts_only_if_it_was_named(warm, site, robots, passes):
    site.serve("/robots.txt", robots), site.serve("/", headers=HIT)
    assert warm(site.url, min_warm=100)[0].gate_passed is passes


def test_a_cancelled_job_counts_the_pages_that_it_never_requested(fleet, bee, site):
    for path in site.add_pages(600):
        site.serve(path, path, headers=HIT)
    job = bee.warm(site.url)
    eventually(lambda: job.status().tasks["completed"])
    summary = job.cancel()
    warm = summary.tasks["completed"]
    assert (summary.cancelled, summary.warm_percent) == (600 - warm, round(warm / 6, 2))
    assert f"{warm} of 600 proven warm" in fleet.run("status", job.id).stdout
    assert f" {warm}/600 " in fleet.run("status").stdout
    assert (job.report().hit_percent_after, job.report().requested) == (100, warm)
    assert len(list(job.results("not_warm"))) == 600 - warm


def test_the_summary_says_what_to_change(fleet, site):
    site.serve("/a", headers={"Set-Cookie": "id=1"})
    site.serve("/b", headers={"CF-Cache-Status": "DYNAMIC"})
    site.serve("/c", headers={"CF-Cache-Status": "DYNAMIC", "X-Varnish": "5 3"})
    site.serve("/d", status=202, headers={"SG-Captcha": "challenge"})
    pages = [part for path in "abcd" for part in ("--page", f"{site.url}/{path}")]
    said = " ".join(json.loads(fleet.run("warm", *pages, "--json").stdout)["jobs"][0]["notes"])
    assert "Start a session only where one is needed" in said
    assert "(CF-Cache-Status: DYNAMIC). Add a rule" in said
    assert "held by an inner cache: X-Varnish" in said
    assert "blocked by a challenge" in fleet.run("warm", "--page", f"{site.url}/d").stdout


@pytest.mark.parametrize("second", [Reply("", 404), Reply("", 403), Reply("<p>Soon"), "forbidden"])
def test_a_sitemap_that_you_name_is_not_taken_for_one_page(bee, site, second):
    site.serve("/sitemap-1.xml", urlset(site.url, "/a")), site.serve("/a", headers=HIT)
    if second == "forbidden":
        site.serve("/robots.txt", "User-agent: *\nDisallow: /sitemap-2")
    site.serve_with("/sitemap-2.xml", lambda _: second)
    [job] = bee.warm_many([f"{site.url}/sitemap-{n}.xml" for n in (1, 2)], min_warm=1)
    summary = job.wait(60)
    assert (summary.tasks["total"], summary.gate_passed) == (1, False)
    assert "sitemap-2.xml was not read" in summary.notes[0]


@pytest.mark.parametrize("child", ["{other}/more.xml", "example.com/more.xml", ""])
def test_a_sitemap_that_an_index_names_in_vain_misses_the_gate(warm, site, make_site, child):
    entry = f"<sitemap><loc>{child.format(other=make_site().url)}</loc></sitemap></sitemapindex>"
    site.serve("/sitemap.xml", index(site.url, "/one.xml").replace("</sitemapindex>", entry))
    site.serve("/one.xml", urlset(site.url, "/a")), site.serve("/a", headers=HIT)
    summary, _ = warm(site.url, min_warm=1)
    assert (summary.warm_percent, summary.gate_passed) == (100, not child)


def test_an_index_may_name_another_hosts_sitemap_that_robots_txt_names(warm, site, make_site):
    other = make_site()
    other.serve("/more.xml", urlset(site.url, "/a")), site.serve("/a", headers=HIT)
    site.serve("/sitemap.xml", index(other.url, "/more.xml"))
    assert "Name it in robots.txt" in " ".join(warm(site.url)[0].notes)
    site.serve("/robots.txt", f"Sitemap: /sitemap.xml\nSitemap: {other.url}/more.xml")
    summary, _ = warm(site.url, min_warm=100)
    assert (summary.gate_passed, summary.left_out) == (True, {})


def test_a_sitemap_file_that_is_cut_short_misses_the_gate(warm, site, tmp_path):
    site.serve("/a", headers=HIT)
    (file := tmp_path / "pages.xml").write_text(urlset(site.url, "/a", "/b").partition("/b")[0])
    summary, _ = warm(str(file), min_warm=1)
    assert (summary.warm_percent, summary.gate_passed) == (100, False)
