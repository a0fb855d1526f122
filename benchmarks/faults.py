"""A seeded run through every fault, on real processes, and what must hold afterwards."""

import math
import random
import signal
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

import psycopg2

from bee import InvalidInput
from bee.db import health
from benchmarks.neighbours import dripping, sick_sites
from benchmarks.rig import Figure, at_most, expiring_site, started_between
from tests.support.site import Reply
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
    healthy: list = field(default_factory=list)
    kept: dict = field(default_factory=dict)
    stuck_for: list = field(default_factory=list)
    thaws: list = field(default_factory=list)

    def run(self):
        """Yield the figures. Each fault strikes once, in the seed's order and at its moments."""
        self.fleet, self.random = self.rig.fleet, random.Random(self.seed)
        self.fleet.start_beat()
        self.add_jobs(self.jobs - 1)
        neighbours = self.sick_neighbours()
        for _ in range(max(self.jobs // 25, 1)):
            site = self.rig.enter_context(expiring_site(5, life=5))
            self.kept[self.rig.bee.warm(site.url, keep=True).id] = site
        faults = [
            *(self.kill_worker, self.kill_beat, self.kill_in_discovery, self.freeze_worker),
            *(self.flush_redis, self.restart_redis, self.fill_redis, self.lock_a_job),
            *(self.restart_postgres, self.exhaust_postgres),
            *(self.kill_worker_without_redis, self.flush_redis_without_postgres),
            self.flush_redis_with_a_worker_frozen,
        ]
        self.random.shuffle(faults)
        resumed, stalled = {}, 0
        for fault in faults:
            self.add_jobs(max(self.jobs // 2 - len(self.progress()), 0))
            time.sleep(self.random.uniform(0.1, 0.5) * self.lease)
            fault()
            since = time.time()
            stalled += len(self.jobs_that_stall())
            resumed[fault.__name__] = time.time() - since
        eventually(lambda: not self.progress(), 600)
        cold = sum(not self.becomes_warm(job) for job in self.kept)
        yield at_most("kept jobs that are not all warm again", cold, 0, "{}")
        for job in [*neighbours, *map(self.rig.bee.job, self.kept)]:
            with suppress(InvalidInput):
                job.cancel()
        yield at_most("times that a job recorded nothing after a fault", stalled, 0, "{}")
        yield from self.invariants()
        worst = max(resumed, key=resumed.get)
        what = f"longest wait for every job to record again ({worst})"
        yield at_most(what, resumed[worst], 30, "{:.1f} s")
        yield at_most("longest time a task was stuck", max(self.stuck_for), 60, "{:.1f} s")

    def becomes_warm(self, job):
        with suppress(AssertionError):
            return eventually(lambda: self.rig.bee.job(job).status().warm_percent == 100, 60)

    def add_jobs(self, count):
        self.submit([self.rig.site(self.pages, LATENCY) for _ in range(count)])

    def submit(self, sites):
        self.sites += sites
        for site in sites:
            self.healthy.append(self.rig.bee.warm(site.url, cooldown=self.cooldown).id)

    def sick_neighbours(self):
        """Sites that hang, drip, drip their sitemap or refuse, and Ultra under a Crawl-delay."""
        sick = sick_sites(self.rig, max(self.jobs * 2 // 5, 4))
        sick[0].serve_with("/sitemap.xml", dripping)
        sick[1].fallback = lambda _: Reply(status=429)
        slow = self.rig.site(1000, robots="Crawl-delay: 10")
        jobs = self.rig.bee.warm_many([site.url for site in sick])
        return [*jobs, self.rig.bee.warm(slow.url, tier="ultra")]

    def progress(self):
        """The recorded results of each healthy job that has not ended."""
        query = "SELECT id, completed FROM jobs WHERE ended_at IS NULL AND id = ANY(:ids)"
        return dict(self.fleet.sql(query, ids=self.healthy))

    def jobs_that_stall(self, but=None):
        """Those that neither end, nor make a new request and record a result."""
        if not self.progress().keys() - {but}:  # Or the fault would prove nothing.
            self.add_jobs(1)
        before = self.progress()
        before.pop(but, None)
        since = time.time()
        site_of = dict(zip(self.healthy, self.sites, strict=True))
        renewed = """SELECT job_id FROM tasks WHERE job_id = ANY(:kept)
                     AND (memory->'lifetime'->'seen_at')::float > :since"""

        def stalled():
            now, kept = self.progress(), self.fleet.sql(renewed, kept=list(self.kept), since=since)
            return [*self.kept.keys() - {job for (job,) in kept}] + [
                job
                for job in before.keys() & now.keys()
                if now[job] <= before[job] or not started_between([site_of[job]], since, math.inf)
            ]

        with suppress(AssertionError):
            eventually(lambda: not stalled(), 90)
        return stalled()

    def leases(self, worker):
        """The claims that a worker has in flight, by job queue."""
        held = self.fleet.redis.hgetall("bee:lease")
        parts = (text.split() for lease, text in held.items() if f"-{worker.pid}-" in lease)
        return {int(part[2]): part[0] for part in parts if len(part) > 2}

    def busy_worker(self, wanted=lambda job_queues: job_queues):
        def find():
            live = [worker for worker in self.fleet.workers if worker.is_running]
            self.random.shuffle(live)
            return next((w for w in live if wanted(list(self.leases(w).values()))), None)

        return eventually(find, 60)

    def until_freed(self, worker, meanwhile=lambda: None):
        since, claims = time.time(), list(self.leases(worker))
        meanwhile()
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
        assert not self.jobs_that_stall()
        self.fleet.start_beat()

    def kill_in_discovery(self):
        site = self.rig.site(self.pages, 1)
        self.submit([site])
        eventually(lambda: any(seen.path == "/sitemap.xml" for seen in site.requests), 60)
        site.latency = LATENCY
        self.kill_worker(
            self.busy_worker(lambda job_queues: any("sources" in s for s in job_queues))
        )

    def kill_worker_without_redis(self):
        worker = self.busy_worker()
        self.restart_redis(meanwhile=worker.kill)
        self.fleet.start_worker(wait=False)

    def flush_redis_without_postgres(self):
        self.restart_postgres(meanwhile=self.flush_redis)

    def flush_redis_with_a_worker_frozen(self):
        self.freeze_worker(meanwhile=self.flush_redis)

    def freeze_worker(self, meanwhile=lambda: None):
        worker = self.busy_worker()
        worker.kill(signal.SIGSTOP)
        since = time.time()
        self.until_freed(worker, meanwhile)
        time.sleep(max(since + 1.2 * self.lease - time.time(), 0))
        self.thaws.append(time.time())
        worker.kill(signal.SIGCONT)

    def flush_redis(self):
        self.fleet.redis.flushall()

    def fill_redis(self):
        self.fleet.redis.config_set("maxmemory", 1)
        time.sleep(self.lease / 2)
        self.fleet.redis.config_set("maxmemory", 0)

    def lock_a_job(self):
        job = self.random.choice(sorted(self.progress()))
        with closing(psycopg2.connect(self.fleet.database_url)) as session:
            session.cursor().execute("SELECT FROM bee.jobs WHERE id = %s FOR UPDATE", [job])
            time.sleep(self.lease / 2)
            assert not self.jobs_that_stall(but=job)

    def restart_redis(self, meanwhile=lambda: None):
        self.rig.redis.kill()
        meanwhile()
        time.sleep(self.lease / 4)
        self.rig.redis.start()

    def restart_postgres(self, meanwhile=lambda: None):
        self.rig.postgres.kill(signal.SIGQUIT)  # An immediate stop, with crash recovery.
        meanwhile()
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

        sql, total = self.fleet.sql, len(self.sites) * self.pages
        requested = sum(len({seen.path for seen in site.page_requests}) for site in self.sites)
        query = """SELECT count(DISTINCT url), count(*) FROM tasks JOIN pages USING (job_id, number)
                   WHERE status = 'completed' AND job_id = ANY(:ids)"""
        results = sql(query, ids=self.healthy)[0]
        yield none("URLs never requested", total - requested)
        yield none("URLs without exactly one result", sum(abs(total - n) for n in results))
        yield none(
            "jobs whose counters differ from their rows",
            len(self.fleet.database.run(health.miscounted_jobs, 1000)),
        )
        query = "SELECT id FROM jobs WHERE status <> 'completed' AND id = ANY(:ids)"
        yield none("healthy jobs not completed", len(sql(query, ids=self.healthy)))
        yield none("deadlocks", self.rig.postgres.logs().count("deadlock detected"))
        yield none("unexpected errors in the logs", self.fleet.logs().count("unexpected error"))
        yield at_most(
            "most requests at once, but at a thaw",
            max(map(self.peak, [*self.sites, *self.kept.values()])),
            LANES,
            "{}",
        )
        repeats = sum(len(site.page_requests) for site in self.sites) - requested
        yield Figure("requests repeated", f"{repeats} of {total:,}")

    def peak(self, site):
        """A thawed consumer may send the one request that it had been granted."""
        counted = [
            s for s in site.requests if not any(0 <= s.started - t < 0.5 for t in self.thaws)
        ]
        return max(sum(o.started <= s.started < o.ended for o in counted) for s in counted)
