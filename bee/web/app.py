"""The web application, and running it."""

import os
import socket
import threading

import structlog
import tenacity
import uvicorn
from fastapi import FastAPI

from bee.client.servers import Servers
from bee.embedded.login import Login
from bee.errors import InvalidInput, Unavailable
from bee.jobs import networks
from bee.logs import configure_logs
from bee.settings import Settings
from bee.version import VERSION
from bee.web import api, dashboard, monitoring
from bee.web.dashboard.rendering import page
from bee.web.guards import BodyLimit
from bee.web.problems import answer_errors

_CONNECTIONS = 3
_log = structlog.get_logger(__name__)


def create_app(settings: Settings) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(title="Bee", version=VERSION, docs_url=None, redoc_url=None)
    app.state.servers = Servers(settings, _CONNECTIONS).until_down()
    app.state.login = Login.of(settings)
    app.add_middleware(BodyLimit)
    answer_errors(app, page)
    for router in (api.router, monitoring.router, dashboard.router):
        app.include_router(router)
    return app


def serve(settings: Settings) -> None:
    configure_logs(as_json=settings.log_format == "json")
    app = create_app(settings)
    config = uvicorn.Config(app, log_config=None, access_log=False)
    with listen(settings.host, settings.api_port) as listener:
        _log.info(f"Dashboard: {app.state.login.link(settings.host, settings.api_port)}")
        # In a thread, as /health must answer while PostgreSQL does not.
        threading.Thread(target=_apply_networks, args=(app.state.servers,), daemon=True).start()
        uvicorn.Server(config).run([listener])


@tenacity.retry(retry=tenacity.retry_if_exception_type(Unavailable), wait=tenacity.wait_fixed(1))
def _apply_networks(servers: Servers) -> None:
    """BEE_ALLOW_NETWORKS also holds for the jobs and schedules that were made under another."""
    with servers.use() as (database, _):
        database.run(networks.allow_only, servers.settings.allow_networks)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InvalidInput(
            f"Cannot listen on {host}:{port} ({os.strerror(error.errno or 0)}): "
            "choose another with --port, BEE_API_PORT or BEE_FLOWER_PORT."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
