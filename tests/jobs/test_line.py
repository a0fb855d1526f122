"""A burst of small jobs on one domain."""

from tests.support.releases import REFRESH, Origin, refreshed_nginx


def test_they_start_in_order_share_what_is_known_and_say_why_they_wait(own_fleet, site, running):
    fleet, origin = own_fleet(), Origin(site, pages=80)
    bee, cache = fleet.client(), running(refreshed_nginx(site.url))
    jobs = [bee.warm(page=cache.url + path, cooldown=0) for path in origin.paths]
    fleet.start_worker()
    last = jobs[-1].status()
    assert last.status != "pending" or ("Jobs before it" in last.why and last.seconds_left is None)
    summaries = [job.wait(120) for job in jobs]
    assert {summary.warm_percent for summary in summaries} == {100}
    starts = [summary.started_at for summary in summaries]
    assert starts == sorted(starts)
    asked = [one.path for one in cache.log()]
    assert asked.count("/robots.txt") == 1
    assert summaries[-1].visitors["iphone"] == "shared"
    assert len(asked) < 3 * 80


def test_jobs_that_overlap_take_each_others_copies_for_new(bee, site, running):
    origin = Origin(site, pages=2, delay=0.02)
    cache = running(refreshed_nginx(site.url))
    pages = [cache.url + path for path in origin.paths]
    jobs = [bee.warm(page=pages, refresh_header=REFRESH, cooldown=0.02) for _ in range(12)]
    assert [job.wait(120).replaced for job in jobs] == [2] * 12
