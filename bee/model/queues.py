"""The names of queues."""

from bee.model.states import Engine, Tier

DISCOVERY = "discovery"
ULTRA_DISCOVERY = "discovery.ultra"
"""A queue of its own in the frontier, with its own consumers, on Celery's `discovery` queue."""
MAINTENANCE = "bee.maintenance"
"""Another app on the same Redis may well have a `maintenance` of its own."""


def queue_of(engine: Engine, tier: Tier) -> str:
    return f"{engine}.{tier}"


TIER_QUEUES = {queue_of(engine, tier): (engine, tier) for engine in Engine for tier in Tier}
FRONTIER_QUEUES = (*TIER_QUEUES, DISCOVERY, ULTRA_DISCOVERY)


def celery_queue_of(queue: str) -> str:
    return DISCOVERY if queue == ULTRA_DISCOVERY else queue
