"""Keeping sites warm: what visitors get, how punctual renewals are, and what grows."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import requests

from benchmarks.rig import (
    Figure,
    Rig,
    at_least,
    at_most,
    case,
    cpu_seconds_of_children,
    expiring_site,
    started_between,
    window,
)
from tests.support.releases import REFRESH, refreshed_nginx, refreshed_varnish
from tests.support.waiting import eventually

PAGES, LIVES, LATENCY, VISITS_A_SECOND = 60, (20, 40, 60), 0.25, 6
LEARNING, MEASURING = 360, 240
OWN_LIFETIMES = "".join(
    f"location /{life}/ {{ proxy_pass http://origin; proxy_cache_valid 200 {life}s; }}"
    for life in LIVES
)
CACHES = {
    "nginx": refreshed_nginx,
    "Varnish": refreshed_varnish,
    "nginx with proxy_cache_valid": partial(refreshed_nginx, more=OWN_LIFETIMES),
}
MOST_WAITING = {"nginx": 0.05, "Varnish": 0.005, "nginx with proxy_cache_valid": 0.08}


class Trial:
    """One site, cache and way of warming."""

    def __init__(self, rig, cache, way):
        self.cache_name, self.way, self.site = cache, way, rig.site(0)
        self.cache = rig.enter_context(CACHES[cache](self.site.url))
        self.lives = {f"/{LIVES[n % 3]}/{n}": LIVES[n % 3] for n in range(PAGES)}
        for path, life in self.lives.items():
            control = None if "valid" in cache else f"public, max-age={life}"
            self.site.serve(path, path, headers={"Cache-Control": control}, delay=LATENCY)
        pages, self.waits = [self.cache.url + path for path in self.lives], []
        if way == "a schedule":
            rig.bee.add_schedule(page=pages, every=0.8 * min(LIVES))
        elif way != "no warming":
            rig.bee.warm(page=pages, keep=True, refresh_header=REFRESH if "header" in way else None)

    def visit(self, path):
        started = time.monotonic()
        head = requests.get(self.cache.url + path, headers={"User-Agent": "v"}, timeout=30).headers
        is_hit = head.get("X-Cache-Status") == "HIT" or " " in head.get("X-Varnish", "")
        # Varnish also calls it a hit when a visitor has waited for another's request.
        was_held = head.get("Age") == "0" and time.monotonic() - started >= LATENCY / 2
        self.waits.append(not is_hit or was_held)

    def counts(self):
        by_bee = sum(one.user_agent != "v" and one.path in self.lives for one in self.cache.log())
        return len(self.waits), sum(self.waits), len(self.site.page_requests), by_bee

    def figures(self, before):
        visits, waited, origin, by_bee = (b - a for a, b in zip(before, self.counts(), strict=True))
        lives, name = sum(MEASURING / life for life in self.lives.values()), self.cache_name
        what, has_header = f"{name}, {self.way}", "header" in self.way
        if "kept" not in self.way:
            yield Figure(
                what, f"{waited / visits:.1%} wait; {origin / lives:.2f}; {by_bee / lives:.2f}"
            )
            return
        most = 0 if has_header else MOST_WAITING[name]
        yield at_most(f"{what}: of {visits} visits, wait", waited / visits, most, "{:.2%}")
        yield at_most(
            "origin requests a page and lifetime", origin / lives, 1.25 if has_header else 1.1
        )
        yield at_most("Bee's requests a page and lifetime", by_bee / lives, 3)


def browse(trials, seconds, chance):
    with ThreadPoolExecutor(32) as visitors:
        at, end = time.monotonic(), time.monotonic() + seconds
        while (at := at + chance.expovariate(VISITS_A_SECOND * len(trials))) < end:
            time.sleep(max(at - time.monotonic(), 0))
            trial = chance.choice(trials)
            visitors.submit(trial.visit, chance.choice(list(trial.lives)))


@case
def kept_warm():
    with Rig() as rig:
        rig.fleet.start_beat()
        ways = ("no warming", "a schedule", "kept", "kept with a header")
        trials = [Trial(rig, cache, way) for cache in CACHES for way in ways]
        browse(trials, LEARNING, chance := random.Random(1))
        before = [trial.counts() for trial in trials]
        browse(trials, MEASURING, chance)
        for figures in [list(t.figures(b)) for t, b in zip(trials, before, strict=True)]:
            yield from figures


@case
def many_kept_pages():
    with Rig(workers=2) as rig:
        rig.fleet.start_beat()
        sites = [rig.enter_context(expiring_site(500, life=600)) for _ in range(200)]
        rig.bee.warm_many([site.url for site in sites], keep=True)
        unkept = "SELECT id FROM jobs WHERE kept_since IS NULL"
        eventually(lambda: not rig.fleet.sql(unkept), 900, 2)
        overdue = "SELECT count(*) FROM tasks WHERE due_at < now() OR status = 'pending'"
        [(backlog,)], first_pass_ended = rig.fleet.sql(overdue), time.time()
        eventually(lambda: rig.fleet.sql(overdue)[0][0] < len(sites), 300, 2)
        started = time.time()
        yield Figure(
            "visits overdue after the first pass, and the time to make them",
            f"{backlog:,}, {started - first_pass_ended:.0f} s",
        )
        due = rig.fleet.sql("""
            SELECT url, extract(epoch FROM due_at)::float
            FROM tasks JOIN pages USING (job_id, number)
            WHERE due_at BETWEEN now() + interval '5 s' AND now() + interval '95 s'
        """)
        before = cpu_seconds_of_children()
        start, end = window(105)
        cores = (cpu_seconds_of_children() - before) / (end - start)
        rate = len(started_between(sites, start, end)) / (end - start)
        yield Figure("requests a second, and the cores that Bee uses", f"{rate:.0f}, {cores:.2f}")
        asked = {}
        for site in sites:
            for seen in site.page_requests:
                if seen.started > started:
                    asked.setdefault(site.url + seen.path, []).append(seen.started)
        # A spot check visits a page early, by chance, and may give it a new time.
        offsets = (min(asked.get(url, [when + 99])) - when for url, when in due)
        late = sorted(seconds for seconds in offsets if seconds > -1.5)
        assert len(late) > 0.95 * len(due)
        on_time = sum(seconds <= 2 for seconds in late) / len(late)
        yield at_least(f"of {len(late):,} renewals, started within 2 s", on_time, 0.99, "{:.2%}")
        yield Figure(
            "late by, p50 and p99",
            f"{late[len(late) // 2]:.2f} s, {late[len(late) * 99 // 100]:.2f} s",
        )


@case
def kept_for_fifty_lifetimes():
    os.nice(10)  # It times nothing, so it gives way to the cases that run beside it.
    life = 10
    with Rig(reread_seconds=life) as rig:
        rig.fleet.start_beat()
        sites = [rig.enter_context(expiring_site(50, life)) for _ in range(10)]
        rig.bee.warm_many([site.url for site in sites], keep=True)
        worker, samples = psutil.Process(rig.fleet.workers[0].pid), []
        for _ in range(50):
            time.sleep(life)
            [(stored,)] = rig.fleet.sql("SELECT pg_database_size(current_database())")
            redis = rig.fleet.redis.info("memory")["used_memory"]
            samples.append((stored, redis, worker.memory_info().rss))
        for index, name in enumerate(("database", "Redis", "worker")):
            early, late = (
                max(one[index] for one in part) for part in (samples[15:25], samples[40:])
            )
            what = f"{name}: peak in lifetimes 41 to 50, over {early / 2**20:.1f} MB in 16 to 25"
            yield at_most(what, late / early, 1.05)
