"""Finding pages: by links beside wget, and from a very large sitemap."""

import subprocess
import tempfile
import time

from benchmarks.rig import Figure, Rig, at_least, at_most, case, peak_megabytes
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
        yield at_least("URLs loaded a second", 1_000_000 / seconds, 20_000, "{:,.0f}")
