"""The operator's dashboard, rendered on the server."""

import hmac
import time
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse

from bee.client.bee import RemoteBee
from bee.client.job import Job
from bee.db import job_views, organisations
from bee.errors import BeeError
from bee.frontier.allocations import SAMPLE_SECONDS, SAMPLES, recent_decisions, recent_samples
from bee.model.states import Tier
from bee.reports.html import html_lines, template_environment
from bee.reports.text import duration
from bee.servers import Servers
from bee.web.guards import admit_operator, require_own_form
from bee.web.problems import status_of

_SHOWN = 20
_REPORT_IN_PLACE = 50_000
"""Tasks. A larger job's report takes seconds, so it is behind a link."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'",
    "Cache-Control": "no-store",
}
_templates = template_environment("bee.web")
_templates.filters |= {
    "duration": duration,
    "clock": lambda at: f"{datetime.fromtimestamp(at, UTC):%H:%M:%S}",
}
router = APIRouter(dependencies=[Depends(admit_operator)], include_in_schema=False)


class _Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.servers: Servers = request.app.state.servers
        self.bee = RemoteBee(self.servers, None)

    def form_token(self) -> str:
        """From a secret in the database, so that every API process gives the same."""
        with self.servers.use() as (database, _):
            secret = database.run(organisations.named, organisations.OPERATOR).webhook_secret
        return hmac.new(secret.encode(), b"dashboard form", "sha256").hexdigest()

    def render(self, name: str, status: int = 200, **values: Any) -> Response:
        settings = self.servers.settings
        host = urlsplit(str(self.request.url)).netloc.removesuffix(f":{self.request.url.port}")
        flower = settings.flower_url or f"http://{host}:{settings.flower_port}/"
        page = _templates.get_template(name).render(
            token=self.form_token(), flower=flower, **values
        )
        return HTMLResponse(page, status, _HEADERS)

    def overview(self, status: int = 200, error: str | None = None, target: str = "") -> Response:
        with self.servers.use() as (database, frontier):
            live = database.run(job_views.newest_unended, _SHOWN)
            samples = recent_samples(frontier.store)
            decisions = recent_decisions(frontier.store)[:8]
        ids = dict.fromkeys([*live, *(job.id for job in self.bee.jobs(_SHOWN))])
        return self.render(
            "overview.html",
            status,
            error=error,
            target=target,
            tiers=list(Tier),
            jobs=self.bee.statuses([Job(self.bee, job_id) for job_id in ids]),
            fleet=self.bee.fleet(),
            columns=[((time.time() - s.at) / SAMPLE_SECONDS, s.shares) for s in samples],
            width=SAMPLES,
            decisions=decisions,
            letters=self.bee.dead_letters(limit=_SHOWN),
        )

    def act(self, token: str, action: Callable[[], object], target: str = "") -> Response:
        require_own_form(self.request, token, self.form_token())
        try:
            action()
        except BeeError as error:
            return self.overview(status_of(error), str(error), target)
        return RedirectResponse("/", 303)


Visit = Annotated[_Visit, Depends()]
Field = Annotated[str, Form()]


@router.get("/")
def overview(visit: Visit) -> Response:
    return visit.overview()


@router.get("/bee.css")
def stylesheet() -> Response:
    return Response(_templates.get_template("dashboard.css").render(), media_type="text/css")


@router.get("/live.js")
def script() -> Response:
    return Response(_templates.get_template("live.js").render(), media_type="text/javascript")


@router.get("/jobs/{job_id}")
def job_page(visit: Visit, job_id: str) -> Response:
    job = visit.bee.job(job_id)
    summary = job.status()
    report = job.report() if summary.tasks["total"] <= _REPORT_IN_PLACE else None
    letters = visit.bee.dead_letters(job_id, limit=_SHOWN)
    return visit.render("job.html", job=summary, report=report, letters=letters)


@router.get("/jobs/{job_id}/report.html")
def whole_report(visit: Visit, job_id: str) -> Response:
    job = visit.bee.job(job_id)
    lines = html_lines(job.report(), job.results())
    # In batches, as each piece of a streamed answer costs a hop between threads.
    pieces = iter(lambda: "".join(f"{line}\n" for line in islice(lines, 1000)), "")
    return StreamingResponse(pieces, media_type="text/html")


@router.post("/jobs")
def create_job(
    visit: Visit, target: Field = "", tier: Field = "medium", token: Field = ""
) -> Response:
    return visit.act(token, lambda: visit.bee.warm(target.strip(), tier=tier), target)


@router.post("/jobs/{job_id}/{action}")
def steer_job(
    visit: Visit, job_id: str, action: Literal["pause", "resume", "cancel"], token: Field = ""
) -> Response:
    return visit.act(token, lambda: getattr(visit.bee.job(job_id), action)())


@router.post("/dead-letters/{letter_id}/retry")
def retry_dead_letter(visit: Visit, letter_id: int, token: Field = "") -> Response:
    return visit.act(token, lambda: visit.bee.retry_dead_letter(letter_id))
