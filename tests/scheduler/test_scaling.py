from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.scaling import SHRINK_AFTER, Load, ceiling, demand, scale

pytestmark = pytest.mark.unit

JOB_QUEUE = JobQueueState(
    queue="http.medium",
    domain="example.test",
    blocker="domain_delay",
    buffered=6,
    continuing=0,
    in_flight=0,
    is_requesting=False,
    claimed=6,
    is_shared=False,
    failure_seconds=None,
    failed_pages=0,
    failed_retries=0,
    starts_in=0,
    idle_for=0,
    drained=False,
    lanes=3,
    cooldown=0.2,
    latency=0.4,
    quiet_for=0,
    paused_for=0,
    backing_off=False,
    down_for=None,
)
CALM = Load(
    current=9, ceiling=25, demand=9, backlog=500, spare_for=0, connection_use=0, memory_use=0
)
counts = st.integers(0, 100)
loads = st.builds(
    Load,
    current=counts,
    ceiling=st.integers(1, 100),
    demand=counts,
    backlog=st.integers(0, 10**6),
    spare_for=st.floats(0, 60),
    connection_use=st.floats(0, 1),
    memory_use=st.floats(0, 1),
)


@pytest.mark.parametrize(
    ("jobs", "expected"), [(0, 3), (1, 3), (3, 9), (5, 15), (7, 21), (8, 25), (90, 25)]
)
def test_the_ceiling_is_three_a_job_and_takes_the_cap_within_one_step(jobs, expected):
    assert ceiling([3] * jobs, per_job=3, least=3, cap=25) == expected


def test_a_job_with_more_lanes_raises_the_ceiling():
    assert ceiling([10, 1], per_job=3, least=3, cap=25) == 13


def test_a_backlog_behind_crawl_delays_needs_one_consumer():
    delayed = [
        replace(JOB_QUEUE, domain=f"{n}.test", lanes=1, cooldown=10, latency=0.02)
        for n in range(45)
    ]
    assert demand(delayed) == 1


def test_jobs_on_one_domain_need_no_more_than_its_lanes():
    assert demand([JOB_QUEUE] * 40) == 3


@pytest.mark.parametrize(
    "change", [{"blocker": "paused"}, {"paused_for": 60}, {"buffered": 0, "drained": True}]
)
def test_work_that_cannot_start_needs_no_consumer(change):
    assert demand([replace(JOB_QUEUE, **change)]) == 0


def test_a_hanging_request_does_not_take_the_only_consumer():
    quick = replace(JOB_QUEUE, lanes=1, cooldown=10, latency=0.01)
    assert demand([replace(quick, domain="hung.test", in_flight=1, quiet_for=5), quick]) == 2


@given(loads)
def test_the_count_stays_under_the_ceiling_and_work_always_gets_a_consumer(load):
    scaled = scale(load)
    assert min(load.demand, 1) <= scaled.consumers <= load.ceiling
    change = scaled.consumers - load.current
    assert scaled.decision == (
        "no_change" if not change else "scale_up" if change > 0 else "scale_down"
    )


@given(loads)
def test_it_grows_at_once_unless_under_pressure(load):
    if max(load.connection_use, load.memory_use) < 0.9:
        assert scale(load).consumers >= min(load.demand, load.ceiling)
    else:
        assert scale(load).consumers <= max(load.current, 1)


@pytest.mark.parametrize(
    ("change", "consumers", "reason"),
    [
        ({"demand": 20}, 20, "backlog"),
        ({"current": 25, "demand": 60}, 25, "at_max_workers"),
        ({"demand": 20, "connection_use": 0.9}, 9, "db_connection_limit"),
        ({"demand": 20, "memory_use": 0.95}, 9, "memory_threshold"),
        ({"demand": 1}, 9, "domain_limited"),
        ({"demand": 1, "spare_for": SHRINK_AFTER}, 4, "domain_limited"),
        ({"backlog": 9}, 9, "sufficient_capacity"),
        ({"demand": 0, "backlog": 0}, 9, "no_pending_tasks"),
    ],
)
def test_every_decision_has_its_reason(change, consumers, reason):
    scaled = scale(replace(CALM, **change))
    assert (scaled.consumers, scaled.reason) == (consumers, reason)
