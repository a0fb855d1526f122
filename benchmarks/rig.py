"""What every benchmark stands on: real servers, real workers, and sites that log requests."""

import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from celery import Celery

from bee.embedded.home import Home
from bee.embedded.processes import Role, recorded
from bee.embedded.state import State
from tests.support.fleet import BEE, Fleet, environment, migrated
from tests.support.servers import Postgres, Redis
from tests.support.site import Reply, Site

CASES = {}


class Figure(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool | None = None
    """None for a figure that is given only for scale."""


def case(function):
    """Register a generator of Figures under its own name."""
    CASES[function.__name__] = function
    return function


def at_least(what, value, target, form="{:.1%}"):
    return Figure(what, form.format(value), f"≥ {form.format(target)}", value >= target)


def at_most(what, value, target, form="{:.2f}"):
    return Figure(what, form.format(value), f"≤ {form.format(target)}", value <= target)


class Rig(ExitStack):
    """A fleet on its own durable PostgreSQL and its own Redis."""

    def __init__(self, workers=1, postgres=None, **settings):
        super().__init__()
        self.postgres = self.enter_context(Postgres(**{"fsync": "on", **(postgres or {})}))
        self.postgres.stop_signal = signal.SIGQUIT  # Data about to be deleted needs no checkpoint.
        self.redis = self.enter_context(Redis())
        url = migrated(self.postgres.create_database())
        self.fleet = self.enter_context(Fleet(url, self.redis.url, **settings))
        for worker in [self.fleet.start_worker(wait=False) for _ in range(workers)]:
            worker.wait_ready()
        self.bee = self.fleet.client()

    def site(self, pages, latency=0.0, robots=""):
        return self.enter_context(listed_site(pages, latency, robots))

    def wait_for_all_jobs(self):
        give_up_at = time.time() + 900
        while self.fleet.sql("SELECT id FROM jobs WHERE ended_at IS NULL LIMIT 1"):
            assert time.time() < give_up_at
            time.sleep(0.5)

    def turns_taken(self):
        """Consumer messages that the live workers have received, by Celery's own count."""
        with Celery(broker=self.redis.url, set_as_current=False) as app:
            app.conf.control_exchange = "bee"
            stats = app.control.inspect(timeout=5, limit=len(self.fleet.workers)).stats()
        return sum(worker["total"].get("bee.turn", 0) for worker in stats.values())


def listed_site(pages, latency=0.0, robots=""):
    """A site with so many pages in a sitemap that robots.txt names."""
    site = Site(latency)
    locations = "".join(f"<url><loc>{site.url}/p/{n}</loc></url>" for n in range(pages))
    site.serve("/sitemap.xml", f"<urlset>{locations}</urlset>".encode())
    site.serve("/robots.txt", f"User-agent: *\n{robots}\nSitemap: {site.url}/sitemap.xml")
    page = Reply(b"<p>page</p>", headers={"X-Cache-Status": "HIT"})  # So it needs no check.
    site.fallback = lambda _: page
    return site


def expiring_site(pages, life):
    """It answers as a cache does whose copies, at first of every age, last so many seconds."""
    site, stored, chance = listed_site(pages), {}, random.Random(pages)

    def page(seen):
        now = time.time()
        age = now - stored.setdefault(seen.path, now - chance.uniform(0, life))
        if is_miss := age >= life:
            stored[seen.path], age = now, 0
        headers = {"Age": str(int(age)), "Cache-Control": f"max-age={life}"}
        return Reply(seen.path, headers=headers | {"CF-Cache-Status": "MISS" if is_miss else "HIT"})

    site.fallback = page
    return site


def started_between(sites, start, end):
    """Probes and samples too, as they take lanes and consumers like any request."""
    requests = (seen for site in sites for seen in site.requests + site.probes)
    return [seen for seen in requests if start <= seen.started < end]


def window(seconds):
    """Sleep through a measuring window, and return its start and end."""
    start = time.time()
    time.sleep(seconds)
    return start, time.time()


@contextmanager
def embedded_stack(**settings):
    """Yields a function that runs `bee` with a home of its own."""
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o755)  # So that even as root, all the data stays in it.
        env = environment(home=home, **settings)

        def bee(*arguments, check=True):
            command = [BEE, *map(os.fspath, arguments)]
            return subprocess.run(
                command, env=env, cwd=home, capture_output=True, text=True, check=check, timeout=900
            )

        bee.home = home
        try:
            yield bee
        finally:
            bee("down")


def settle(bee):
    """Start the embedded stack, and wait until all of it has loaded."""
    bee("doctor", check=False)
    time.sleep(4)


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def cpu_seconds_of_ended_children():
    times = os.times()
    return times.children_user + times.children_system


def cpu_seconds_of_children():
    """Of a rig's servers and workers, and not of its sites, which run in this process."""
    seconds = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def cpu_seconds_of_stack(home):
    """By role. PostgreSQL's includes its backends, ended or not."""
    seconds = Counter()
    for one in recorded(State.read(Home.open(Path(home).resolve()).state_file)):
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(one.pid)
            if one.role == Role.SUPERVISOR:
                seconds[one.role] += sum(process.cpu_times()[:2])
            else:
                family = (process, *process.children(recursive=True))
                seconds[one.role] += sum(sum(member.cpu_times()[:4]) for member in family)
    return seconds
