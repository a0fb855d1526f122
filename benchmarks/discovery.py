"""Finding pages: by links beside wget, from a very large sitemap, and under huge rules."""

import random
import statistics
import string
import subprocess
import tempfile
import time
import timeit

from bee.discovery.robots import Robots
from benchmarks.rig import (
    Figure,
    Rig,
    at_least,
    at_most,
    case,
    peak_megabytes,
    started_between,
    window,
)
from benchmarks.static import StaticSite
from tests.support.waiting import eventually

PYTHON_DOCS = "/usr/share/doc/python3/html"


@case
def links_beside_wget():
    def paths_served(crawl):
        with StaticSite(PYTHON_DOCS) as site:
            crawl(f"{site.url}/")
            time.sleep(0.3)
            return {path for _, status, path in site.answered() if status == 200}

    with Rig() as rig, tempfile.TemporaryDirectory() as folder:
        wget = ["wget", "--recursive", "--level=inf", "--quiet", "--no-proxy"]
        by_wget = paths_served(lambda url: subprocess.run([*wget, url], cwd=folder, timeout=300))
        by_bee = paths_served(lambda url: rig.bee.warm(url, assets=True, cooldown=0).wait(300))
    yield Figure(
        "files of Python's manual that wget finds", f"{len(by_wget)}", "> 0", bool(by_wget)
    )
    yield at_most("of those, missed by Bee", len(by_wget - by_bee), 0, "{}")


@case
def million_urls():
    with Rig() as rig, tempfile.TemporaryDirectory() as folder, StaticSite(folder) as site:
        site.write_pages(1_000_000)
        started = time.time()
        job = rig.bee.warm(site.url)
        while job.status().discovering:
            time.sleep(0.5)
        seconds = time.time() - started
        assert job.status().tasks["total"] == 1_000_000
        first = eventually(site.page_times)[0] - started
        yield at_most("first page after submission", first, 3, "{:.2f} s")
        yield at_most(
            "worker's peak memory", peak_megabytes(rig.fleet.workers[0]), 200, "{:.0f} MB"
        )
        yield at_least("URLs loaded a second", 1_000_000 / seconds, 30_000, "{:,.0f}")


@case
def dry_run():
    """Jobs are timed from submission to their last URL, and the command as a whole."""
    count = 60_000
    with Rig() as rig, tempfile.TemporaryDirectory() as folder, StaticSite(folder) as site:
        site.write_pages(count)
        with (site.root / "robots.txt").open("a") as robots:
            robots.write("User-agent: *\nDisallow: /p/*00$\n")

        def seconds_to_load(**options):
            started, job = time.time(), rig.bee.warm(site.url, **options)
            eventually(lambda: not job.status().discovering, 300, interval=0.05)
            seconds = time.time() - started
            assert job.status().tasks["total"] == count
            if options:
                assert job.status().status == "completed"
            else:
                job.cancel()
            return seconds

        runs = [(seconds_to_load(), seconds_to_load(dry_run=True)) for _ in range(3)]
        loading, dry = map(statistics.median, zip(*runs, strict=True))
        yield Figure("loading 60,000 URLs, then a dry run", f"{loading:.1f} s, {dry:.1f} s")
        yield at_most("the second over the first", dry / loading, 1)
        started = time.time()
        listed = rig.fleet.run("warm", site.url, "--dry-run").stdout.splitlines()
        assert len(listed) == count - 599
        yield Figure("the whole command, which prints them", f"{time.time() - started:.1f} s")


@case
def large_robots():
    """Each file is 1 MiB of wildcards, all different."""

    def wildcards(seed):
        letters = "".join(random.Random(seed).choices(string.ascii_lowercase, k=8 * 43_500))
        words = (letters[n : n + 8] for n in range(0, len(letters), 8))
        return "\n".join(f"Disallow: /*{word[:3]}*{word[3:6]}*{word[6:]}$" for word in words)

    def pages_a_second(site):
        return len(started_between([site], *window(10))) / 10

    for count in (8, 64):
        with Rig(max_consumers=50, min_consumers=50) as rig:
            healthy = rig.site(30_000, latency=0.02)
            rig.bee.warm(healthy.url, concurrency=5, cooldown=0, verify=False)
            eventually(lambda site=healthy: len(site.requests) > 500)
            alone = pages_a_second(healthy)
            sites = [rig.site(1000, robots=wildcards(seed)) for seed in range(count)]
            rig.bee.warm_many([site.url for site in sites], verify=False)
            eventually(lambda sites=sites: all(site.page_requests for site in sites), 300)
            beside, peak = pages_a_second(healthy), peak_megabytes(rig.fleet.workers[0])
            yield at_most(f"worker's peak memory with {count} such jobs", peak, 200, "{:.0f} MB")
            yield at_least("a healthy job's speed beside them", beside / alone, 0.8)
            their = len(started_between(sites, time.time() - 10, time.time())) / 10
            yield Figure("their own pages a second, together", f"{their:.0f}")

    text = f"User-agent: *\n{wildcards(0)}"
    stored = Robots(text).text
    for what, step in {
        "parsing one, once": lambda: Robots(text),
        "opening its stored form": lambda: Robots(stored),
        "matching a URL": lambda: Robots(stored).allows("http://a.test/blog/how-to-warm-a-cache"),
    }.items():
        yield Figure(what, f"{1000 * min(timeit.repeat(step, number=1, repeat=5)):.2f} ms")
