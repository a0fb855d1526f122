"""Prometheus metrics. Every label comes from a closed vocabulary."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, product
from typing import Any

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from bee.frontier import metrics, registry
from bee.frontier.allocations import latest_allocation
from bee.frontier.store import RedisStore
from bee.model.queues import DISCOVERY, TIER_QUEUES
from bee.model.states import Engine, TaskStatus, Verdict, WaitReason
from bee.policy.scaling import Decision, ScalingReason
from bee.reports.fleet import read_queues

_BY_QUEUE = ["engine", "tier"]
_OUTCOMES = (*Verdict, TaskStatus.FAILED, TaskStatus.SKIPPED)


class FleetCollector(Collector):
    def __init__(self, store: RedisStore) -> None:
        self._store = store

    def collect(self) -> Iterable[Metric]:
        yield from self._levels()
        yield from _totals(metrics.totals(self._store))

    def _levels(self) -> Iterator[Metric]:
        workers = registry.live_workers(self._store)
        allocation = latest_allocation(self._store)
        queues = read_queues(self._store, allocation)
        quotas = allocation.quotas if allocation and workers else {}
        waiting = allocation.waiting if allocation else {}
        active = sum(queue.active for queue in queues.values())
        allowed = sum(quotas.get(queue, 0) for queue in TIER_QUEUES)
        for name, text, values in (
            ("active_consumers", "Consumers in a turn.", {q: s.active for q, s in queues.items()}),
            ("consumer_quota", "Consumers allowed.", {q: quotas.get(q, 0) for q in queues}),
            ("queue_depth", "Tasks not yet started.", {q: s.waiting for q, s in queues.items()}),
            ("broker_messages", "Messages in Celery.", {q: s.messages for q, s in queues.items()}),
        ):
            yield _gauge(name, text, _BY_QUEUE, {TIER_QUEUES[q]: n for q, n in values.items()})
        limits = {(engine,): registry.engine_limit(workers, engine) for engine in Engine}
        yield _gauge("consumer_limit", "Consumers that workers can host.", ["engine"], limits)
        waits = {(reason,): waiting.get(reason, 0) for reason in WaitReason}
        yield _gauge("tasks_waiting_by_reason", "Tasks that wait.", ["reason"], waits)
        single = {
            ("beat_alive", "1 if beat is running."): int(registry.is_beat_alive(self._store)),
            ("workers", "Live workers."): len(workers),
            ("utilisation_ratio", "Active over allowed consumers."): active / max(allowed, 1),
            ("db_pool_use_ratio", "Of the fullest worker's shared connections."): max(
                (w.connections_in_use / w.connection_budget for w in workers), default=0
            ),
        }
        if allocation:
            single |= {
                ("consumer_ceiling", "The most consumers for these jobs."): allocation.ceiling,
                ("db_connections", "In use on the whole server."): allocation.connections,
                ("db_max_connections", "The server's limit."): allocation.max_connections,
            }
        for (name, text), value in single.items():
            yield GaugeMetricFamily(f"bee_{name}", text, value)


def _totals(totals: metrics.Totals) -> Iterator[Metric]:
    decisions = CounterMetricFamily(
        "bee_scaling_decisions", "Evaluations by the allocator.", labels=["decision", "reason"]
    )
    for pair in product(Decision, ScalingReason):
        decisions.add_metric(pair, totals.get(("scaling_decisions", *pair), 0))
    pages = CounterMetricFamily("bee_pages", "Finished tasks.", labels=[*_BY_QUEUE, "verdict"])
    for (queue, labels), outcome in product(TIER_QUEUES.items(), _OUTCOMES):
        pages.add_metric((*labels, outcome), totals.get(("pages", queue, outcome), 0))
    errors = CounterMetricFamily("bee_errors", "Failed requests.", labels=["engine", "kind"])
    for (name, *kind), count in totals.items():
        if name == "errors":
            errors.add_metric(kind, count)
    yield from (decisions, pages, errors)
    yield _histogram(totals, "consumer_lifetime", "From a consumer's first turn to its last.")
    yield _histogram(
        totals, "waiting_duration", "Before a job's next request.", "reason", WaitReason
    )
    yield _histogram(totals, "request_duration", "Of an answer.", "engine", (*Engine, DISCOVERY))


def _gauge(name: str, text: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"bee_{name}", text, labels=labels)
    for label_values, value in values.items():
        gauge.add_metric(label_values, value)
    return gauge


def _histogram(
    totals: metrics.Totals, name: str, text: str, label: str = "", values: Iterable[str] = ()
) -> Metric:
    histogram = HistogramMetricFamily(f"bee_{name}_seconds", text, labels=[label] if label else [])
    bounds = [*map(floatToGoString, metrics.BUCKETS), "+Inf"]
    series: list[tuple[str, ...]] = [(value,) for value in values] or [()]
    for labels in series:
        counts = accumulate(metrics.bucket_counts(totals, name, *labels))
        total = totals.get((name, *labels, metrics.SUM), 0)
        histogram.add_metric(labels, list(zip(bounds, counts, strict=True)), total)
    return histogram
