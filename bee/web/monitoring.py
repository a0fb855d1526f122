"""/health and /metrics. They need no key, and so tell of no domain, URL or server.

A label is from a closed vocabulary, or is a name that the operator gave to a site or organisation.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, product
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from bee.cache.states import Verdict
from bee.client.servers import Servers
from bee.db import schema
from bee.db.database import Database
from bee.errors import Unavailable
from bee.jobs.frontier import Frontier
from bee.jobs.states import JobStatus, TaskStatus
from bee.reports.fleet import QueueStatus, read_queues
from bee.scheduler import registry
from bee.scheduler.allocations import latest_allocation
from bee.scheduler.metrics import BUCKETS, SUM, Totals, bucket_counts, totals
from bee.scheduler.queues import DISCOVERY, TIER_QUEUES, WaitReason
from bee.scheduler.scaling import Decision, ScalingReason
from bee.scheduler.store import RedisStore
from bee.sites import listing
from bee.tiers import Engine

router = APIRouter()
_BY_QUEUE = ["engine", "tier"]
_OUTCOMES = (*Verdict, TaskStatus.FAILED, TaskStatus.SKIPPED)


@dataclass(slots=True, kw_only=True)
class Health:
    ok: bool = False
    postgresql: bool = False
    """Reachable, and with this Bee's schema."""
    redis: bool = False
    beat: bool = False
    workers: int = 0
    engines: dict[str, int]
    """Workers by the engine that they serve."""
    queues: dict[str, QueueStatus]


@router.head("/health", include_in_schema=False)
@router.get("/health", responses={503: {"model": Health}})
def health(request: Request, response: Response) -> Health:
    """503 when no job could run."""
    servers: Servers = request.app.state.servers
    found = Health(engines={}, queues={})
    database, frontier = servers.unchecked()
    with suppress(Unavailable):
        database.run(schema.require_current)
        found.postgresql = True
    with suppress(Unavailable), frontier.store.explained():
        workers = registry.live_workers(frontier.store)
        found.workers = len(workers)
        found.engines = {e: sum(e in worker.limits for worker in workers) for e in Engine}
        found.beat = registry.is_beat_alive(frontier.store)
        found.queues = read_queues(frontier.store, latest_allocation(frontier.store))
        frontier.store.require_room()
        found.redis = True
    found.ok = found.postgresql and found.redis and found.workers > 0
    response.status_code = 200 if found.ok else 503
    return found


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """The whole fleet's: scrape one API process, not each worker."""
    database, frontier = request.app.state.servers.unchecked()
    with frontier.store.explained():
        text = generate_latest(FleetCollector(frontier.store))
    with suppress(Unavailable):
        text += generate_latest(SiteCollector(database, frontier))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


class SiteCollector(Collector):
    """For the sites of `bee apply`, each once its first pass or run has ended."""

    def __init__(self, database: Database, frontier: Frontier) -> None:
        self._database = database
        self._frontier = frontier

    def collect(self) -> Iterable[Metric]:
        self._database.run(schema.require_current)
        judged = [
            (job, site.row.min_warm)
            for site in self._database.run(listing.read, self._frontier)
            if site.row.site_id and site.row.mode != "manual" and (job := site.summary)
            if (job.kept_since or job.status.ended) and job.status != JobStatus.CANCELLED
        ]
        jobs = [job for job, _ in judged]
        for name, text, percents in (
            ("warm", "Tasks that are proven warm.", [job.warm_percent or 0 for job in jobs]),
            ("visits_warm", "Visits to warm pages.", [job.visits_warm_percent for job in jobs]),
            ("min_warm", "The site's min_warm.", [gate for _, gate in judged]),
        ):
            values = {
                (job.organisation, job.site): percent / 100
                for job, percent in zip(jobs, percents, strict=True)
                if percent is not None
            }
            yield _gauge(f"site_{name}_ratio", text, ["organisation", "site"], values)


class FleetCollector(Collector):
    def __init__(self, store: RedisStore) -> None:
        self._store = store

    def collect(self) -> Iterable[Metric]:
        yield from self._levels()
        yield from _counters(totals(self._store))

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


def _counters(counts: Totals) -> Iterator[Metric]:
    decisions = CounterMetricFamily(
        "bee_scaling_decisions", "Evaluations by the allocator.", labels=["decision", "reason"]
    )
    for pair in product(Decision, ScalingReason):
        decisions.add_metric(pair, counts.get(("scaling_decisions", *pair), 0))
    pages = CounterMetricFamily("bee_pages", "Finished tasks.", labels=[*_BY_QUEUE, "verdict"])
    for (queue, labels), outcome in product(TIER_QUEUES.items(), _OUTCOMES):
        pages.add_metric((*labels, outcome), counts.get(("pages", queue, outcome), 0))
    errors = CounterMetricFamily("bee_errors", "Failed requests.", labels=["engine", "kind"])
    for (name, *kind), count in counts.items():
        if name == "errors":
            errors.add_metric(kind, count)
    yield from (decisions, pages, errors)
    yield _histogram(counts, "consumer_lifetime", "From a consumer's first turn to its last.")
    yield _histogram(
        counts, "waiting_duration", "Before a job's next request.", "reason", WaitReason
    )
    yield _histogram(counts, "request_duration", "Of an answer.", "engine", (*Engine, DISCOVERY))


def _gauge(name: str, text: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"bee_{name}", text, labels=labels)
    for label_values, value in values.items():
        gauge.add_metric(label_values, value)
    return gauge


def _histogram(
    counts: Totals, name: str, text: str, label: str = "", values: Iterable[str] = ()
) -> Metric:
    histogram = HistogramMetricFamily(f"bee_{name}_seconds", text, labels=[label] if label else [])
    bounds = [*map(floatToGoString, BUCKETS), "+Inf"]
    series: list[tuple[str, ...]] = [(value,) for value in values] or [()]
    for labels in series:
        running = accumulate(bucket_counts(counts, name, *labels))
        total = counts.get((name, *labels, SUM), 0)
        histogram.add_metric(labels, list(zip(bounds, running, strict=True)), total)
    return histogram
