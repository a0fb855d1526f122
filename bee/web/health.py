"""/health and /metrics. They need no key, and so tell of no organisation, site or server."""

from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bee.db import schema
from bee.errors import Unavailable
from bee.frontier import registry
from bee.frontier.allocations import latest_allocation
from bee.model.states import Engine
from bee.reports.fleet import QueueStatus, read_queues
from bee.servers import Servers
from bee.web.metrics import FleetCollector

router = APIRouter()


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
        found.redis = True
    found.ok = found.postgresql and found.redis and found.workers > 0
    response.status_code = 200 if found.ok else 503
    return found


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """The whole fleet's, from Redis: scrape one API process, not each worker."""
    store = request.app.state.servers.unchecked().frontier.store
    with store.explained():
        return Response(generate_latest(FleetCollector(store)), media_type=CONTENT_TYPE_LATEST)
