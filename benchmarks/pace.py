"""`--concurrency auto` against gunicorn behind nginx, while visitors use the site."""

import asyncio
import json
import os
import random
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks import peers
from benchmarks.busy_origin import MEAN_SECONDS
from benchmarks.rig import Figure, at_least, at_most, case, embedded_stack, settle
from tests.support.caches import Nginx
from tests.support.waiting import eventually

WORKERS = (4, 8, 32)
PAGES_A_WORKER, FEWEST_PAGES = 250, 1500
USUAL_LOAD, SURGE_LOAD = 0.2, 0.8
SAMPLE_SECONDS = 20
"""A contender with a fixed pace runs this long, and its whole time is worked out from its rate."""
SURGE_AT, SURGE_SECONDS = 25, 15
"""Bee must have reached its pace by then, or it has nothing to give up."""


class BusySite(ExitStack):
    """gunicorn with so many workers, behind nginx."""

    def __init__(self, workers, is_uneven=False):
        super().__init__()
        self.is_uneven = is_uneven
        self.workers, self.pages = workers, max(PAGES_A_WORKER * workers, FEWEST_PAGES)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0), backlog=2048))
        command = [
            *(peers.PROGRAMS / "gunicorn", "--preload", "--log-level", "error"),
            *("-w", str(workers), "-b", f"fd://{listener.fileno()}", "--chdir", peers.HERE),
            "busy_origin:application",
        ]
        env = os.environ | {"ORIGIN_LOG": str(self.folder / "origin.log"), "HOME": str(self.folder)}
        env["ORIGIN_IS_UNEVEN"] = "yes" if is_uneven else ""
        server = subprocess.Popen(command, env=env, pass_fds=[listener.fileno()])
        self.enter_context(server)
        self.callback(server.terminate)
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
        eventually(lambda: len(children.read_text().split()) >= workers)
        self._origin = f"http://127.0.0.1:{listener.getsockname()[1]}"

    @contextmanager
    def cold_cache(self):
        """Yields a file that lists the pages."""
        for name in ("origin.log", "nginx.log"):
            (self.folder / name).write_text("")
        log = {
            "http": "log_format timed '$msec $request_time $request_uri';",
            "server": f"access_log {self.folder}/nginx.log timed;",
        }
        with Nginx(self._origin, **log) as self.cache:
            listed = self.folder / "urls.txt"
            listed.write_text("".join(f"{self.cache.url}/p/{n}\n" for n in range(self.pages)))
            yield listed

    def requests(self, log, prefix):
        """The start and the end of each."""
        rows = (line.split() for line in (self.folder / log).read_text().splitlines())
        return [(float(end) - float(s), float(end)) for end, s, path in rows if prefix in path]

    @contextmanager
    def visitors(self, load_at=lambda _: USUAL_LOAD):
        """Yields each visit's seconds, by its planned time. Every run plans the same visits."""
        waits, stop = {}, threading.Event()

        async def visit(at):
            started = time.monotonic()
            reader, writer = await asyncio.open_connection("127.0.0.1", self.cache.port)
            writer.write(f"GET /visit/{at} HTTP/1.0\r\nHost: site\r\n\r\n".encode())
            assert (await reader.read()).startswith(b"HTTP/1.1 200")
            waits[at] = time.monotonic() - started
            writer.close()

        async def arrive():
            chance, began, at = random.Random(self.workers), time.monotonic(), 0
            async with asyncio.TaskGroup() as visits:
                while not stop.is_set():
                    at += chance.expovariate(load_at(at) * self.workers / MEAN_SECONDS)
                    await asyncio.sleep(began + at - time.monotonic())
                    visits.create_task(visit(at))

        thread = threading.Thread(target=asyncio.run, args=[arrive()])
        thread.start()
        try:
            yield waits
        finally:
            stop.set()
            thread.join()


@contextmanager
def unwarmed_twin(site, *load_at):
    """A second site, which gets the same visits meanwhile and no warming."""
    with (
        BusySite(site.workers, site.is_uneven) as twin,
        twin.cold_cache(),
        twin.visitors(*load_at) as waits,
    ):
        yield waits


def slowdown(waits, unwarmed, since=0):
    """The p95 of the visits, over that of the same visits with no warming."""
    shared = [at for at in waits if at in unwarmed and at >= since]
    with_, without = (
        statistics.quantiles([one[at] for at in shared], n=20)[-1] for one in (waits, unwarmed)
    )
    return with_ / without


