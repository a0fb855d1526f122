from selectolax.lexbor import LexborHTMLParser

from tests.support.markup import links, moved
from tests.support.site import Reply

SCRIPT = "<script>alert(1)</script>"


def test_the_report_has_its_figures_and_takes_site_text_as_text(fleet, bee, site):
    answers = [
        Reply(headers={"X-Cache": "HIT", "X-Amz-Cf-Pop": SCRIPT}),
        Reply(headers={"X-Cache": "MISS"}, delay=0.3),
    ]
    site.serve(
        "/", links("/slow", "/gone?a='b'", "/old"), headers={"X-Cache": "HIT", "Vary": SCRIPT}
    )
    site.serve_with("/slow", lambda _: answers.pop())
    site.serve("/new", headers={"Cache-Control": "no-store"})
    moved(site, "/old", "/new")
    job = bee.warm(site.url, cooldown=0)
    job.wait(60)

    report = job.report()
    assert (report.hit_percent_before, report.hit_percent_after) == (25, 50)
    assert report.cold_ms["p99"] >= 300
    assert [(row.http_status, row.found_on) for row in report.broken] == [(404, f"{site.url}/")]
    assert [row.redirects for row in report.redirected] == [[f"{site.url}/new"]]
    assert "Hit ratio: 25% before, 50% after." in fleet.run("report", job.id).stdout

    page = LexborHTMLParser(fleet.run("report", job.id, "--format", "html").stdout)
    assert not page.css("script, link, img, iframe")
    assert len(page.css("svg rect")) == 6
    assert SCRIPT.lower() in page.body.text().lower()
    assert len(page.css("section:last-of-type tr")) == 5


def test_a_site_with_no_cache_has_no_hit_ratio(bee, site):
    site.serve("/")
    job = bee.warm(site.url, cooldown=0)
    job.wait(60)
    report = job.report()
    assert (report.hit_percent_after, report.warm_ms, report.seconds_saved) == (None, None, None)
