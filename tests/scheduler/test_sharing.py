"""Rates here are on a simulated clock, so none depends on how fast the test runs."""

import pytest

from bee.scheduler.feedback import Signal
from tests.support.simulation import Simulation

DEFAULT_RATE = 3 / 0.22


@pytest.fixture
def fleet(simulated_store):
    return Simulation(simulated_store)


@pytest.mark.parametrize("latency", [1.5, 30])
@pytest.mark.parametrize("org", [1, 2])
def test_a_healthy_job_keeps_its_speed_beside_twenty_slow_sites(simulated_store, org, latency):
    fleet = Simulation(simulated_store, consumers=25)
    healthy = fleet.add_job()
    for number in range(20):
        fleet.add_job(f"sick{number}.test", org=org, latency=latency)
        fleet.run(0.013)
    assert fleet.rates(12, healthy)[0] > 0.8 * DEFAULT_RATE


@pytest.mark.parametrize(("org", "lanes"), [(1, 0.8), (2, 2.5)])
def test_a_site_that_answers_slowly_is_served_beside_more_that_hang_than_fit(fleet, org, lanes):
    fleet.store.redis.hset("bee:quota", "slow.http.medium", 15)
    for number in range(8):
        fleet.add_job(f"sick{number}.test", org=org, latency=30).signal = Signal.FAILED
    cold = fleet.add_job(latency=1.5)
    fleet.run(40)
    rates = fleet.rates(120, *fleet.jobs.values())
    assert rates[-1] > lanes / (cold.latency + cold.cooldown)
    assert all(rates)


def test_jobs_share_consumers_by_time_and_not_by_requests(fleet):
    quick = fleet.add_job("a.test", lanes=9, cooldown=0, latency=0.1)
    slow = fleet.add_job("b.test", lanes=9, cooldown=0, latency=0.5)
    rates = fleet.rates(20, quick, slow)
    assert rates[0] * quick.latency == pytest.approx(rates[1] * slow.latency, rel=0.15)


@pytest.mark.parametrize(("lanes", "cooldown"), [(3, 0.5), (1, 0.2), (1, 3)])
def test_a_gentle_high_job_gets_its_share_of_a_busy_domain(fleet, lanes, cooldown):
    low = fleet.add_job(tier="low")
    fleet.run(1)
    high = fleet.add_job(tier="high", lanes=lanes, cooldown=cooldown)
    rates = fleet.rates(40, high, low)
    assert rates[0] > 0.8 * lanes / (cooldown + 0.02)
    assert rates[1] > 0.07 * DEFAULT_RATE


@pytest.mark.parametrize(("tier", "share"), [("high", 7 / 8), ("low", 1 / 2)])
def test_a_gentle_job_takes_no_more_than_its_share_of_the_time(fleet, tier, share):
    brisk, gentle = fleet.add_job(tier=tier), fleet.add_job(tier="low", lanes=1, cooldown=2)
    rates = fleet.rates(60, brisk, gentle)
    assert rates[0] > 0.85 * share * DEFAULT_RATE
    assert rates[1] > 0.6 * (1 - share) / 2.5


def test_a_job_with_no_rest_hands_its_lane_over(fleet):
    low = fleet.add_job(tier="low", lanes=1, cooldown=0, latency=0.5)
    fleet.run(1)
    high = fleet.add_job(tier="high", lanes=1, cooldown=0, latency=0.5)
    assert fleet.rates(40, high, low) == pytest.approx([2 * 7 / 8, 2 / 8], rel=0.15)


def test_nobody_is_held_up_for_a_rest_of_minutes(fleet):
    brisk, _ = fleet.add_job(tier="low"), fleet.add_job(tier="high", lanes=1, cooldown=600)
    assert fleet.rates(10, brisk)[0] > 0.95 * DEFAULT_RATE


@pytest.mark.parametrize("how", ["cancel", "ultra"])
def test_a_long_turn_is_cut_short(fleet, how):
    waiting, gentle = fleet.add_job(tier="low"), fleet.add_job(tier="high", lanes=1, cooldown=20)
    fleet.run(10)
    assert fleet.rates(1, waiting) == [0]
    if how == "cancel":
        fleet.cancel(gentle)
    else:
        waiting = fleet.add_job(tier="ultra")
    assert fleet.rates(0.5, waiting)[0] > 0


def test_a_job_whose_pages_hang_leaves_its_domain_to_others_half_the_time(fleet):
    _, healthy = fleet.add_job(org=2, latency=5), fleet.add_job()
    assert fleet.rates(60, healthy)[0] > 0.4 * DEFAULT_RATE


@pytest.mark.parametrize(
    ("signal", "pause"), [(Signal.THROTTLED, 3600), (Signal.THROTTLED, 0), (Signal.FAILED, 0)]
)
def test_one_organisations_refusals_and_failures_slow_no_other(fleet, signal, pause):
    refused, other = fleet.add_job(org=2), fleet.add_job()
    refused.signal, refused.pause = signal, pause
    fleet.run(15)
    rates = fleet.rates(20, refused, other)
    assert rates[0] < 0.7
    assert rates[1] > 0.8 * DEFAULT_RATE


def test_a_slowed_organisation_recovers_beside_a_busy_one(fleet):
    slowed, _ = fleet.add_job(org=2), fleet.add_job()
    slowed.signal = Signal.FAILED
    fleet.run(30)
    slowed.signal = Signal.OK
    fleet.run(15)
    assert fleet.rates(10, slowed)[0] > 0.4 * DEFAULT_RATE


def test_a_failing_job_leaves_its_organisations_gentler_job_room(fleet):
    failing, gentle = fleet.add_job(cooldown=0), fleet.add_job(cooldown=2)
    failing.signal = Signal.FAILED
    fleet.run(30)
    assert fleet.rates(60, gentle)[0] > 0.05


def test_an_overloaded_site_is_asked_once_by_each_further_organisation(fleet):
    for org in (1, 2, 3):
        job = fleet.add_job(org=org)
        job.signal, job.pause = Signal.THROTTLED, 600
        fleet.run(5)
    assert [len(job.starts) for job in fleet.jobs.values()] == [3, 1, 1]
