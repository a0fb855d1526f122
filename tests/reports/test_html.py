from selectolax.lexbor import LexborHTMLParser

from bee.reports.html import html_report
from bee.reports.snapshot import read_snapshot
from tests.support.markup import links, moved
from tests.support.site import Reply

SCRIPT = "<script>alert(1)</script>"


def rows_by_group(page):
    return {
        section.id: [
            [cell.text().strip() for cell in row.css("td")] for row in section.css("tr")[1:]
        ]
        for section in page.css("section.listing")
    }


def test_the_report_has_its_figures_and_takes_site_text_as_text(fleet, bee, site):
    answers = [
        Reply(headers={"X-Cache": "HIT", "X-Amz-Cf-Pop": SCRIPT}),
        Reply(headers={"X-Cache": "MISS"}, delay=0.3),
    ]
    site.serve(
        "/", links("/slow", "/gone?a='b'", "/old"), headers={"X-Cache": "HIT", "Vary": SCRIPT}
    )
    site.serve_with("/slow", lambda _: answers.pop() if answers[1:] else answers[0])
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
    assert rows_by_group(page).keys() == {"broken", "not_warm", "warm"}
    assert sum(map(len, rows_by_group(page).values())) == 4
    assert "--format csv" not in page.body.text()


def test_a_large_report_leads_with_each_cause_and_counts_what_it_leaves_out(records):
    job_id = records.add_job(3000)
    records.sql("""
        UPDATE tasks SET status = 'completed', cache = 'warmed', attempts = 1, cold_ms = 5;
        UPDATE tasks SET cache = 'uncacheable', reason = 'Set-Cookie' WHERE number <= 1001;
        UPDATE tasks SET priority = 9 WHERE number = 999;
        UPDATE tasks SET reason = 'no-store' WHERE number = 1001;
        UPDATE tasks SET cold_ms = number WHERE number BETWEEN 2001 AND 2600;
        UPDATE tasks SET status = 'failed', cache = NULL, reason = '404' WHERE number = 2998;
        UPDATE tasks SET status = 'skipped', cache = NULL, reason = 'robots' WHERE number = 2999
    """)
    [summary] = read_snapshot(records.frontier, [records.job(job_id)]).summaries

    page = LexborHTMLParser(records.database.run(html_report, summary))
    rows = rows_by_group(page)
    assert [(group, len(listed)) for group, listed in rows.items()] == [
        *(("broken", 1), ("not_warm", 500), ("slow", 500), ("skipped", 1), ("warm", 500))
    ]
    assert [row[-1] for row in rows["not_warm"]].count("no-store") == 1
    assert rows["not_warm"][0][0] == "https://example.test/997"
    assert (rows["slow"][0][5], rows["slow"][-1][5]) == ("2,600.0", "2,101.0")
    assert f"1,502 of 3,000 rows.\n  For every row, run bee report {job_id} --format csv" in (
        page.body.text()
    )
    cut = page.css_first("#not_warm p").text()
    assert "from its 2 causes" in cut
    assert f"The other 500 are in bee report {job_id} --not-warm --format csv" in cut

    narrowed = LexborHTMLParser(records.database.run(html_report, summary, "not_warm"))
    assert [len(listed) for listed in rows_by_group(narrowed).values()] == [1, 1000]


def test_a_site_with_no_cache_has_no_hit_ratio(bee, site):
    site.serve("/")
    job = bee.warm(site.url, cooldown=0)
    job.wait(60)
    report = job.report()
    assert (report.hit_percent_after, report.warm_ms, report.seconds_saved) == (None, None, None)
