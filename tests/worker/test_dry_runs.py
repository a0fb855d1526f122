"""A dry run lists its pages without sending each through the frontier."""

import pytest

PAGES = 300


@pytest.mark.parametrize("source", ["sitemap", "list"])
def test_a_dry_run_takes_few_claims_and_still_obeys_robots(fleet, bee, site, source):
    urls = [site.url + path for path in site.add_pages(PAGES)]
    site.serve("/robots.txt", "User-agent: *\nDisallow: /p/7$")
    target = {"sitemap": {"target": site.url}, "list": {"page": urls}}[source]
    [(before,)] = fleet.sql("SELECT nextval('claim_tokens')")
    job = bee.warm(**target, dry_run=True, profile=["desktop", "mobile"])
    summaries = [summary for [summary] in bee.watch([job], 30)]

    assert (summaries[-1].status, summaries[-1].tasks["skipped"]) == ("completed", 2 * PAGES)
    assert {summary.seconds_left for summary in summaries} == {None}
    assert sorted((row.url, row.status, row.reason, row.attempts) for row in job.results()) == [
        (url, "skipped", "robots" if url == urls[7] else "dry_run", 0) for url in sorted(2 * urls)
    ]
    assert fleet.sql("SELECT nextval('claim_tokens')")[0][0] - before < PAGES
    assert site.page_requests == []


def test_a_dry_run_holds_each_host_to_its_own_robots(bee, site):
    plain, www = "http://shop.test", "http://www.shop.test"
    urls = [f"{host}/{path}" for host in (plain, www) for path in "ab"]
    site.serve(f"{plain}/robots.txt", f"User-agent: *\nDisallow: /a\nSitemap: {plain}/map.txt")
    site.serve(f"{www}/robots.txt", "User-agent: *\nDisallow: /b")
    site.serve(f"{plain}/map.txt", "\n".join(urls))
    job = bee.warm(plain, proxy=site.url, dry_run=True)
    assert job.wait(30).status == "completed"
    assert [row.reason for row in job.results()] == ["robots", "dry_run", "dry_run", "robots"]
