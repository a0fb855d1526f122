"""Which queues share which of a worker's threads. What fills one pool leaves the others free."""

from collections.abc import Mapping
from typing import NamedTuple

from bee.scheduler.queues import DISCOVERY, SLOW_TWINS, queue_of
from bee.scheduler.quotas import with_ultra
from bee.scheduler.shares import share
from bee.tiers import Engine, Tier

DISCOVERY_SLOTS = 6
"""The slots that each tier has for reading sources."""
_SLOW_SLOTS_EACH = 4
"""For each ordinary slot. Slow sites start requests on three; one is for those that turn slow."""
_CLASSES = ((Tier.ULTRA,), (Tier.HIGH, Tier.MEDIUM, Tier.LOW))


class Pool(NamedTuple):
    queues: dict[str, Tier]
    slots: int


def ordinary_pools(limits: Mapping[Engine, int]) -> list[Pool]:
    discovery = [Pool({queue_of(DISCOVERY, tier): tier}, DISCOVERY_SLOTS) for tier in Tier]
    return discovery + [
        Pool({queue_of(engine, tier): tier for tier in tiers}, limit)
        for engine, limit in limits.items()
        for tiers in _CLASSES
    ]


def slow_pools(http_consumers: int, workers: int = 1) -> list[Pool]:
    ordinary = {Engine.HTTP: http_consumers, DISCOVERY: DISCOVERY_SLOTS * workers}
    return [
        Pool({SLOW_TWINS[queue_of(engine, tier)]: tier for tier in tiers}, _SLOW_SLOTS_EACH * slots)
        for engine, slots in ordinary.items()
        for tiers in _CLASSES
    ]


def slow_quotas(
    pool: Pool, demands: Mapping[str, int], weights: Mapping[Tier, float]
) -> tuple[dict[str, int], int]:
    """Each queue's share of a slow pool, and what is left over."""
    total = pool.slots - pool.slots // _SLOW_SLOTS_EACH
    by_tier = with_ultra(weights)
    wanted = {queue: demands.get(queue, 0) for queue in pool.queues}
    counts = share(total, wanted, {q: by_tier[tier] for q, tier in pool.queues.items()}, {}).counts
    # Remainders do not rotate here, so none may be left with nothing.
    counts = {queue: max(count, min(wanted[queue], 1)) for queue, count in counts.items()}
    return counts, max(total - sum(counts.values()), 0)
