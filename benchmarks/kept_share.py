"""A kept job's share against what real nginx and Varnish hold, after each kind of event."""

import hashlib
import json
import struct
import subprocess
import time
from itertools import groupby

import requests

from benchmarks.rig import Figure, Rig, at_most, case
from tests.support.caches import Nginx, Varnish, program
from tests.support.manual import lines_of
from tests.support.releases import REFRESH
from tests.support.site import Reply

PAGES, SIZE, LIFE, NEW_LIFE, WATCHED, EVERY = 100, 25_000, 3600, 45, 420, 3
REPAIRED_AT = 300
# Each with the seconds in which the share must be right.
EVENTS = {
    "a flush, under --ttl": 60,
    "half purged": 60,
    "a fifth purged": 300,
    "a flush and an outage": 60,
    "room for 41%": 60,
    "a shorter lifetime": 60,
    "a deploy by another job": 60,
}
PEEKS = """
sub vcl_recv { if (req.method == "PURGE") { return (purge); } }
sub vcl_miss { if (req.http.Peek) { return (synth(404)); } }
sub vcl_pass { if (req.http.Peek) { return (synth(404)); } }
sub vcl_backend_response {
    set beresp.grace = 0s;
    if (beresp.http.X-Life) { set beresp.ttl = std.duration(beresp.http.X-Life + "s", 0s); }
    if (beresp.status >= 500) { return (pass(0s)); }
}
"""


class NginxJudge:
    """Reads the cache's files, whose second field is the time until which they are valid."""

    def __init__(self, url, is_small):
        refresh = {
            "http": lines_of("how-to/deploy.md", "map $"),
            "location": "proxy_cache_bypass $refresh;",
        }
        self.cache = Nginx(url, **refresh, max_size="1150k" * is_small)

    def _file(self, path):
        key = hashlib.md5(f"{self.cache.domain}{path}".encode(), usedforsecurity=False)
        return self.cache._home / "cache" / key.hexdigest()

    def held(self, paths):
        return sum(map(self._holds, paths))

    def _holds(self, path):
        try:
            with self._file(path).open("rb") as file:
                return struct.unpack("qq", file.read(16))[1] >= int(time.time())
        except FileNotFoundError:
            return False

    def drop(self, path):
        self._file(path).unlink(missing_ok=True)


class VarnishJudge:
    """Asks with a header that forbids a fetch. A small cache is counted, not asked."""

    def __init__(self, url, is_small):
        rules = lines_of("how-to/deploy.md", "hash_always_miss") + PEEKS
        self.cache = Varnish(url, rules=rules, size="1m" if is_small else "64m")
        self._is_small, self._session = is_small, requests.Session()

    def held(self, paths):
        if self._is_small:
            command = [
                program("varnishstat"),
                "-j",
                "-n",
                self.cache._home / "state",
                "-f",
                "MAIN.n_object",
            ]
            counters = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
            return counters["counters"]["MAIN.n_object"]["value"]
        return sum(
            self._session.head(self.cache.url + path, headers={"Peek": "1"}).ok for path in paths
        )

    def drop(self, path):
        self._session.request("PURGE", self.cache.url + path)


class Trial:
    def __init__(self, rig, name, make_judge, event):
        self.name, self.event, self.site, self.rig = f"{name}, {event}", event, rig.site(0), rig
        self.paths, self.life, self.is_down = [f"/{n}" for n in range(PAGES)], LIFE, False
        self.site.fallback = self._answer
        self.judge = make_judge(self.site.url, is_small="room" in event)
        url = rig.enter_context(self.judge.cache).url
        self.pages = [url + path for path in self.paths]
        self.job = rig.bee.warm(page=self.pages, keep=True, ttl=LIFE if "ttl" in event else None)
        self.samples = []

    def _answer(self, seen):
        if self.is_down or "." in seen.path:
            return Reply(status=500 if self.is_down else 404, headers={"Cache-Control": "no-store"})
        told = None if "ttl" in self.event else f"max-age={LIFE}"
        headers = {"Cache-Control": told, "X-Accel-Expires": self.life, "X-Life": self.life}
        return Reply(seen.path.ljust(SIZE), headers=headers)

    def happen(self):
        self.began, self.is_down = time.time(), "outage" in self.event
        if "lifetime" in self.event:
            self.life = NEW_LIFE
        if "lifetime" in self.event or "deploy" in self.event:
            self.rig.bee.warm(page=self.pages, refresh_header=REFRESH)
        gone = {"flush": PAGES, "half": PAGES // 2, "fifth": PAGES // 5}
        for path in self.paths[PAGES - sum(n for word, n in gone.items() if word in self.event) :]:
            self.judge.drop(path)

    def sample(self):
        seconds = time.time() - self.began
        self.is_down &= seconds < REPAIRED_AT
        self.samples.append(
            (seconds, self.job.status().warm_percent, 100 * self.judge.held(self.paths) / PAGES)
        )

    def figures(self):
        limit, errors = (
            EVENTS[self.event],
            [(at, abs(said - held)) for at, said, held in self.samples],
        )
        wrong = [at for at, error in errors if error > 10]
        stretches = (list(run) for is_off, run in groupby(errors, lambda e: e[1] > 10) if is_off)
        longest = max((run[-1][0] - run[0][0] + EVERY for run in stretches), default=0)
        late = [error for at, error in errors if at >= limit]
        yield Figure(
            f"{self.name}: last over 10 points",
            f"{max(wrong, default=0):.0f} s, and for {longest:.0f} s on end",
        )
        yield at_most(f"worst error after {limit} s", max(late), 10, "{:.0f}")
        if "room" in self.event:
            asked = sum(seen.started > self.began + 120 for seen in self.site.requests)
            yield at_most(
                "origin requests a second after 120 s", asked / (errors[-1][0] - 120), 0.5
            )
        if "outage" in self.event:
            warm = (at for at, _, held in self.samples if at > REPAIRED_AT and held >= 90)
            yield at_most(
                "seconds from the repair to 90%", next(warm, 999) - REPAIRED_AT, 120, "{:.0f}"
            )


@case
def share_after_events():
    with Rig() as rig:
        judges = {"nginx": NginxJudge, "Varnish": VarnishJudge}
        trials = [
            Trial(rig, name, judge, event) for name, judge in judges.items() for event in EVENTS
        ]
        for trial in trials:
            trial.job.wait(120)
        for trial in trials:
            trial.happen()
        while (began := time.time()) < trials[-1].began + WATCHED:
            for trial in trials:
                trial.sample()
            time.sleep(max(began + EVERY - time.time(), 0))
        for trial in trials:
            yield from trial.figures()
