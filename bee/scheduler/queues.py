"""The names of queues, Celery's and the frontier's, and of what waits in them."""

from enum import StrEnum
from typing import NamedTuple

from bee.tiers import Engine, Tier


class WaitReason(StrEnum):
    DOMAIN_DELAY = "domain_delay"
    CONCURRENCY_LIMIT = "concurrency_limit"
    WORKER_CAPACITY = "worker_capacity"
    PREEMPTED = "preempted"
    RETRY_BACKOFF = "retry_backoff"
    PAUSED = "paused"


class JobQueue(NamedTuple):
    """A job's tasks, or its sources: each has a buffer and a queue of its own."""

    job_id: str
    of_sources: bool = False

    def __str__(self) -> str:
        return f"{self.job_id}:sources" if self.of_sources else self.job_id

    @classmethod
    def parse(cls, name: str) -> "JobQueue":
        job_id, _, suffix = name.partition(":")
        return cls(job_id, bool(suffix))


class Claim(NamedTuple):
    job_queue: JobQueue
    number: int
    token: int


class PriorityUpdate(NamedTuple):
    """A higher priority for a page that was found again."""

    job_id: str
    number: int
    priority: float


DISCOVERY = "discovery"
MAINTENANCE = "bee.maintenance"
"""Another app on the same Redis may well have a `maintenance` of its own."""
SLOW_SECONDS = 1.0
"""A request that takes longer moves, with its job, to the slow twin of its queue."""
_SLOW = "slow."


def queue_of(engine: str, tier: Tier) -> str:
    """`engine` may be DISCOVERY."""
    return f"{engine}.{tier}"


TIER_QUEUES = {queue_of(engine, tier): (engine, tier) for engine in Engine for tier in Tier}
DISCOVERY_QUEUES = {queue_of(DISCOVERY, tier): tier for tier in Tier}
SLOW_TWINS = {
    queue_of(engine, tier): _SLOW + queue_of(engine, tier)
    for engine in (Engine.HTTP, DISCOVERY)
    for tier in Tier
}
"""A browser's queues have none, as an open page costs far more than a waiting thread."""
FRONTIER_QUEUES = (*TIER_QUEUES, *DISCOVERY_QUEUES, *SLOW_TWINS.values())


def home_of(queue: str) -> str:
    return queue.removeprefix(_SLOW)


def tier_of(queue: str) -> Tier:
    return Tier(queue.rpartition(".")[2])


def celery_queue_of(queue: str) -> str:
    return DISCOVERY if home_of(queue) in DISCOVERY_QUEUES else home_of(queue)
