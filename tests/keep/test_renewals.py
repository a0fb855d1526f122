"""The policy against a model of a cache, on a simulated clock."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bee.cache.attempts import Copy
from bee.keep import lifetimes, next_fetch
from tests.support.kept_cache import KeptCache, Page

pytestmark = pytest.mark.unit

lives, seeds = st.integers(20, 7200), st.integers(0, 1000)
few = settings(max_examples=12)


def pages(life, told, count=10, **cache):
    return [Page(life, told, **cache) for _ in range(count)]


@few
@given(lives, st.booleans(), seeds)
def test_with_a_header_no_visit_waits(life, has_age, seed):
    cache = KeptCache(pages(life, life, has_age=has_age), refreshes=True, seed=seed, checks=False)
    cache.run(5)
    waited, origin, requests = cache.run(20 * life)
    assert (waited, origin <= 1.25, requests < 3) == (0, True, True)


@few
@given(lives, st.booleans(), seeds)
def test_without_one_a_page_is_asked_for_as_it_expires(life, has_age, seed):
    cache = KeptCache(
        pages(life, life, 20, has_age=has_age, grace=10 * has_age), seed=seed, checks=False
    )
    cache.run(8 * life)
    waited, origin, requests = cache.run(20 * life)
    assert waited < (0.005 if has_age else 0.08)
    assert (origin <= 1.1, requests < 3) == (True, True)


@few
@given(st.integers(20, 120), st.sampled_from([None, 0.1, 5]), st.booleans(), seeds)
def test_a_lifetime_is_learned_where_headers_are_silent_or_wrong(life, error, has_age, seed):
    told = error and round(life * error)
    cache = KeptCache(pages(life, told, has_age=has_age), visits_a_life=0.5, seed=seed)
    cache.run(100 * life)
    found = [lifetimes.learned(page.known) for page in cache.pages]
    assert sum(one == pytest.approx(life, rel=0.06, abs=2.5) for one in found) >= 9
    spot_checks = life / 5 / len(cache.pages)
    assert cache.run(10 * life)[2] < 3 + spot_checks


def test_a_page_that_nobody_asks_for_is_kept_from_going_inactive():
    kept = KeptCache(pages(3600, 3600, inactive=600), refreshes=True, visits_a_life=1)
    kept.run(10 * 3600)
    assert kept.run(20 * 3600)[0] < 0.03


@pytest.mark.parametrize("has_age", [True, False])
def test_one_eviction_teaches_nothing_for_good(has_age):
    cache = KeptCache(pages(3600, 3600, has_age=has_age), refreshes=True)
    cache.run(30)
    cache.drop(range(10))
    cache.run(10 * 3600)
    assert all(lifetimes.is_as_told(page.known) for page in cache.pages)


def test_ttl_overrules_the_headers():
    cache = KeptCache(pages(600, 30), refreshes=True, ttl=600)
    cache.run(5)
    waited, origin, _ = cache.run(12_000)
    assert (waited, origin <= 1.25) == (0, True)


@given(
    st.lists(
        st.tuples(
            st.floats(0, 10**6), st.none() | st.integers(0, 2**31),
            st.none() | st.integers(1, 2**31), st.booleans(), st.booleans(),
        ),
        max_size=8,
    ),
    st.booleans(),
)  # fmt: skip
def test_whatever_a_site_says_the_next_visit_is_neither_at_once_nor_never(answers, refreshes):
    known, now = None, 2e9
    for pause, age, told, missed, forced in answers:
        now += pause
        known = lifetimes.learn(known, Copy(now, age, told, now if missed else None, forced))
        visit = next_fetch.choose(known, next_fetch.Rules(refreshes), 0.5)
        assert 1 <= visit.due_in <= 86400
        assert visit.lapses_in > visit.due_in - 3


def test_a_broken_page_is_tried_less_and_less_often():
    waits = [next_fetch.after_a_failure(n, True, 0).due_in for n in (0, 1, 2, 9, 10, 10**6)]
    assert waits == [5, 10, 20, 2560, 3600, 3600]
