"""Rests here are minutes long, so that no outcome depends on how fast the test runs."""

from collections import Counter

import pytest
import redis

from bee.jobs.job_views import QueuedJob
from bee.jobs.retry import MAX_CRASHES
from bee.leader.feeder import feed
from bee.scheduler.client import UNUSED, Intent
from bee.scheduler.feedback import Feedback, Signal
from tests.support.frontier import ManualConsumers


@pytest.fixture
def consumers(records):
    return ManualConsumers(records)


def test_all_jobs_on_a_domain_share_its_three_lanes(consumers):
    consumers.open(9), consumers.open(9, host="www.example.test")
    assert [bool(consumers.take()) for _ in range(5)] == [True, True, True, False, False]


def test_a_lane_rests_after_its_response(consumers):
    job = consumers.open(9, cooldown=600)
    for grant in [consumers.take() for _ in range(3)]:
        consumers.finish(grant)
    assert consumers.take() is None
    assert consumers.state(job).blocker == "domain_delay"


def test_a_lane_that_made_no_request_needs_no_cooldown(consumers):
    consumers.open(9, cooldown=600, concurrency=1)
    consumers.finish(consumers.take(), UNUSED)
    assert consumers.take()


def test_a_crawl_delay_leaves_one_lane_even_to_ultra(consumers):
    job = consumers.open(9, delay=600, tier="ultra", concurrency=10, cooldown=0)
    grant = consumers.take("ultra")
    assert consumers.take("ultra") is None
    consumers.finish(grant)
    assert consumers.take("ultra") is None
    assert (consumers.state(job).lanes, consumers.state(job).cooldown) == (1, 600)


def test_retry_after_pauses_the_whole_domain_and_no_other(consumers):
    job = consumers.open(9)
    grants = [consumers.take() for _ in range(2)]
    for grant in grants:
        consumers.finish(grant, Feedback(Signal.THROTTLED, pause=600))
    consumers.open(9, tier="high")
    other = consumers.open(9, host="other.test")
    assert consumers.take("high") is None
    assert consumers.take().lease.job_queue.job_id == other
    assert consumers.state(job).cooldown == pytest.approx(0.4), (
        "two refusals at once are one warning"
    )


def test_repeated_errors_slow_a_site_and_successes_restore_it(consumers):
    job = consumers.open(60, cooldown=0, concurrency=30)
    grants = [consumers.take() for _ in range(26)]
    for grant in grants[:20]:
        consumers.finish(grant, Feedback(Signal.FAILED))
    down = consumers.state(job)
    assert (down.lanes, down.cooldown, down.down_for is not None) == (1, 5, True)
    for grant in grants[20:]:
        consumers.finish(grant)
    assert (consumers.state(job).lanes, consumers.state(job).cooldown) == (30, 0)


def test_organisations_get_equal_time_and_then_their_jobs(consumers):
    consumers.records.sql("INSERT INTO organisations (name) VALUES ('small')")
    big = [consumers.open(30, host=f"big{n}.test", cooldown=0) for n in range(5)]
    small = consumers.open(30, host="small.test", cooldown=0, organisation="small")
    served = Counter()
    for _ in range(20):
        grant = consumers.take()
        served[grant.lease.job_queue.job_id] += 1
        consumers.finish(grant, Feedback(Signal.OK))
    assert served == {small: 10} | dict.fromkeys(big, 2)


def test_a_hold_stops_every_tier_but_ultra(consumers):
    consumers.open(9, tier="high")
    ultra = consumers.open(9, host="urgent.test", tier="ultra")
    consumers.records.frontier.set_preemptions({ultra: True})
    assert consumers.take("high") is None
    assert consumers.take("ultra")
    consumers.records.frontier.set_preemptions({ultra: False})
    assert consumers.take("high")


def test_a_queue_never_runs_more_consumers_than_its_quota(consumers):
    consumers.open(9, concurrency=9)
    consumers.redis.hset("bee:quota", "http.medium", 2)
    assert [bool(consumers.take()) for _ in range(3)] == [True, True, False]


def test_all_tiers_together_never_run_more_consumers_than_the_total(consumers):
    consumers.open(9), consumers.open(9, host="other.test", tier="low")
    consumers.redis.hset("bee:quota", "total", 2)
    assert [bool(consumers.take(tier)) for tier in ("medium", "low", "low")] == [True, True, False]


def test_a_message_that_was_never_booked_retires(consumers):
    consumers.open(9)
    assert consumers.frontier.step("http.medium", "duplicate", Intent.ARRIVE) == (None, [])


def test_a_long_wait_is_no_countdown(consumers):
    consumers.open(9, delay=600)
    consumers.finish(consumers.take())
    assert consumers.arrive() == (None, [])


def test_stale_news_cannot_undo_a_pause(consumers):
    job = consumers.open(9)
    running = consumers.records.job(job, QueuedJob)
    consumers.records.sql("UPDATE jobs SET status = 'paused', state_version = state_version + 1")
    consumers.records.frontier.sync([consumers.records.job(job, QueuedJob), running])
    assert consumers.take() is None


def test_keys_of_another_format_are_discarded_and_no_others(records):
    kept = {"bee:metrics", "bee:bucket:1", "bee:unacked", "theirs"}
    old = {"bee:server": "a run id", **{f"bee:domain:{n}": 1 for n in range(1200)}}
    records.store.redis.mset(old | dict.fromkeys(kept, 1))
    records.store.recognise_server()
    assert set(records.store.redis.keys()) == kept | {"bee:server"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"worker": "a"}, "missing lease_ms"), ({"worker": "a", "ms": 1}, "unknown argument ms")],
)
def test_a_script_checks_its_named_arguments(records, arguments, cause):
    with pytest.raises(redis.ResponseError, match=cause):
        records.store.run("lead", **arguments)


@pytest.mark.parametrize(("crashes", "at_once"), [(1, 2), (MAX_CRASHES - 1, 1)])
def test_only_tasks_on_their_last_chance_wait_for_another_sites(consumers, crashes, at_once):
    records = consumers.records
    jobs = [records.add_job(1, host=host) for host in ("hung.test", "healthy.test")]
    records.sql("UPDATE tasks SET crashes = :crashes RETURNING 1", crashes=crashes)
    records.frontier.sync([records.job(job, QueuedJob) for job in jobs])
    feed(records.frontier, records.database, "epoch", {}, 30)
    assert sum(bool(consumers.take()) for _ in jobs) == at_once
