"""What every page of the dashboard shares: its templates, its form token and its files."""

import hmac
import re
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.resources import files
from typing import Annotated, Any, Concatenate, Literal, ParamSpec, TypeVar
from urllib.parse import urlencode, urlsplit

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from bee.client.bee import RemoteBee
from bee.client.job import Job
from bee.client.servers import Servers
from bee.embedded.login import FLOWER_PATH
from bee.reports.html import template_environment
from bee.reports.summary import JobSummary, Warmth
from bee.tenants import organisations
from bee.text import duration, from_now
from bee.web.dashboard.wording import for_the_page
from bee.web.guards import require_own_form, session

_P = ParamSpec("_P")
_T = TypeVar("_T")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'",
    "Cache-Control": "no-store",
}
_STORABLE = r"^[^\x00]*$"
_templates = template_environment("bee.web")
_templates.filters |= {
    "duration": duration,
    "clock": lambda at: f"{datetime.fromtimestamp(at, UTC):%H:%M:%S}",
    "moment": lambda at: f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
    "warmth": Warmth.of,
    "from_now": from_now,
    "worded": for_the_page,
}
_templates.globals["url"] = lambda path, **query: (
    f"{path}?{urlencode({name: value for name, value in query.items() if value})}".rstrip("?")
)
router = APIRouter()


def page(request: Request, name: str, status: int = 200, **values: Any) -> Response:
    flower = request.app.state.servers.settings.flower_url or f"{FLOWER_PATH}/"
    text = _templates.get_template(name).render(flower=flower, path=request.url.path, **values)
    return HTMLResponse(text, status, _HEADERS)


class _Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.servers: Servers = request.app.state.servers
        self.bee = RemoteBee(self.servers, None)

    def run(
        self, step: Callable[Concatenate[sa.Connection, _P], _T], *args: _P.args, **named: _P.kwargs
    ) -> _T:
        with self.servers.use() as (database, _):
            return database.run(step, *args, **named)

    def summaries(self, ids: list[str]) -> list[JobSummary]:
        return self.bee.statuses([Job(self.bee, job_id) for job_id in ids])

    def form_token(self) -> str:
        """The token comes from a secret in the database, so all API processes agree."""
        secret = self.run(organisations.named, organisations.OPERATOR).webhook_secret
        return hmac.new(secret.encode(), b"dashboard form", "sha256").hexdigest()

    def render(self, name: str, status: int = 200, **values: Any) -> Response:
        return page(self.request, name, status, token=self.form_token(), **values)

    def back(self) -> Response:
        """Redirect to the page that held the form, with its filters."""
        came_from = urlsplit(self.request.headers.get("referer", ""))
        path = "/" + came_from.path.lstrip("/\\")
        return RedirectResponse(f"{path}?{came_from.query}".rstrip("?"), 303)


Visit = Annotated[_Visit, Depends()]
Field = Annotated[str, Form()]
Text = Annotated[str, Query(max_length=1000, pattern=_STORABLE)]


def _posted(visit: Visit, token: Field = "") -> _Visit:
    require_own_form(visit.request, token, visit.form_token())
    return visit


Posted = Annotated[_Visit, Depends(_posted)]


@router.get(f"{FLOWER_PATH}/")
def to_flower(request: Request) -> Response:
    """Reached only if no proxy serves Flower at this path. The cookie holds on its port too."""
    host = re.sub(r":\d+$", "", request.headers.get("host", ""))
    url = f"http://{host}:{request.app.state.servers.settings.flower_port}{FLOWER_PATH}/"
    return RedirectResponse(url, 303, session(request, FLOWER_PATH))


@router.get("/bee.css")
def stylesheet() -> Response:
    charts = files("bee.web").joinpath("static", "uPlot.min.css").read_text()
    return Response(
        charts + _templates.get_template("dashboard.css").render(), media_type="text/css"
    )


@router.get("/{name}.js")
def script(name: Literal["live", "idiomorph.min", "chart", "uPlot.iife.min"]) -> Response:
    text = files("bee.web").joinpath("static", f"{name}.js").read_bytes()
    return Response(text, media_type="text/javascript")
