"""Consumers played by hand against the real Lua scripts."""

from bee.jobs.grants import Completion, FrontierClient
from bee.jobs.job_views import QueuedJob
from bee.jobs.tasks import Outcome
from bee.leader.feeder import feed
from bee.scheduler.client import Intent
from bee.scheduler.feedback import Feedback, Signal
from bee.scheduler.queues import JobQueue
from tests.support.records import WARMED

OK = Feedback(Signal.OK, latency_ms=5)


class ManualConsumers:
    def __init__(self, records, worker="worker", lease=30):
        self.records = records
        self.redis = records.store.redis
        self.bookings = []
        self.frontier = FrontierClient(records.store, worker, lease, self.bookings.append)
        records.store.recognise_server()
        self.redis.set("bee:epoch", "epoch")
        self.redis.hset("bee:weights", mapping={"http.high": 70, "http.medium": 20, "http.low": 10})
        self.redis.hset("bee:quota", "total", 100)
        for tier in ("ultra", "high", "medium", "low"):
            self.redis.hset("bee:quota", f"http.{tier}", 100)

    def open(self, pages, **options):
        job = self.records.add_job(pages, **options)
        self.records.frontier.sync([self.records.job(job, QueuedJob)])
        feed(self.records.frontier, self.records.database, "epoch", {}, 30)
        return job

    def arrive(self, tier="medium"):
        """A booked consumer's first step."""
        consumer = self.frontier.new_id()
        self.redis.zadd(f"bee:booked:http.{tier}", {consumer: 0})
        return self.frontier.step(f"http.{tier}", consumer, Intent.ARRIVE)

    def take(self, tier="medium"):
        return self.arrive(tier).grant

    def finish(self, grant, feedback=OK):
        outcome = Outcome(grant.lease.job_queue, grant.work.number, grant.work.claim, WARMED)
        self.frontier.step(
            "http.medium", "", Intent.LEAVE, (grant.lease, Completion(feedback, outcome))
        )

    def state(self, job):
        return self.records.frontier.survey([JobQueue(job)])[JobQueue(job)]
