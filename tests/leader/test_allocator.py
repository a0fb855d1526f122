from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bee.db.health import ConnectionUse
from bee.leader import allocator
from bee.scheduler.metrics import Metrics
from bee.scheduler.queues import JobQueue
from bee.scheduler.registry import WorkerInfo
from bee.settings import Settings
from tests.scheduler.test_scaling import JOB_QUEUE

SHARES = {"http.high": 0.7, "http.medium": 0.2, "http.low": 0.1}


@pytest.mark.parametrize("consumers", [1, 3, 4])
def test_remainders_rotate_fairly_when_rounds_slow_down_between_changes(
    records, monkeypatch, consumers
):
    now = 1000
    monkeypatch.setattr(allocator, "time", SimpleNamespace(monotonic=lambda: now, time=lambda: now))
    load = {"memory_use": 0, "connections_in_use": 0, "connection_budget": 1}
    worker = WorkerInfo(id="w", group="w", capacity=consumers, limits={"http": 50}, **load)
    states = {
        JobQueue(f"{queue}{n}"): replace(JOB_QUEUE, queue=queue, domain=f"{queue}{n}")
        for queue in SHARES
        for n in range(3)
    }
    tested = allocator.Allocator(records.store, Settings(), Metrics())
    held, pause = Counter(), 0.15
    for _ in range(600):
        before = tested.quotas
        tested.allocate([], states, [worker], ConnectionUse(0, 1))
        pause = min(2 * pause, 1) if tested.quotas == before else 0.15
        held.update({queue: pause * tested.quotas[queue] for queue in SHARES})
        now += pause
    assert {queue: held[queue] / held.total() for queue in SHARES} == pytest.approx(
        SHARES, abs=0.02
    )
