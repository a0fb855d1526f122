"""Rests here are minutes long, so that no outcome depends on how fast the test runs."""

from collections import Counter

import pytest

from bee.frontier.client import UNUSED, Intent
from bee.model.jobs import QueuedJob
from bee.policy.retry import Feedback, Signal
from tests.support.frontier import Hand


@pytest.fixture
def hand(records):
    return Hand(records)


def test_all_jobs_on_a_domain_share_its_three_lanes(hand):
    hand.open(9), hand.open(9, host="www.example.test")
    assert [bool(hand.take()) for _ in range(5)] == [True, True, True, False, False]


def test_a_lane_rests_after_its_response(hand):
    job = hand.open(9, cooldown=600)
    for grant in [hand.take() for _ in range(3)]:
        hand.finish(grant)
    assert hand.take() is None
    assert hand.state(job).blocker == "domain_delay"


def test_a_lane_that_made_no_request_needs_no_rest(hand):
    hand.open(9, cooldown=600, concurrency=1)
    hand.finish(hand.take(), UNUSED)
    assert hand.take()


def test_a_gentle_job_slows_itself_and_nobody_else(hand):
    gentle = hand.open(9, concurrency=1, cooldown=600)
    hand.finish(hand.take())
    brisk = hand.open(9, cooldown=0)
    assert [hand.take().lease.stream.job_id for _ in range(3)] == [brisk] * 3
    assert hand.state(gentle).in_flight == 0


def test_a_crawl_delay_leaves_one_lane_even_to_ultra(hand):
    job = hand.open(9, delay=600, tier="ultra", concurrency=10, cooldown=0)
    grant = hand.take("ultra")
    assert hand.take("ultra") is None
    hand.finish(grant)
    assert hand.take("ultra") is None
    assert (hand.state(job).lanes, hand.state(job).rest) == (1, 600)


def test_retry_after_pauses_the_whole_domain_and_no_other(hand):
    job = hand.open(9)
    grants = [hand.take() for _ in range(2)]
    for grant in grants:
        hand.finish(grant, Feedback(Signal.THROTTLED, pause=600))
    hand.open(9, tier="high")
    other = hand.open(9, host="other.test")
    assert hand.take("high") is None
    assert hand.take().lease.stream.job_id == other
    assert hand.state(job).rest == pytest.approx(0.4), "two refusals at once are one warning"


def test_repeated_errors_slow_a_site_and_successes_restore_it(hand):
    job = hand.open(60, cooldown=0, concurrency=30)
    grants = [hand.take() for _ in range(26)]
    for grant in grants[:20]:
        hand.finish(grant, Feedback(Signal.FAILED))
    down = hand.state(job)
    assert (down.lanes, down.rest, down.down_for is not None) == (1, 5, True)
    for grant in grants[20:]:
        hand.finish(grant)
    assert (hand.state(job).lanes, hand.state(job).rest) == (30, 0)


def test_organisations_take_turns_and_then_their_jobs(hand):
    hand.records.sql("INSERT INTO organisations (name) VALUES ('small')")
    big = [hand.open(30, host=f"big{n}.test", cooldown=0) for n in range(5)]
    small = hand.open(30, host="small.test", cooldown=0, organisation="small")
    served = Counter()
    for _ in range(20):
        grant = hand.take()
        served[grant.lease.stream.job_id] += 1
        hand.finish(grant)
    assert served == {small: 10} | dict.fromkeys(big, 2)


def test_a_hold_stops_every_tier_but_ultra(hand):
    hand.open(9, tier="high")
    ultra = hand.open(9, host="urgent.test", tier="ultra")
    hand.records.frontier.set_holds({ultra: True})
    assert hand.take("high") is None
    assert hand.take("ultra")
    hand.records.frontier.set_holds({ultra: False})
    assert hand.take("high")


def test_a_queue_never_runs_more_consumers_than_its_quota(hand):
    hand.open(9, concurrency=9)
    hand.redis.hset("bee:quota", "http.medium", 2)
    assert [bool(hand.take()) for _ in range(3)] == [True, True, False]


def test_all_tiers_together_never_run_more_consumers_than_the_total(hand):
    hand.open(9), hand.open(9, host="other.test", tier="low")
    hand.redis.hset("bee:quota", "total", 2)
    assert [bool(hand.take(tier)) for tier in ("medium", "low", "low")] == [True, True, False]


def test_a_message_that_was_never_booked_retires(hand):
    hand.open(9)
    assert hand.frontier.step("http.medium", "duplicate", Intent.ARRIVE) == (None, None)


def test_a_long_wait_is_no_countdown(hand):
    hand.open(9, delay=600)
    hand.finish(hand.take())
    assert hand.arrive() == (None, None)
    assert hand.calls == []


def test_stale_news_cannot_undo_a_pause(hand):
    job = hand.open(9)
    running = hand.records.job(job, QueuedJob)
    hand.records.sql("UPDATE jobs SET status = 'paused', revision = revision + 1")
    hand.records.frontier.sync([hand.records.job(job, QueuedJob), running])
    assert hand.take() is None
