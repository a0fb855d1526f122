"""A kept job's share against a model of a cache, through random histories of what may befall it."""

import random

import pytest

from bee.cache.attempts import Copy
from bee.cache.states import Verdict
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result
from bee.keep import lifetimes, share, tracking
from bee.keep.next_fetch import Rules
from bee.keep.state import KeepStats, RenewalState
from tests.support.kept_cache import KeptCache, Page

pytestmark = pytest.mark.unit
LIFE, PAGES = 6 * 3600, 100


def kept(seed, pages=PAGES):
    """With or without Age, a header's lifetime, --ttl and a refresh header, by the seed's bits."""
    has_age, is_told, has_ttl, refreshes = (bool(seed >> bit & 1) for bit in range(4))
    site = [Page(LIFE, LIFE if is_told else None, has_age) for _ in range(pages)]
    cache = KeptCache(site, refreshes, LIFE if has_ttl else None, visits_a_life=2, seed=seed)
    cache.run(600 + pages)
    return cache


def errors(cache, seconds):
    """Every 10 s. Also gives the origin's requests a second."""
    found, origin = [], 0
    for _ in range(seconds // 10):
        cache.run(10)
        found.append(abs(cache.shown() - cache.truth()))
        origin += cache.counts["origin"]
    return found, origin / seconds


def flush(cache, _):
    cache.drop(range(len(cache.pages)))
    return 60


def purge_a_section(cache, chance):
    pages = len(cache.pages)
    size = round(chance.uniform(0.15, 0.7) * pages)
    cache.drop(range(start := chance.randrange(pages - size), start + size))
    return 60 if 2 * size >= pages else 300


def outage(cache, chance):
    cache.is_down = True
    return flush(cache, chance) if chance.random() < 0.5 else 60


def deploy(cache, _):
    cache.deploy()
    return 60


@pytest.mark.parametrize("seed", range(16))
def test_the_share_follows_the_cache_through_any_history(seed):
    cache, chance = kept(seed), random.Random(seed)
    for event in chance.choices([flush, purge_a_section, outage, deploy], k=4):
        cache.run(event(cache, chance))
        found, load = errors(cache, 200)
        assert (max(found) <= 10, load <= 2) == (True, True), event
        cache.is_down = False
        cache.run(120)
        assert (cache.truth() >= 90, cache.stats.share.room) == (True, None), event
        cache.run(chance.uniform(0, 300))


@pytest.mark.parametrize("seed", [2, 7])
def test_a_site_that_takes_minutes_to_warm_again_shows_its_progress(seed):
    cache = kept(seed, pages=2000)
    cache.drop(range(600, 2000))
    cache.run(60)
    assert cache.truth() < 60
    assert max(errors(cache, 400)[0]) <= 10
    assert cache.truth() == 100


@pytest.mark.parametrize("seed", range(0, 16, 3))
def test_a_small_cache_keeps_what_matters_at_little_cost(seed):
    cache = kept(seed)
    cache.room = 41
    cache.drop(range(41, PAGES))
    cache.run(240)
    found, load = errors(cache, 300)
    assert (max(found) <= 10, load <= 0.5) == (True, True)
    assert all(page.ends_at > cache.now for page in cache.pages[:15])

    cache.room = PAGES
    cache.run(1200)
    assert (cache.stats.share.room, cache.truth()) == (None, 100)


@pytest.mark.parametrize("seed", range(0, 16, 3))
def test_a_shorter_lifetime_that_no_header_tells_is_learned(seed):
    cache = kept(seed)
    for page in cache.pages:
        page.life = 120
    cache.deploy()
    cache.run(1500)
    found, load = errors(cache, 600)
    assert sum(found) / len(found) <= 5
    assert (load <= 1.3 * PAGES / 120, cache.stats.share.room) == (True, None)


@pytest.mark.parametrize("seed", range(4))
def test_once_the_watched_copies_end_the_share_follows_each_wave_of_expiries(seed):
    site = [Page(LIFE, LIFE, has_age=bool(seed & 1)) for _ in range(PAGES)]
    cache = KeptCache(site, visits_a_life=0, seed=seed)
    cache.run(60)
    for page in site:
        page.life = 45
    cache.deploy()
    cache.run(60)
    for _ in range(80):
        cache.run(3)
        assert abs(cache.shown() - cache.truth()) <= 25


@pytest.mark.parametrize(("seed", "second"), [(0, 80), (1, 200), (2, 400)])
def test_a_second_purge_while_copies_are_watched_is_no_wave_of_expiries(seed, second):
    cache = kept(seed + 2, pages=400)
    cache.drop(range(400))
    cache.run(200)
    watched = [index for index, page in enumerate(cache.pages) if page.known.is_watched]
    cache.drop(range(second))
    cache.run(60)
    assert (len(watched), max(errors(cache, 400)[0]) <= 10) == (5, True)


def test_two_purges_of_a_section_cast_no_doubt_on_the_copies_from_an_earlier_flush():
    cache = KeptCache([Page(LIFE, LIFE) for _ in range(1000)], visits_a_life=2, seed=24)
    for wait, pages in ((3600, 1000), (1500, 60), (400, 60)):
        cache.run(wait)
        cache.drop(range(pages))
    assert max(errors(cache, 300)[0]) <= 10


@pytest.mark.parametrize("seed", [0, 1, 8])
def test_a_cache_that_is_too_small_from_the_start_is_not_taken_for_a_short_lifetime(seed):
    site = [Page(LIFE, None, has_age=bool(seed & 1)) for _ in range(PAGES)]
    cache = KeptCache(site, refreshes=seed >= 8, visits_a_life=2, seed=seed)
    cache.room = 41
    cache.run(240)
    found, load = errors(cache, 300)
    assert (max(found) <= 10, load <= 0.5, cache.stats.learned) == (True, True, {})


@pytest.mark.parametrize("seed", range(4))
def test_lifetimes_far_shorter_than_the_headers_say_are_not_taken_for_eviction(seed):
    site = [Page(life, 600, has_age=bool(seed & 1)) for life in (20, 40, 60) * 10]
    cache = KeptCache(site, refreshes=seed >= 2, visits_a_life=2, seed=seed)
    cache.run(900)
    found, _ = errors(cache, 300)
    assert (sum(found) / len(found) <= 6, cache.stats.share.room) == (True, None)


@pytest.mark.parametrize(("seed", "room"), [(0, 15), (11, 15), (0, 25), (2, 25)])
def test_a_cache_that_evicts_within_seconds_is_not_hammered(seed, room):
    cache = kept(seed)
    cache.room = room
    cache.drop(range(room, PAGES))
    cache.run(240)
    assert errors(cache, 300)[1] <= 0.5


@pytest.mark.parametrize("seed", [0, 1, 2, 8, 12])
def test_two_purges_in_a_row_are_no_eviction(seed):
    cache = kept(seed)
    for _ in range(2):
        cache.drop(range(50))
        while cache.truth() < 100:
            cache.run(1)
    cache.run(120)
    assert (cache.stats.share.room, cache.shown()) == (None, 100)


@pytest.mark.parametrize("seed", [8, 10, 11])
def test_regular_purges_leave_no_false_lifetime(seed):
    cache = kept(seed, pages=45)
    for _ in range(5):
        cache.drop(range(45)), cache.run(15)
    cache.run(1200)
    assert (errors(cache, 300)[1] <= 0.05, cache.stats.learned) == (True, {})


def test_a_healthy_site_is_checked_lightly():
    cache = kept(2)
    cache.run(1000)
    assert (cache.counts["bee"] <= 200, cache.counts["origin"]) == (True, 0)


def test_failures_count_as_recent_until_most_requests_are_good_again():
    cache = kept(2)
    cache.is_down = True
    cache.drop(range(PAGES))
    cache.run(60)
    assert share.is_failing(cache.stats.share)
    cache.is_down = False
    cache.run(60)
    assert not share.is_failing(cache.stats.share)


def test_a_result_that_is_recorded_late_has_that_much_less_to_live():
    result = Result(TaskStatus.COMPLETED, cache=Verdict.WARMED, copy=Copy(1000, 0, 60, 1000))
    before = tracking.Before(RenewalState(), is_counted=False, has_lapsed=False)
    _, fetch = tracking.record(
        KeepStats(), before, result, Rules(False), believed=0, now=1300, chance=0
    )
    assert fetch.lapses_in == -240


def test_a_max_age_that_counts_down_is_one_lifetime():
    known = lifetimes.learn(None, Copy(1000, None, 600, 1000))
    assert lifetimes.learn(known, Copy(1200, None, 400, None)).told == 600


def test_a_guess_asks_for_no_lanes():
    cache = KeptCache([Page(LIFE, None) for _ in range(PAGES)])
    cache.deploy()
    cache.run(60)
    assert (cache.stats.rate, cache.shown()) == (0, 100)
