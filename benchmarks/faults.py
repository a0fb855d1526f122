"""A seeded run through every fault, on real processes, and what must hold afterwards."""

import random
import signal
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

import psycopg2

from bee.db import health
from benchmarks.rig import Figure, at_most
from tests.support.waiting import eventually

LANES = 3
LATENCY = 0.3


@dataclass
class FaultRun:
    rig: object
    seed: int
    jobs: int
    pages: int
    cooldown: float
    lease: float
    sites: list = field(default_factory=list)
    stuck_for: list = field(default_factory=list)
    thawed_at: float = 0

    def run(self):
        """Yield the figures. Each fault strikes once, in the seed's order and at its moments."""
        self.fleet, self.random = self.rig.fleet, random.Random(self.seed)
        self.fleet.start_beat()
        self.sites = [self.rig.site(self.pages, LATENCY) for _ in range(self.jobs)]
        self.submit(self.sites[1:])
        faults = [
            *(self.kill_worker, self.kill_beat, self.kill_in_discovery, self.freeze_worker),
            *(self.flush_redis, self.restart_redis, self.restart_postgres, self.exhaust_postgres),
        ]
        self.random.shuffle(faults)
        resumed = []
        for fault in faults:
            time.sleep(self.random.uniform(0.1, 0.5) * self.lease)
            fault()
            resumed.append(self.seconds_until_work())
        unended = "SELECT count(*) FROM jobs WHERE ended_at IS NULL"
        eventually(lambda: self.fleet.sql(unended) == [(0,)], 600)
        yield from self.invariants()
        yield at_most("longest wait for work to resume", max(resumed), 30, "{:.1f} s")
        yield at_most("longest time a task was stuck", max(self.stuck_for), 60, "{:.1f} s")

    def submit(self, sites):
        self.rig.bee.warm_many([site.url for site in sites], cooldown=self.cooldown)

    def seconds_until_work(self):
        """Fails if the run is over, as the fault then proved nothing."""
        since = time.time()
        eventually(
            lambda: any(s.requests and s.requests[-1].started > since for s in self.sites), 90
        )
        return time.time() - since

    def leases(self, worker):
        """The claims that a worker has in flight, by stream."""
        held = self.fleet.redis.hgetall("bee:lease")
        parts = (text.split() for lease, text in held.items() if f"-{worker.pid}-" in lease)
        return {int(part[2]): part[0] for part in parts if len(part) > 2}

    def busy_worker(self, wanted=lambda streams: streams):
        def find():
            live = [worker for worker in self.fleet.workers if worker.is_running]
            self.random.shuffle(live)
            return next((w for w in live if wanted(list(self.leases(w).values()))), None)

        return eventually(find, 60)

    def until_freed(self, worker):
        since, claims = time.time(), list(self.leases(worker))
        query = """SELECT claim FROM tasks WHERE lease_until IS NOT NULL AND claim = ANY(:claims)
                   UNION SELECT claim FROM sources WHERE claim = ANY(:claims)"""
        eventually(lambda: not self.fleet.sql(query, claims=claims), 90)
        self.stuck_for.append(time.time() - since)

    def kill_worker(self, worker=None):
        worker = worker or self.busy_worker()
        worker.kill()
        self.fleet.start_worker(wait=False)
        self.until_freed(worker)

    def kill_beat(self):
        self.fleet.beats[-1].kill()
        self.seconds_until_work()
        self.fleet.start_beat()

    def kill_in_discovery(self):
        site = self.sites[0]
        site.latency = 1
        self.submit([site])
        eventually(lambda: any(seen.path == "/sitemap.xml" for seen in site.requests), 60)
        site.latency = LATENCY
        self.kill_worker(self.busy_worker(lambda streams: any("sources" in s for s in streams)))

    def freeze_worker(self):
        worker = self.busy_worker()
        worker.kill(signal.SIGSTOP)
        since = time.time()
        self.until_freed(worker)
        time.sleep(max(since + 1.2 * self.lease - time.time(), 0))
        self.thawed_at = time.time()
        worker.kill(signal.SIGCONT)

    def flush_redis(self):
        self.fleet.redis.flushall()

    def restart_redis(self):
        self.rig.redis.kill()
        time.sleep(self.lease / 4)
        self.rig.redis.start()

    def restart_postgres(self):
        self.rig.postgres.kill(signal.SIGQUIT)  # An immediate stop, with crash recovery.
        time.sleep(self.lease / 4)
        self.rig.postgres.start()

    def exhaust_postgres(self):
        """Take every connection, and those of the workers too."""
        with ExitStack() as taken:

            def take_all():
                with suppress(psycopg2.OperationalError):
                    for _ in range(1000):
                        taken.enter_context(closing(psycopg2.connect(self.fleet.database_url)))

            self.fleet.sql("SELECT 1")
            take_all()
            self.fleet.sql("""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                              WHERE application_name = 'bee' AND pid <> pg_backend_pid()""")
            for _ in range(10):
                take_all()
                time.sleep(self.lease / 20)

    def invariants(self):
        def none(what, count):
            return at_most(what, count, 0, "{}")

        sql, total = self.fleet.sql, self.jobs * self.pages
        requested = sum(len({seen.path for seen in site.page_requests}) for site in self.sites)
        results = sql("""SELECT count(DISTINCT url), count(*) FROM tasks JOIN pages
                         USING (job_id, number) WHERE status = 'completed'""")[0]
        yield none("URLs never requested", total - requested)
        yield none("URLs without exactly one result", sum(abs(total - n) for n in results))
        yield none(
            "jobs whose counters differ from their rows",
            len(self.fleet.database.run(health.miscounted_jobs, self.jobs)),
        )
        yield none(
            "jobs not completed", sql("SELECT count(*) FROM jobs WHERE status <> 'completed'")[0][0]
        )
        yield none("deadlocks", self.rig.postgres.logs().count("deadlock detected"))
        yield none("unexpected errors in the logs", self.fleet.logs().count("unexpected error"))
        yield at_most(
            "most requests at once, but at a thaw", max(map(self.peak, self.sites)), LANES, "{}"
        )
        repeats = sum(len(site.page_requests) for site in self.sites) - requested
        yield Figure("requests repeated", f"{repeats} of {total:,}")

    def peak(self, site):
        """A thawed consumer may send the one request that it had been granted."""
        counted = [s for s in site.requests if not 0 <= s.started - self.thawed_at < 0.5]
        return max(sum(o.started <= s.started < o.ended for o in counted) for s in counted)
