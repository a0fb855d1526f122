"""Lanes and start-up, as the site sees them."""

import statistics
import time

from benchmarks.rig import (
    Rig,
    at_least,
    at_most,
    case,
    embedded_stack,
    listed_site,
    started_between,
    window,
)
from tests.support.waiting import eventually


@case
def two_jobs_one_site():
    with Rig(workers=2) as rig:
        site = rig.site(20_000, latency=0.05)
        jobs = [rig.bee.warm(site.url, tier=tier) for tier in ("high", "medium")]
        eventually(lambda: all(job.status().tasks["total"] == 20_000 for job in jobs))
        start, redis, messages = time.time(), rig.fleet.redis, 0
        while time.time() < start + 15:
            queued = sum(redis.llen(queue) for queue in ("http.high", "http.medium", "discovery"))
            booked = sum(redis.zcard(f"bee:booked:http.{tier}") for tier in ("high", "medium"))
            messages = max(messages, queued + booked)
            time.sleep(0.05)
        rate = len(started_between([site], start, start + 15)) / 15
        high, medium = (job.status().tasks["completed"] for job in jobs)
        yield at_most("most requests at once", site.peak_concurrency(), 3, "{}")
        yield at_least("use of what the lanes allow", rate / (3 / 0.25), 0.9)
        yield at_most(
            "High's part of the lanes, off 70:20",
            abs(high / (high + medium) - 7 / 9),
            0.05,
            "{:.1%}",
        )
        yield at_most("broker messages with 40,000 tasks queued", messages, 99, "{}")


@case
def crawl_delay():
    with Rig(workers=2) as rig:
        site = rig.site(100, latency=0.02, robots="Crawl-delay: 1")
        for tier in ("high", "low"):
            rig.bee.warm(site.url, tier=tier, cooldown=0)
        window(12)
        yield at_least("shortest gap under `Crawl-delay: 1`", min(site.gaps()), 1, "{:.3f} s")


@case
def first_request():
    def seconds_to_first_request(bee):
        with listed_site(1) as site:
            started = time.time()
            bee("warm", site.url)
            return site.requests[0].started - started

    with embedded_stack() as bee:
        yield at_most("cold `bee warm`, new home", seconds_to_first_request(bee), 5, "{:.2f} s")
        time.sleep(6)
        warm = statistics.median(seconds_to_first_request(bee) for _ in range(5))
        yield at_most("with the stack up (median of 5)", warm, 0.5, "{:.2f} s")
