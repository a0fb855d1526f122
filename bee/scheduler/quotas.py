"""From a count of consumers to each queue's quota."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bee.scheduler.queues import queue_of
from bee.scheduler.shares import share, usable_weights
from bee.tiers import Engine, Tier

Demands = Mapping[Engine, Mapping[Tier, int]]

_EVENLY = dict.fromkeys(Engine, 1.0)
_ULTRA_WEIGHT = 1000.0


@dataclass(frozen=True, slots=True)
class Quotas:
    by_queue: dict[str, int] = field(default_factory=dict)
    owed_to_engines: dict[Engine, float] = field(default_factory=dict)
    owed_to_tiers: dict[Engine, dict[Tier, float]] = field(default_factory=dict)


def with_ultra(weights: Mapping[Tier, float]) -> dict[Tier, float]:
    """Weights of at most 1, and one for Ultra that outweighs them all."""
    return {**usable_weights(weights), Tier.ULTRA: _ULTRA_WEIGHT}


def split(
    total: int,
    demands: Demands,
    limits: Mapping[Engine, int],
    weights: Mapping[Tier, float],
    last: Quotas,
) -> Quotas:
    """Ultra first; then evenly between engines; then between an engine's tiers by weight."""
    wanted = {engine: min(demands[engine][Tier.ULTRA], limits[engine]) for engine in Engine}
    ultra = share(total, wanted, _EVENLY, {}).counts
    weighted = {engine: {tier: demands[engine][tier] for tier in weights} for engine in Engine}
    wanted = {e: min(sum(weighted[e].values()), limits[e] - ultra[e]) for e in Engine}
    rest, owed = share(total - sum(ultra.values()), wanted, _EVENLY, last.owed_to_engines)
    quotas = Quotas(owed_to_engines=owed)
    for engine in Engine:
        counts, quotas.owed_to_tiers[engine] = share(
            rest[engine], weighted[engine], weights, last.owed_to_tiers.get(engine, {})
        )
        counts[Tier.ULTRA] = ultra[engine]
        if engine == Engine.HTTP:
            # While the count is still shrinking, its spare consumers absorb bursts.
            unused = total - sum(ultra.values()) - sum(rest.values())
            spare = min(unused, limits[engine] - sum(counts.values()))
            busy = {tier: spare for tier, count in counts.items() if count}
            for tier, count in share(spare, busy, with_ultra(weights), {}).counts.items():
                counts[tier] += count
        quotas.by_queue.update({queue_of(engine, tier): n for tier, n in counts.items()})
    return quotas
