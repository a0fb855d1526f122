"""The names of queues: Celery's, and the finer ones of the frontier."""

from bee.model.states import Engine, Tier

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
