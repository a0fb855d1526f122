"""Staying flat as jobs and domains grow."""

import math
import tempfile
import time
from itertools import chain

from bee.jobs import job_views, transitions
from bee.jobs.grants import Completion
from bee.jobs.job_views import QueuedJob
from bee.leader.feeder import feed
from bee.scheduler.client import Intent
from benchmarks.rig import Figure, Rig, at_least, at_most, case, peak_megabytes
from benchmarks.static import StaticSite
from tests.support.frontier import OK, ManualConsumers
from tests.support.records import Records


def run_whole_job(pages):
    """Pages a second from submission to the end, and the larger worker's peak memory."""
    with Rig(workers=2) as rig, tempfile.TemporaryDirectory() as folder, StaticSite(folder) as site:
        site.write_pages(pages)
        rig.fleet.start_beat()
        started = time.time()
        job = rig.bee.warm(site.url, concurrency=25, cooldown=0, verify=False)
        assert job.wait(3600).tasks["completed"] == pages
        return pages / (time.time() - started), max(map(peak_megabytes, rig.fleet.workers))


@case
def large_jobs():
    (small, small_peak), (large, large_peak) = run_whole_job(100_000), run_whole_job(1_000_000)
    yield Figure("100,000 tasks, then 1,000,000", f"{small:,.0f}, {large:,.0f} pages/s")
    yield at_least("the second over the first", large / small, 0.9)
    yield at_most("worker's peak memory, 100,000", small_peak, 200, "{:.0f} MB")
    yield at_most("worker's peak memory, 1,000,000", large_peak, 200, "{:.0f} MB")


def open_jobs(rig, records, hosts):
    """As `ManualConsumers.open` does for one, which would take minutes for thousands."""
    urls = [f"https://{host}/{number}" for host in hosts for number in range(2)]
    ids = [job.id for job in rig.bee.warm_many([], page=urls, cooldown=0)]
    records.database.run(transitions.start, ids)
    records.sql("UPDATE sources SET status = 'completed'")
    records.sql("UPDATE jobs SET robots = '', open_sources = 0")
    records.sql("UPDATE domains SET crawl_delay = 0")
    records.frontier.sync(records.database.run(job_views.by_ids, QueuedJob, ids))
    while records.store.redis.exists("bee:running_low"):
        feed(records.frontier, records.database, "epoch", {}, 30)


@case
def many_domains():
    """Redis's own time in the script that frees a lane and picks the next page."""
    costs, steps = {}, 5000
    with Rig(workers=0) as rig:
        hand, opened = ManualConsumers(Records(rig.fleet.database, rig.redis.url)), 0
        for domains in (50, 500, 5000):
            open_jobs(rig, hand.records, [f"site{n}.test" for n in range(opened, domains)])
            opened = domains
            hand.redis.zadd("bee:booked:http.medium", {"measured": 0})
            grant = hand.frontier.step("http.medium", "measured", Intent.ARRIVE).grant
            hand.redis.config_resetstat()
            served = set()
            for _ in range(steps):
                # Each page goes back in its queue, so that every domain stays active.
                last = grant.lease, Completion(OK, again=grant.work)
                grant = hand.frontier.step("http.medium", "measured", Intent.CONTINUE, last).grant
                served.add(grant.lease.domain)
            assert len(served) > 0.9 * domains, len(served)
            costs[domains] = hand.redis.info("commandstats")["cmdstat_evalsha"]["usec"] / steps
            hand.finish(grant)
    yield Figure("50, 500 and 5,000 domains", ", ".join(f"{c:.0f}" for c in costs.values()) + " µs")
    for domains in (500, 5000):
        bound = math.log(domains) / math.log(50)
        yield at_most(f"cost at {domains:,} over cost at 50", costs[domains] / costs[50], bound)


@case
def five_thousand_jobs():
    """Each has a domain of its own and 4 pages. nginx answers for every name, as their proxy."""
    jobs = [[f"http://site{domain}.test/p/{n}" for n in range(4)] for domain in range(5000)]
    pages = sum(map(len, jobs))
    for how, calls in {"one call": [[*chain(*jobs)]], "a call each": jobs}.items():
        with (
            Rig(workers=2) as rig,
            tempfile.TemporaryDirectory() as folder,
            StaticSite(folder) as site,
        ):
            site.write_pages(0)
            started = time.time()
            for urls in calls:
                rig.bee.warm_many([], page=urls, proxy=site.url)
            submitted = time.time()
            rig.wait_for_all_jobs()
            ended = time.time()
            assert rig.fleet.sql("SELECT sum(completed) FROM jobs") == [(pages,)]
        yield Figure(f"submitting 5,000 jobs by {how}", f"{submitted - started:.1f} s")
        yield at_least("pages a second, from its start", pages / (ended - started), 400, "{:,.0f}")
        if len(calls) == 1:  # No job can start before that call returns.
            yield Figure("pages a second, from its end", f"{pages / (ended - submitted):,.0f}")
