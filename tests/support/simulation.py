"""The real scripts on a real Redis, with a simulated clock, sites and workers."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from bee.discovery.found import Kind
from bee.jobs.frontier import Refill
from bee.jobs.grants import Completion, FrontierClient
from bee.jobs.job_views import QueuedJob
from bee.jobs.states import JobStatus
from bee.jobs.tasks import Work
from bee.scheduler import store as store_module
from bee.scheduler.client import Intent
from bee.scheduler.feedback import Feedback, Signal
from bee.scheduler.queues import SLOW_SECONDS, SLOW_TWINS, JobQueue, tier_of
from bee.scheduler.registry import WorkerInfo
from bee.tiers import Engine, Tier

LEASE = 4
WEIGHTS = {Tier.ULTRA: 1000, Tier.HIGH: 1, Tier.MEDIUM: 2 / 7, Tier.LOW: 1 / 7}


def use_a_simulated_clock(monkeypatch):
    real = store_module._script

    def script(name):
        source = real(name)[0].replace("call('TIME')", "{call('GET', 'clock'), 0}")
        return source, store_module.sha1(source.encode()).hexdigest()

    monkeypatch.setattr(store_module, "_script", store_module.cache(script))


@dataclass
class Job:
    id: str
    domain: str
    tier: str
    org: int
    lanes: int
    cooldown: float
    latency: float
    signal: Signal = Signal.OK
    pause: float = 0
    origin: Callable[[float], Feedback] | None = None
    """Answers a request that starts at that time. A job that has one finds its pace."""
    is_open: bool = True
    starts: list = field(default_factory=list)


@dataclass
class Request:
    job: Job
    worker: FrontierClient
    ended: float | None = None


class Simulation:
    """Each grant is checked against its job's limits, by the sites' own record."""

    def __init__(self, store, consumers=4):
        self.store, self.now, self.jobs = store, 1000.0, {}
        self._events, self._serial = [], itertools.count(1)
        self._requests, self._paused_until = defaultdict(list), defaultdict(float)
        self._slow_twins = {q: twin for q, twin in SLOW_TWINS.items() if q.startswith("http")}
        store.redis.flushdb()
        store.redis.set("clock", self.now)
        store.recognise_server()
        store.redis.set("bee:epoch", "epoch")
        for queue, twin in self._slow_twins.items():
            store.redis.hset("bee:quota", mapping={queue: consumers, twin: 100, "total": 100})
            store.redis.hset(
                "bee:weights", mapping=dict.fromkeys((queue, twin), WEIGHTS[tier_of(queue)])
            )
        self.replace_the_worker()
        self._round()

    def add_job(
        self,
        domain="a.test",
        tier="medium",
        org=1,
        lanes=3,
        cooldown=0.2,
        latency=0.02,
        origin=None,
    ):
        job_id = f"{next(self._serial):012x}"
        job = Job(job_id, domain, tier, org, lanes, cooldown, latency, origin=origin)
        self.jobs[job.id] = job
        self._sync(job, JobStatus.RUNNING)
        self._fill(job, 2 * lanes)
        return job

    def cancel(self, job):
        job.is_open = False
        self._sync(job, JobStatus.CANCELLED)

    def replace_the_worker(self):
        """The old one dies, and its connections close."""
        for request in itertools.chain(*self._requests.values()):
            request.ended = request.ended or self.now
        self.worker = FrontierClient(self.store, f"w{next(self._serial)}", LEASE, self._send)

    def run(self, seconds, until=lambda: False):
        end = self.now + seconds
        while self._events[0][0] <= end and not until():
            self.now, _, event = heapq.heappop(self._events)
            self.store.redis.set("clock", self.now)
            event()

    def rates(self, seconds, *jobs):
        """Requests a second, over so long."""
        before = [len(job.starts) for job in jobs]
        self.run(seconds)
        return [(len(job.starts) - n) / seconds for job, n in zip(jobs, before, strict=True)]

    def _after(self, seconds, event, *arguments):
        at = self.now + seconds + 0.001
        heapq.heappush(self._events, (at, next(self._serial), partial(event, *arguments)))

    def _round(self):
        load = {"memory_use": 0, "connections_in_use": 0, "connection_budget": 1}
        self.worker.renew(WorkerInfo(id="w", group="w", capacity=1, limits={}, **load))
        self.worker.reap_and_spawn()
        self._after(0.3, self._round)

    def _sync(self, job, status):
        counts = dict.fromkeys(("open_sources", "waiting_sources", "waiting", "completed"), 0)
        record = QueuedJob(
            id=job.id, status=status, robots_read=True, total=10**6, failed=0, skipped=0, **counts,
            state_version=next(self._serial), organisation_id=job.org, tier=Tier(job.tier),
            engine=Engine.HTTP, domain=job.domain, lanes=job.lanes, cooldown=job.cooldown,
            obeys_robots=True, crawl_delay=0, domain_paused_for=0, awaits_sitemap=False,
            finds_pace=job.origin is not None, kept_since=None,
        )  # fmt: skip
        self.worker.sync([record])

    def _fill(self, job, count):
        items = [Work(next(self._serial), 0, 0, "", Kind.PAGE, 0, 0, 0, 0) for _ in range(count)]
        self.worker.fill("epoch", [Refill(JobQueue(job.id), items, 0, drained=True)])

    def _send(self, booking):
        self._after(booking.countdown, self._step, booking.queue, booking.consumer, Intent.ARRIVE)

    def _step(self, queue, consumer, intent, last=None):
        grant, bookings = self.worker.step(queue, consumer, intent, last)
        for booking in bookings:
            self._send(booking)
        if not grant:
            return
        job = self.jobs[grant.lease.job_queue.job_id]
        self._check_limits(job)
        job.starts.append(self.now)
        self._requests[job.domain].append(request := Request(job, self.worker))
        self._fill(job, 1)
        usual = Feedback(job.signal, job.pause, job.latency * 1000)
        feedback = job.origin(self.now) if job.origin else usual
        latency = feedback.latency_ms / 1000 if job.origin else job.latency
        if latency > SLOW_SECONDS and queue in self._slow_twins:
            self._after(SLOW_SECONDS, self._move, request, queue, consumer, grant)
            queue = self._slow_twins[queue]
        self._after(latency, self._answer, request, queue, consumer, grant, feedback)

    def _move(self, request, queue, consumer, grant):
        if request.worker is self.worker:
            self.worker.move_to_slow_twin(queue, consumer, grant.lease.job_queue)

    def _answer(self, request, queue, consumer, grant, feedback):
        if request.worker is self.worker:
            request.ended, place = self.now, (request.job.domain, request.job.org)
            self._paused_until[place] = max(self._paused_until[place], self.now + feedback.pause)
            self._step(queue, consumer, Intent.CONTINUE, (grant.lease, Completion(feedback)))

    def _check_limits(self, job):
        now = self.now + 1e-5
        recent = self._requests[job.domain]
        longest = max(one.cooldown for one in self.jobs.values()) and 100
        recent[:] = [one for one in recent if one.ended is None or one.ended > now - longest]
        load = sum(one.ended is None or one.ended + job.cooldown > now for one in recent)
        assert job.is_open
        assert load < job.lanes
        assert now >= self._paused_until[job.domain, job.org]
