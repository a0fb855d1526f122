"""What a healthy job loses beside a sick one."""

import time
from contextlib import closing

import psycopg2

from benchmarks.rig import Figure, Rig, at_least, at_most, case, started_between, window
from tests.support.site import Reply
from tests.support.waiting import eventually

LATENCY = 0.02


def dripping(_):
    def drops():
        for _ in range(600):
            time.sleep(0.5)
            yield b" "

    return Reply(drops())


def sick_sites(rig, count):
    """Half of them hang, and half drip."""
    sites = [rig.site(200) for _ in range(count)]
    for number, site in enumerate(sites):
        site.fallback = dripping if number % 2 else lambda _: Reply(delay=300)
    return sites


def rate(site, seconds, wanted=lambda seen: True):
    return sum(map(wanted, started_between([site], *window(seconds)))) / seconds


def healthy_job(rig, **options):
    """A running job's site, and its rate while it is alone."""
    site = rig.site(5000, LATENCY)
    rig.bee.warm(site.url, verify=False, **options)
    eventually(lambda: site.page_requests)
    return site, rate(site, 5)


@case
def beside_hung_sites():
    with Rig() as rig:
        site, alone = healthy_job(rig)
        rig.bee.warm_many([one.url for one in sick_sites(rig, 20)])
        yield at_least("speed in the 10 s after 20 sick sites come", rate(site, 10) / alone, 0.8)
        yield at_least("and in the next 60 s", rate(site, 60) / alone, 0.8)


@case
def ultra_beside_hung_sites():
    with Rig() as rig:
        sick = sick_sites(rig, 60)
        rig.bee.warm_many([one.url for one in sick], tier="low", request_timeout=120)
        eventually(lambda: sum(len(one.page_requests) for one in sick) >= 100, 60)
        time.sleep(5)
        site, submitted = rig.site(20, LATENCY), time.time()
        rig.bee.warm(site.url, tier="ultra").wait(60)
        yield Figure("hung Low requests", str(sum(len(one.page_requests) for one in sick)))
        waited = 1000 * (site.requests[0].started - submitted)
        yield at_most("Ultra's first request", waited, 250, "{:.0f} ms")


@case
def beside_dripping_sitemaps():
    def seconds():
        site, started = rig.site(20, LATENCY), time.time()
        rig.bee.warm(site.url, tier="high", verify=False).wait(300)
        return time.time() - started

    with Rig() as rig:
        alone = min(seconds(), seconds())
        sick = [rig.site(1) for _ in range(10)]
        for site in sick:
            site.serve_with("/sitemap.xml", dripping)
        rig.bee.warm_many([site.url for site in sick], tier="low")
        time.sleep(0.5)
        yield at_most(f"a High job's time, over its {alone:.1f} s alone", seconds() / alone, 2)


@case
def gentle_beside_brisk():
    def is_gentle(seen):
        return seen.headers["user-agent"] == "gentle"

    with Rig() as rig:
        site, alone = healthy_job(rig, tier="low")
        rig.bee.warm(site.url, tier="high", cooldown=0.5, verify=False, user_agent="gentle")
        eventually(lambda: any(map(is_gentle, site.page_requests)))
        requests = started_between([site], *window(30))
        gentle = list(filter(is_gentle, requests))
        own_pace = 3 / (0.5 + LATENCY)
        yield at_least(
            "High with a rest of 0.5 s, of its own pace", len(gentle) / 30 / own_pace, 0.8
        )
        yield at_least("Low, of its speed alone", (len(requests) - len(gentle)) / 30 / alone, 0.1)
        loads = (
            sum(o.started <= seen.started < (o.ended or o.started) + 0.49 for o in requests)
            for seen in gentle
        )
        yield at_most("lanes busy or resting, as High starts on one", max(loads), 3, "{}")


@case
def beside_ultra_with_crawl_delay():
    with Rig() as rig:
        site, alone = healthy_job(rig)
        rig.bee.warm(rig.site(100, LATENCY, "Crawl-delay: 10").url, tier="ultra")
        yield at_least("speed beside Ultra under Crawl-delay: 10", rate(site, 30) / alone, 0.7)


@case
def beside_a_locked_job():
    with Rig() as rig, closing(psycopg2.connect(rig.fleet.database_url)) as session:
        site, alone = healthy_job(rig)
        job = rig.bee.warm((other := rig.site(1000, LATENCY)).url, verify=False)
        eventually(lambda: other.page_requests)
        session.cursor().execute("SELECT FROM bee.jobs WHERE id = %s FOR UPDATE", [job.id])
        yield at_least("speed while another job is locked for 60 s", rate(site, 60) / alone, 0.9)
        asked, released = len(other.requests), time.time()
        session.rollback()
        eventually(lambda: len(other.requests) > asked)
        yield at_most("that job resumes after", time.time() - released, 5, "{:.1f} s")


@case
def a_run_of_broken_pages():
    with Rig() as rig:
        site, started = rig.site(300, LATENCY), time.time()
        for number in range(100, 190):
            site.serve(f"/p/{number}", status=500)
        job = rig.bee.warm(site.url, verify=False)
        eventually(lambda: job.status().tasks["completed"] == 210, 900, 1)
        yield Figure("210 healthy pages are done after", f"{time.time() - started:.0f} s")
        summary = job.wait(1800)
        tasks = summary.tasks
        ending = f"{summary.status}, {tasks['completed']} done, {tasks['failed']} failed"
        yield Figure(
            "the job", ending, "210, 90", (tasks["completed"], tasks["failed"]) == (210, 90)
        )


@case
def pages_that_time_out():
    """The default time-out and back-off, each a tenth as long."""
    with Rig() as rig:
        site = rig.site(300, LATENCY)
        for number in range(300):
            if number % 10 in (2, 5, 8):
                site.serve(f"/p/{number}", delay=300)
        job = rig.bee.warm(site.url, verify=False, request_timeout=3, retry_backoff=3)
        time.sleep(30)
        estimate, started = job.status().seconds_left, time.time()
        job.wait(1800)
        paths = [seen.path for seen in site.page_requests]
        yield at_most("retries before the last untried page", paths.index("/p/299") - 299, 0, "{}")
        left = time.time() - started
        yield Figure("estimate at 30 s; the time that was left", f"{estimate:.0f} s; {left:.0f} s")
