from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bee.scheduler.shares import exact_shares, share

pytestmark = pytest.mark.unit

TIERS = ("high", "medium", "low")
DEFAULT = {"high": 70, "medium": 20, "low": 10}
totals = st.integers(0, 120)
demands = st.fixed_dictionaries(dict.fromkeys(TIERS, st.integers(0, 150)))
weights = st.fixed_dictionaries(dict.fromkeys(TIERS, st.integers(0, 100))).filter(
    lambda weights: any(weights.values())
)


def over_time(total, demand, weight, rounds):
    owed, given = {}, Counter()
    for _ in range(rounds):
        counts, owed = share(total, demand, weight, owed)
        given.update(counts)
    return {tier: given[tier] / rounds for tier in TIERS}


@given(st.lists(st.tuples(totals, demands), min_size=1, max_size=8), weights)
def test_nothing_is_over_the_ceiling_and_nothing_idles_while_work_can_start(rounds, weight):
    owed = {}
    for total, demand in rounds:
        counts, owed = share(total, demand, weight, owed)
        assert sum(counts.values()) == min(total, sum(demand.values()))
        assert all(0 <= counts[tier] <= demand[tier] for tier in TIERS)


@given(st.integers(1, 30), demands, weights)
def test_no_tier_with_work_is_starved_even_by_fewer_consumers_than_tiers(total, demand, weight):
    means = over_time(total, demand, weight, 250)
    assert all(means[tier] > 0 for tier in TIERS if demand[tier])


@given(totals, demands, weights)
def test_remainders_rotate_so_that_shares_are_exact_over_time(total, demand, weight):
    assert over_time(total, demand, weight, 100) == pytest.approx(
        exact_shares(total, demand, weight), abs=0.02
    )


@given(totals, demands, weights.filter(lambda weights: all(weights.values())))
def test_spare_capacity_is_split_by_weight(total, demand, weight):
    shares = exact_shares(total, demand, weight)
    per_weight = [shares[t] / weight[t] for t in TIERS if shares[t] < demand[t] - 1e-9]
    assert per_weight == pytest.approx(per_weight[:1] * len(per_weight))


@pytest.mark.parametrize(
    ("high", "expected"), [(99, (17.5, 5, 2.5)), (0, (0, 50 / 3, 25 / 3)), (4, (4, 14, 7))]
)
def test_twenty_five_consumers_at_the_default_weights(high, expected):
    means = over_time(25, {"high": high, "medium": 99, "low": 99}, DEFAULT, 60)
    assert tuple(means.values()) == pytest.approx(expected)
