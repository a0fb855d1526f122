"""CPU a request, speed beside peers, use of lanes and consumers, idling, and start-up."""

import json
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks import peers
from benchmarks.rig import (
    Figure,
    Rig,
    at_least,
    at_most,
    case,
    cpu_seconds_of_ended_children,
    cpu_seconds_of_stack,
    embedded_stack,
    settle,
    started_between,
    window,
)
from benchmarks.static import StaticSite
from tests.support.waiting import eventually

PAGES = 10_000
AT_ONCE = 25
FLAT_OUT = ("--concurrency", str(AT_ONCE), "--cooldown", "0", "--no-verify")


def milliseconds_a_request(bee, jobs, pages, *options):
    """The stack's CPU by role, while that many jobs are at work on a site each."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        sites = []
        for number in range(jobs):
            (root := Path(folder, str(number))).mkdir()
            sites.append(running.enter_context(StaticSite(root)))
            sites[-1].write_pages(pages)
        started = bee("warm", *(site.url for site in sites), *options, "--detach", "--json")
        eventually(lambda: all(site.page_times() for site in sites), 120)
        time.sleep(5)  # The sitemaps are still being loaded.
        before = cpu_seconds_of_stack(bee.home)
        start, end = window(15)
        used = cpu_seconds_of_stack(bee.home) - before
        for job in json.loads(started.stdout)["jobs"]:
            bee("cancel", job["id"])
        requests = sum(start <= at < end for site in sites for at in site.page_times())
    return Counter({role: 1000 * seconds / requests for role, seconds in used.items()})


@case
def cost_of_a_request():
    with embedded_stack(idle_seconds=600) as bee:
        settle(bee)
        costs = {
            "flat out": milliseconds_a_request(bee, 1, 150_000, *FLAT_OUT),
            "20 default jobs": milliseconds_a_request(bee, 20, 1000),
            "one default job": milliseconds_a_request(bee, 1, 1000),
        }
    for name, cost in costs.items():
        parts = ", ".join(f"{role} {ms:.2f}" for role, ms in cost.most_common(4))
        yield Figure(f"{name}: CPU a request", f"{cost.total():.2f} ms: {parts}")
    for name, target in (("20 default jobs", 2.2), ("one default job", 6)):
        times = costs[name].total() / costs["flat out"].total()
        yield at_most(f"{name}, over flat out", times, target, "{:.1f}x")


@case
def beside_peers():
    def warm(listed, _):
        [job] = json.loads(bee("warm", listed, *FLAT_OUT, "--json").stdout)["jobs"]
        return job["tasks"]["completed"]

    def cpu():
        return cpu_seconds_of_stack(bee.home) + Counter(command=cpu_seconds_of_ended_children())

    def measure(contender):
        before, started = cpu(), time.time()
        assert contender(listed, AT_ONCE) == PAGES
        seconds, used = time.time() - started, cpu() - before
        if contender is warm:
            parts.update(used)
        own = used.total() if contender is warm else used["command"]
        return PAGES / seconds, 1000 * own / PAGES

    contenders = {
        "Bee": warm,
        "Scrapy": peers.scrapy,
        "aiohttp": peers.aiohttp,
        "wget2": peers.wget2,
        "curl": peers.curl,
    }
    parts = Counter()
    with tempfile.TemporaryDirectory() as folder, StaticSite(folder) as site:
        site.write_pages(0)
        listed = Path(folder, "urls.txt")
        listed.write_text("".join(f"{site.url}/p/{n}\n" for n in range(PAGES)))
        with embedded_stack(idle_seconds=600) as bee:
            settle(bee)
            rounds = [{name: measure(one) for name, one in contenders.items()} for _ in range(3)]
    medians = {
        name: [statistics.median(one[name][part] for one in rounds) for part in (0, 1)]
        for name in contenders
    }
    for name, both in medians.items():
        yield Figure(f"{name}, median of 3", "{:,.0f} pages/s, {:.2f} ms CPU a page".format(*both))
    split = (f"{role} {1000 * s / 3 / PAGES:.2f}" for role, s in parts.most_common(4))
    yield Figure("Bee's CPU a page in ms, mean of 3", ", ".join(split))
    yield at_most("Bee's CPU a page", medians["Bee"][1], 1, "{:.2f} ms")
    yield at_least("Bee over Scrapy", medians["Bee"][0] / medians["Scrapy"][0], 5, "{:.1f}x")


def steady_rate(rig, sites, seconds):
    rig.bee.warm_many([site.url for site in sites])
    eventually(lambda: all(site.page_requests for site in sites), 120)
    time.sleep(2)
    return len(started_between(sites, *window(seconds))) / seconds


@case
def eight_polite_sites():
    with Rig() as rig:
        rate = steady_rate(rig, [rig.site(1000, 0.05) for _ in range(8)], 20)
        yield at_least("of lanes ÷ (rest + latency)", rate / (8 * 3 / 0.25), 0.95)


@case
def fifty_jobs():
    with Rig() as rig:
        sites = [rig.site(400, 0.2) for _ in range(50)]
        started = time.time()
        rig.bee.warm_many([site.url for site in sites])
        rig.wait_for_all_jobs()  # Not `watch`: it would slow the sites, which share this process.
        rate = 20_000 / (time.time() - started)
        yield at_least("of what 25 consumers can do, submission to end", rate / (25 / 0.2), 0.9)


@case
def more_workers():
    rates = {}
    for workers in (1, 2, 4):
        with Rig(workers) as rig:
            rates[workers] = steady_rate(rig, [rig.site(1000, 0.5) for _ in range(60)], 15)
    yield Figure("1, 2 and 4 workers", ", ".join(f"{r:.0f}" for r in rates.values()) + " pages/s")
    for workers in (2, 4):
        yield at_least(f"of linear, with {workers}", rates[workers] / rates[1] / workers, 0.9)


@case
def idle():
    with embedded_stack(idle_seconds=600) as bee:
        settle(bee)
        before = cpu_seconds_of_stack(bee.home)
        start, end = window(60)
        used = (cpu_seconds_of_stack(bee.home) - before).total() / (end - start)
        yield at_most("the embedded stack, of a core", used, 0.02, "{:.1%}")


@case
def idle_queries():
    with Rig(workers=2, postgres={"log_statement": "all"}) as rig:
        rig.fleet.start_beat()
        time.sleep(5)
        before = rig.postgres.logs().count("statement:")
        start, end = window(60)
        queries = (rig.postgres.logs().count("statement:") - before) / (end - start)
        yield at_most("queries a second, BEGIN and COMMIT too", queries, 2)


@case
def commands():
    def seconds(*arguments):
        started = time.time()
        bee(*arguments)
        return time.time() - started

    with embedded_stack() as bee:
        settle(bee)
        for arguments, target in ((["--help"], 0.3), (["status"], 1)):
            median = statistics.median(seconds(*arguments) for _ in range(7))
            yield at_most(f"`bee {arguments[0]}`, median of 7", median, target, "{:.2f} s")
