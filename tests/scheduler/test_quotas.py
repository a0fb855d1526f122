import pytest
from hypothesis import given
from hypothesis import strategies as st

from bee.scheduler.quotas import Quotas, split
from bee.tiers import Engine, Tier

pytestmark = pytest.mark.unit

WEIGHTS = {Tier.HIGH: 70, Tier.MEDIUM: 20, Tier.LOW: 10}
counts = st.integers(0, 40)
demands = st.fixed_dictionaries(
    dict.fromkeys(Engine, st.fixed_dictionaries(dict.fromkeys(Tier, counts)))
)
limits = st.fixed_dictionaries(dict.fromkeys(Engine, counts))


@given(st.integers(0, 100), demands, limits)
def test_quotas_keep_every_limit_and_leave_no_usable_consumer_idle(total, demand, limit):
    quotas = split(total, demand, limit, WEIGHTS, Quotas()).by_queue
    by_engine = {engine: sum(quotas[f"{engine}.{tier}"] for tier in Tier) for engine in Engine}
    usable = sum(min(sum(demand[engine].values()), limit[engine]) for engine in Engine)
    assert min(total, usable) <= sum(quotas.values()) <= total
    assert all(by_engine[engine] <= limit[engine] for engine in Engine)


@given(st.integers(0, 100), demands, limits)
def test_ultra_is_served_first(total, demand, limit):
    quotas = split(total, demand, limit, WEIGHTS, Quotas()).by_queue
    wanted = sum(min(demand[engine][Tier.ULTRA], limit[engine]) for engine in Engine)
    assert sum(quotas[f"{engine}.ultra"] for engine in Engine) >= min(total, wanted)
