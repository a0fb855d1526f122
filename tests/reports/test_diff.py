"""`bee diff`, and regions."""

import json
import random

import pytest

from bee import InvalidInput, NotFound
from bee.reports import comparison
from bee.reports.changes import Seen, Spread, compare
from tests.support.caches import Nginx
from tests.support.markup import urlset
from tests.support.proxies import ForwardSquid
from tests.support.site import Reply
from tests.support.waiting import eventually

HIT = {"X-Cache-Status": "HIT"}


def test_two_runs_differ_by_what_the_site_changed(agency, bee, site):
    def run(*names, **options):
        job = bee.warm(page=[f"{site.url}/{name}" for name in names], cooldown=0, **options)
        job.wait(60)
        return job

    shared = ("same", "broken", "cold", "slower", "better")
    for name in (*shared[:4], "added", "removed"):
        site.serve(f"/{name}", name, headers=HIT)
    old = run("removed", *shared, profile=["mobile", "desktop"])
    with pytest.raises(NotFound, match="no completed job before"):
        old.diff()
    site.serve("/broken", status=404)
    site.serve("/cold", "c", headers={"Cache-Control": "no-store", "X-Cache-Status": "MISS"})
    site.serve("/slower", "s", headers=HIT, delay=3)
    site.serve("/better", "b", headers=HIT)
    run("same", dry_run=True)
    new = run(*reversed(shared), "added")

    with pytest.raises(NotFound, match="same target and profiles"):
        new.diff()
    status, output, _ = agency.run("diff", old.id, new.id, "--json")
    found = json.loads(output)
    assert (status, found["old"]["id"], found["counts"]["removed"]) == (1, old.id, 7)
    kinds = {
        c["url"].rpartition("/")[2]: c["kind"]
        for c in found["changes"]
        if c["profile"] == "desktop"
    }
    kinds.pop("same", None)  # A busy machine may have slowed it.
    assert kinds == {name: name for name in (*shared[1:], "added", "removed")}
    assert (
        f"broken   {site.url}/broken  (desktop; HTTP 404" in agency.run("diff", old.id, new.id)[1]
    )
    assert agency.run("diff", new.id, new.id)[0] == 0
    with pytest.raises(InvalidInput, match="share no page"):
        new.diff(bee.warm("http://127.0.0.1:9/", at="2100-01-01T00:00"))


def test_a_run_is_compared_with_the_last_of_its_target_and_profiles(agency, bee, site):
    site.add_pages(3)
    first = bee.warm(site.url, cooldown=0).wait(60)
    bee.warm(page=f"{site.url}/p/0").wait(60), bee.warm(site.url, profile="mobile").wait(60)
    site.serve("/p/1", status=404)
    status, output, _ = agency.run("diff", bee.warm(site.url, cooldown=0).wait(60).id, "--json")
    found = json.loads(output)
    assert (status, found["old"]["id"], found["counts"]["broken"]) == (1, first.id, 1)


@pytest.mark.parametrize(
    "ending", [pytest.param("robots.txt", marks=pytest.mark.long), "deadline", "cancel", "limit"]
)
def test_a_run_that_was_cut_short_says_how_many_pages_were_not_compared(agency, bee, site, ending):
    site.fallback = lambda seen: Reply(status=404 if "." in seen.path else 200, headers=HIT)
    site.serve("/sitemap.xml", urlset(site.url, *(f"/{n}" for n in range(30))))
    bee.warm(site.url, cooldown=0).wait(60)
    if ending == "robots.txt":
        site.serve("/robots.txt", status=500)
    slowly = {
        "cooldown": 0.5,
        "concurrency": 1,
        "deadline": 60 if ending in ("cancel", "limit") else 6,
    }
    job = bee.warm(site.url, max_pages=2 if ending == "limit" else None, **slowly)
    if ending == "cancel":
        eventually(lambda: job.status().tasks["completed"] > 1), job.cancel()
    done = job.wait(60).tasks["completed"]
    status, output, _ = agency.run("diff", job.id)
    assert (status, f"was cut short, so {30 - done} pages were not compared" in output) == (1, True)
    assert not {one.kind for one in job.diff()} & {"cold", "removed"}
    report = job.report()
    assert (report.requested, report.hit_percent_after) == (done, 100 if done else None)


def test_noise_is_not_slower_but_a_page_that_stands_out_is(records):
    chance, jobs = random.Random(1), [records.add_job(500), records.add_job(500)]
    for job in jobs:
        times = [chance.uniform(50, 900) for _ in range(499)] + [500 if job == jobs[0] else 5000]
        records.sql(
            """UPDATE tasks SET status = 'completed', cache = 'warmed', attempts = 1,
               cold_ms = (CAST(:times AS real[]))[number - 1] WHERE job_id = :job""",
            times=times,
            job=job,
        )
    spread = records.database.run(comparison.spread, jobs[1], jobs[0])
    pairs = records.database.run(comparison.pairs_after, *jobs[::-1], comparison.Position(), 1000)
    changed = {
        pair.url: found[0] for pair in pairs if (found := compare(pair.twin, pair.task, spread))
    }
    assert changed == {"https://example.test/499": "slower"}


WARMED = ("completed", "warmed", 1, None, 90, 2)
BROKEN = ("failed", None, 1, "HTTP 404", None, None)
UNREACHED = ("failed", None, 0, None, None, None)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (("completed", "already_warm", 1, None, None, 5), WARMED, None),
        (WARMED, ("completed", "warmed", 1, None, 200, 9), None),
        (WARMED, ("completed", "unverified", 1, None, 90, None), None),
        (WARMED, ("skipped", None, 0, None, None, None), None),
        (WARMED, UNREACHED, "cold"),
        (BROKEN, UNREACHED, None),
        (BROKEN, BROKEN, None),
    ],
)
def test_only_what_both_runs_judged_is_compared(old, new, kind):
    assert (compare(Seen(*old), Seen(*new), Spread()) or [None])[0] == kind


def test_each_region_is_warmed_and_reported_through_its_own_proxy(agency, site, running):
    paths = site.add_pages(3)
    edges = {
        name: running(Nginx(site.url, location=f"add_header CF-Ray 1-{code};"))
        for name, code in (("eu", "FRA"), ("us", "IAD"))
    }
    proxies = [
        f"--proxy={name}={running(ForwardSquid(edge.url)).url}" for name, edge in edges.items()
    ]
    status, output, _ = agency.run("warm", site.url, "--cooldown", 0, "--min-warm", 100, *proxies)
    assert status == 0
    assert (
        "Through eu: 3 of 3 proven warm, at FRA.\nThrough us: 3 of 3 proven warm, at IAD." in output
    )
    assert sorted(seen.path for seen in site.page_requests) == sorted(paths * 2)
    for edge in edges.values():
        assert {one.path for one in edge.log() if one.hit} >= set(paths)
