"""The browser engines beside HTTP, and over many pages."""

import statistics
import time
from contextlib import suppress

import psutil

from benchmarks.rig import Figure, Rig, at_least, at_most, case, started_between, window
from tests.support.site import Reply
from tests.support.waiting import eventually


def scripted_site(rig, pages, delay):
    site = rig.site(pages)
    page = Reply("<body><script>fetch('/data' + location.pathname)</script>")
    site.fallback = lambda seen: Reply("{}", delay=delay) if "data" in seen.path else page
    return site


@case
def http_beside_browsers():
    with Rig() as rig:
        for engine, jobs in (("browser", 5), ("stealth", 3)):
            rig.bee.warm_many([scripted_site(rig, 300, 3).url for _ in range(jobs)], engine=engine)
        eventually(lambda: rig.fleet.redis.zcard("bee:busy") == 15, 60)
        site = rig.site(5000, 0.05)
        rig.bee.warm(site.url)
        eventually(lambda: site.page_requests)
        speed = len(started_between([site], *window(20))) / 20 / 12
        yield at_least("polite speed, with 10 + 5 slow pages open", speed, 0.9)


@case
def browser_memory():
    def megabytes():
        worker, total = psutil.Process(rig.fleet.workers[0].pid), 0
        for process in (worker, *worker.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 2**20

    with Rig() as rig:
        site, samples = scripted_site(rig, 500, 0), []
        rig.bee.warm(site.url, engine="browser", cooldown=0, concurrency=4)
        give_up_at = time.time() + 900
        while (pages := len(site.page_requests) // 2) < 495 and time.time() < give_up_at:
            samples.append((pages, megabytes()))
            time.sleep(1)
        early, late = (
            statistics.median(mb for page, mb in samples if start <= page < start + 100)
            for start in (100, 400)
        )
        yield Figure(
            "worker and Chromium, pages 100-200 and 400-500", f"{early:.0f}, {late:.0f} MB"
        )
        yield at_most("growth", late / early - 1, 0.1, "{:.1%}")