def at_once(requests, start, end):
    return sum(max(min(end, b) - max(start, a), 0) for a, b in requests) / (end - start)


def run_for(seconds, *command, **how):
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(command, timeout=seconds, stdout=subprocess.DEVNULL, check=True, **how)


def curl(listed, *options):
    config = peers.curl_config(listed)
    run_for(SAMPLE_SECONDS, *peers.CURL, *options, input=config.encode())


@case
def auto_beside_others():
    for workers in WORKERS:
        with BusySite(workers) as site, embedded_stack(idle_seconds=600) as bee:
            settle(bee)
            unwarmed = yield from _auto(site, bee, least_used=0.7)
            yield from _others(site, bee, unwarmed)


@case
def auto_on_an_uneven_site():
    for workers in WORKERS[:2]:
        with BusySite(workers, is_uneven=True) as site, embedded_stack(idle_seconds=600) as bee:
            settle(bee)
            yield from _auto(site, bee, least_used=0.6)


def _auto(site, bee, least_used):
    name = f"{site.workers} workers"
    with site.cold_cache() as listed, unwarmed_twin(site) as unwarmed, site.visitors() as waits:
        started = time.time()
        run = bee("warm", listed, "--concurrency", "auto", "--min-warm", "100", "--json")
        ended = time.time()
    pages = site.requests("origin.log", "/p/")
    assert len(pages) >= site.pages  # Samples have a few rendered again.
    spare = site.workers - at_once(site.requests("origin.log", "/visit/"), started, ended)
    pace = json.loads(run.stdout)["jobs"][0]["pace"]
    yield Figure(f"{name}, {site.pages:,} pages: auto", f"{ended - started:.0f} s. {pace}")
    used = at_once(pages, started, ended) / spare
    yield at_least(f"{name}: of the spare capacity", used, least_used)
    yield at_most(f"{name}: visitors' p95", slowdown(waits, unwarmed), 1.3, "{:.2f}x")
    return unwarmed


def _others(site, bee, unwarmed):
    name = f"{site.workers} workers"
    known = str(site.workers * 3 // 4)
    others = {
        "the default": lambda listed: bee(
            "warm", listed, "--deadline", str(SAMPLE_SECONDS), check=False
        ),
        "curl --parallel": curl,
        f"curl --parallel-max {known}": lambda listed: curl(listed, "--parallel-max", known),
        "wget": lambda listed: run_for(SAMPLE_SECONDS, "wget", "-q", "-O-", "-i", listed),
    }
    for contender, warm in others.items():
        with site.cold_cache() as listed, site.visitors() as waits:
            warm(listed)
        ends = sorted(end for _, end in site.requests("origin.log", "/p/"))
        seconds = site.pages * (ends[-1] - ends[0]) / (len(ends) - 1)
        yield Figure(f"{name}: {contender}", f"{seconds:,.0f} s, {slowdown(waits, unwarmed):.2f}x")


@case
def auto_in_a_surge():
    def load_at(second):
        return SURGE_LOAD if second >= SURGE_AT else USUAL_LOAD

    for workers in WORKERS:
        with BusySite(workers) as site, embedded_stack(idle_seconds=600) as bee:
            settle(bee)
            length = SURGE_AT + SURGE_SECONDS
            with (
                site.cold_cache() as listed,
                unwarmed_twin(site, load_at) as unwarmed,
                site.visitors(load_at) as waits,
            ):
                surge = time.time() + SURGE_AT
                bee("warm", listed, "--concurrency", "auto", "--deadline", str(length), check=False)
            own = site.requests("nginx.log", "/p/")
        before = at_once(own, surge - 3, surge)
        moments = (tenth / 10 for tenth in range(10 * SURGE_SECONDS))
        halved = (s for s in moments if at_once(own, surge + s, surge + s + 1) <= before / 2)
        after = at_once(own, surge + 5, surge + SURGE_SECONDS)
        name = f"{workers} workers"
        yield at_most(f"{name}: until Bee's load has halved", next(halved, 99), 5, "{:.1f} s")
        yield Figure(
            f"{name}: its requests at once before, and from 5 s on; visitors' p95 then",
            f"{before:.1f}, {after:.1f}; {slowdown(waits, unwarmed, SURGE_AT + 5):.2f}x",
        )
