"""Consumers played by hand against the real Lua scripts."""

from bee.model.work import Outcome, Stream
from bee.policy.retry import Feedback, Signal
from bee.scheduling.feeder import feed
from bee.scheduling.lanes import Intent, Lanes, Report
from tests.support.ledger import WARMED

OK = Feedback(Signal.OK, latency_ms=5)


class Hand:
    def __init__(self, ledger, worker="worker", lease=30):
        self.ledger = ledger
        self.redis = ledger.store.redis
        self.calls = []
        self.lanes = Lanes(ledger.store, worker, lease, self.calls.append)
        ledger.store.recognise_server()
        ledger.frontier.open_gate("epoch")
        self.redis.hset("bee:weights", mapping={"http.high": 70, "http.medium": 20, "http.low": 10})
        self.redis.hset("bee:quota", "total", 100)
        for tier in ("ultra", "high", "medium", "low"):
            self.redis.hset("bee:quota", f"http.{tier}", 100)

    def open(self, pages, **options):
        job = self.ledger.add_job(pages, **options)
        self.ledger.frontier.sync([self.ledger.job(job)])
        feed(self.ledger.frontier, self.ledger.database, "epoch", {}, 30)
        return job

    def arrive(self, tier="medium"):
        """A booked consumer's first step."""
        consumer = self.lanes.new_id()
        self.redis.zadd(f"bee:coming:http.{tier}", {consumer: 0})
        return self.lanes.step(f"http.{tier}", consumer, Intent.ARRIVE)

    def take(self, tier="medium"):
        return self.arrive(tier).grant

    def finish(self, grant, feedback=OK):
        outcome = Outcome(grant.ticket.stream, grant.work.number, grant.work.claim, WARMED)
        self.lanes.step("http.medium", "", Intent.LEAVE, (grant.ticket, Report(feedback, outcome)))

    def state(self, job):
        return self.ledger.frontier.survey([Stream(job)])[Stream(job)]
