"""Shares, preemption and scaling, from the sites' own request logs."""

import itertools
import time
from collections import Counter

from bee.scheduler.allocations import recent_decisions
from bee.scheduler.store import RedisStore
from benchmarks.rig import Figure, Rig, at_least, at_most, case, started_between, window
from tests.support.site import Reply
from tests.support.waiting import eventually

LATENCY = 0.4
JOBS = 12
CONSUMERS = 25


def on_one_and_two_workers(measure):
    def both():
        for workers in (1, 2):
            with Rig(workers) as rig:
                for figure in measure(rig, workers):
                    yield figure._replace(
                        what=f"{figure.what} ({workers} worker{'s' * (workers - 1)})"
                    )

    both.__name__, both.__module__ = measure.__name__, measure.__module__
    return case(both)


def load(rig, jobs_by_tier, **options):
    sites = {tier: [rig.site(2000, LATENCY) for _ in range(n)] for tier, n in jobs_by_tier.items()}
    for tier, group in sites.items():
        rig.bee.warm_many([site.url for site in group], tier=tier, **options)
    eventually(lambda: all(site.page_requests for group in sites.values() for site in group), 60)
    time.sleep(1)
    return sites


def shares(sites, span, targets):
    counts = {tier: len(started_between(sites[tier], *span)) for tier in targets}
    parts = {tier: 100 * count / sum(counts.values()) for tier, count in counts.items()}
    return Figure(
        "/".join(targets),
        " / ".join(f"{part:.1f}" for part in parts.values()),
        " / ".join(f"{target:.1f}" for target in targets.values()) + " ± 2",
        all(abs(parts[tier] - target) <= 2 for tier, target in targets.items()),
    )


def busy(sites, span, workers):
    requests = started_between(itertools.chain(*sites.values()), *span)
    seconds = sum((seen.ended or seen.started + LATENCY) - seen.started for seen in requests)
    return at_least("consumers busy", seconds / (span[1] - span[0]) / (CONSUMERS * workers), 0.9)


@on_one_and_two_workers
def three_tiers(rig, workers):
    sites = load(rig, dict.fromkeys(("high", "medium", "low"), JOBS * workers))
    span = window(20)
    yield shares(sites, span, {"high": 70, "medium": 20, "low": 10})
    yield busy(sites, span, workers)


@on_one_and_two_workers
def no_high(rig, workers):
    sites = load(rig, dict.fromkeys(("medium", "low"), JOBS * workers))
    span = window(20)
    yield shares(sites, span, {"medium": 200 / 3, "low": 100 / 3})
    yield busy(sites, span, workers)


@on_one_and_two_workers
def small_high(rig, workers):
    sites = load(rig, {"high": 1, "medium": JOBS * workers, "low": JOBS * workers})
    span = window(20)
    yield shares(sites, span, {"medium": 200 / 3, "low": 100 / 3})
    yield busy(sites, span, workers)


@on_one_and_two_workers
def ultra(rig, workers):
    sites = load(rig, dict.fromkeys(("high", "medium", "low"), JOBS * workers))
    others, site = list(itertools.chain(*sites.values())), rig.site(20, LATENCY)
    submitted = time.time()
    rig.bee.warm(site.url, tier="ultra").wait(60)
    time.sleep(2)
    ended = max(seen.ended for seen in site.requests + site.probes)
    first = site.requests[0].started - submitted
    resumed = min(seen.started for seen in started_between(others, ended, time.time())) - ended
    yield at_most("first request after submission", first * 1000, 250, "{:.0f} ms")
    intruders = len(started_between(others, submitted + 0.1, ended))
    yield at_most("other tiers' requests from 100 ms on", intruders, 0, "{}")
    yield at_most("they resume after", resumed, 1, "{:.2f} s")


@case
def high_among_low():
    def seconds(workers, tier, **settings):
        with Rig(workers, **settings) as rig:
            load(rig, {"low": 20})
            site = rig.site(12, LATENCY)
            started = time.time()
            rig.bee.warm(site.url, tier=tier).wait(120)
            return max(seen.ended for seen in site.requests) - started

    # Five consumers and one tier: the 21 jobs take equal turns.
    fixed = seconds(1, "low", max_consumers=5)
    for workers in (1, 2):
        what = f"speed-up over 5 shared equally ({workers} worker{'s' * (workers - 1)})"
        yield at_least(what, fixed / seconds(workers, "high"), 2, "{:.1f}x")


@on_one_and_two_workers
def delayed_backlog(rig, workers):
    sites = [rig.site(400, 0.02, "Crawl-delay: 10") for _ in range(45)]
    jobs = rig.bee.warm_many([site.url for site in sites])
    eventually(lambda: all(site.page_requests for site in sites), 60)
    time.sleep(5)
    turns, start, waits = rig.turns_taken(), time.time(), Counter()
    while time.time() < start + 30:
        for summary in rig.bee.statuses(jobs):
            waits.update(summary.waiting)
        time.sleep(0.5)
    pages, turns = len(started_between(sites, start, time.time())), rig.turns_taken() - turns
    assert turns > 0, "Celery counted no turn, so the figure would prove nothing."
    counts = [
        d.consumers for d in reversed(recent_decisions(RedisStore(rig.redis.url))) if d.at > start
    ]
    yield at_least("waits that are `domain_delay`", waits["domain_delay"] / waits.total(), 0.8)
    yield at_most("consumer messages a page", turns / pages, 1.2)
    rises = sum(later > earlier for earlier, later in itertools.pairwise(counts))
    yield at_most("times the count rose again", rises, 0, "{}")
    fresh = rig.site(1000, 0.05)
    rig.bee.warm(fresh.url)
    eventually(lambda: fresh.page_requests)
    yield at_least("speed of a fresh job", len(started_between([fresh], *window(10))) / 120, 0.9)


@on_one_and_two_workers
def retry_after(rig, workers):
    site, other = rig.site(5000, 0.05), rig.site(5000, 0.05)
    refusals = [Reply("", 429, {"Retry-After": "5"})]
    site.serve_with("/p/40", lambda _: refusals.pop() if refusals else site.fallback(_))
    rig.bee.warm_many([site.url, other.url])
    refused = eventually(lambda: next((r.ended for r in site.requests if r.status == 429), None))
    time.sleep(13)
    # A request that left as the refusal was on its way back is not a new one.
    yield at_most(
        "requests in those 5 s", len(started_between([site], refused + 0.02, refused + 5)), 0, "{}"
    )
    yield at_least(
        "other site's speed", len(started_between([other], refused, refused + 5)) / 60, 0.9
    )
    yield at_least(
        "own speed 7 to 12 s later",
        len(started_between([site], refused + 7, refused + 12)) / 60,
        0.9,
    )
