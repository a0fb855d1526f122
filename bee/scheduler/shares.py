"""Sharing consumers by weight."""

from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

K = TypeVar("K")

_LEAST_WEIGHT = 0.01
"""As a part of the greatest, for a weight of zero: whatever has work is never starved."""


class Shares(NamedTuple, Generic[K]):
    counts: dict[K, int]
    owed: dict[K, float]
    """What rounding has so far withheld from each. Pass it to the next call."""


def usable_weights(weights: Mapping[K, float]) -> dict[K, float]:
    """Weights scaled so that the greatest is 1 and none is 0."""
    greatest = max(weights.values())
    return {key: weight / greatest or _LEAST_WEIGHT for key, weight in weights.items()}


def exact_shares(
    total: int, demands: Mapping[K, int], weights: Mapping[K, float]
) -> dict[K, float]:
    """Split `total` by weight. What one cannot use goes to the others, again by weight."""
    weights = usable_weights(weights)
    shares = dict.fromkeys(demands, 0.0)
    left = float(total)
    unmet = sorted((key for key in demands if demands[key]), key=lambda k: demands[k] / weights[k])
    for index, key in enumerate(unmet):
        fair = left * (weights[key] / sum(weights[other] for other in unmet[index:]))
        shares[key] = min(fair, demands[key])
        left -= shares[key]
    return shares


def share(
    total: int, demands: Mapping[K, int], weights: Mapping[K, float], owed: Mapping[K, float]
) -> Shares[K]:
    """Whole consumers. Remainders go to whoever is owed most, so shares are exact over time."""
    exact = exact_shares(total, demands, weights)
    counts = {key: int(amount + 1e-9) for key, amount in exact.items()}
    debts = {key: owed.get(key, 0) + exact[key] - counts[key] for key in exact}
    spare = min(total, sum(demands.values())) - sum(counts.values())
    short = [key for key in exact if exact[key] > counts[key]]
    for key in sorted(short, key=lambda key: -debts[key])[:spare]:
        counts[key] += 1
        debts[key] -= 1
    return Shares(counts, {key: debts[key] for key in short})
