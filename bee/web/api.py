"""The routes under /v1. Each acts through a client that sees only the key's organisation."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from bee.client.bee import RemoteBee
from bee.client.servers import Servers
from bee.errors import NotAllowed
from bee.jobs.dead_letters import DeadLetter
from bee.jobs.options import Options, Text
from bee.jobs.results import Filter
from bee.jobs.states import JobStatus
from bee.reports.summary import JobSummary, ResultRow
from bee.reports.task_rows import Position
from bee.sites.schedule_rows import Schedule
from bee.sites.status import SiteStatus
from bee.tenants.accounts import digest_of
from bee.tenants.organisations import owner_of_key

_T = TypeVar("_T")
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class NewJob(Options):
    """A site, sitemap or page, and the options of `bee warm`."""

    target: Text | None = Field(
        None, examples=["https://example.com/"], description="Or give `page`."
    )


class NewSchedule(NewJob):
    every: float | None = Field(None, description="Seconds. Give this or `cron`.")
    cron: Text | None = Field(None, examples=["30 4 * * *"])
    timezone: Text = "UTC"


class Edit(BaseModel):
    """Pages that were edited."""

    model_config = ConfigDict(extra="forbid")

    page: Text | list[Text] = Field(examples=[["https://example.com/news/42"]])
    site: Text | None = Field(None, description="With this, a path will do for a URL.")


class Page(BaseModel):
    next: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


class Jobs(Page):
    jobs: list[JobSummary]


class Results(Page):
    results: list[ResultRow]


class DeadLetters(Page):
    dead_letters: list[DeadLetter]


class Schedules(Page):
    schedules: list[Schedule]


class Sites(BaseModel):
    sites: list[SiteStatus]


class Problem(BaseModel):
    error: str
    field: str | None = None


class _Caller(NamedTuple):
    bee: RemoteBee
    only_site: str | None


def _caller(request: Request, bearer: _Bearer) -> _Caller:
    servers: Servers = request.app.state.servers
    with servers.use() as (database, _):
        owner = bearer and database.run(owner_of_key, digest_of(bearer.credentials))
    if not isinstance(owner, tuple):
        message = "Send a valid key, as `Authorization: Bearer KEY`."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    return _Caller(RemoteBee(servers, owner[0]), owner[1])


Caller = Annotated[_Caller, Depends(_caller)]


def _client(caller: Caller) -> RemoteBee:
    if caller.only_site is not None:
        raise NotAllowed(f"This key can only refresh {caller.only_site}.")
    return caller.bee


Client = Annotated[RemoteBee, Depends(_client)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Number = Annotated[int, Path(ge=1, lt=2**63)]
NumberCursor = Annotated[int | None, Query(ge=1, lt=2**63)]
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem} for status in (400, 401, 403, 404, 409, 413, 422, 429, 503)
}
router = APIRouter(prefix="/v1", responses=_PROBLEMS)


def _page(
    items: Sequence[_T], limit: int, cursor: Callable[[_T], object]
) -> tuple[list[_T], str | None]:
    """`items` holds one more than the limit if there is another page."""
    return list(items[:limit]), str(cursor(items[limit - 1])) if len(items) > limit else None


@router.post("/jobs", status_code=201)
def create_job(bee: Client, body: NewJob) -> JobSummary:
    return bee.warm(**body.model_dump(exclude_unset=True)).status()


@router.post("/refresh", status_code=202)
def refresh(caller: Caller, body: Edit) -> JobSummary:
    if caller.only_site and body.site not in (None, caller.only_site):
        raise NotAllowed(f"This key can only refresh {caller.only_site}.")
    return caller.bee.refresh(body.page, site=caller.only_site or body.site).status()


@router.get("/sites")
def list_sites(bee: Client, name: Text | None = None) -> Sites:
    return Sites(sites=bee.sites(name))


@router.get("/jobs")
def list_jobs(
    bee: Client,
    limit: Limit = 50,
    cursor: Annotated[str | None, Query(pattern="^[0-9a-f]{12}$")] = None,
    domain: Text | None = None,
    status: JobStatus | None = None,
) -> Jobs:
    found = bee.jobs(limit + 1, before=cursor, domain=domain, status=status)
    jobs, following = _page(found, limit, lambda job: job.id)
    return Jobs(jobs=bee.statuses(jobs), next=following)


@router.get("/jobs/{job_id}")
def get_job(bee: Client, job_id: str) -> JobSummary:
    return bee.job(job_id).status()


@router.get("/jobs/{job_id}/results")
def list_results(
    bee: Client,
    job_id: str,
    only: Filter | None = None,
    limit: Limit = 100,
    cursor: Annotated[str, Query(pattern="^[0-9]{1,10}-[0-9]{1,4}$")] = "0-0",
) -> Results:
    found = bee.page_of_results(job_id, Position(*map(int, cursor.split("-"))), limit + 1, only)
    rows, following = _page(found, limit, lambda row: "{}-{}".format(*row[0]))
    return Results(results=[row for _, row in rows], next=following)


@router.post("/jobs/{job_id}/pause")
def pause_job(bee: Client, job_id: str) -> JobSummary:
    return bee.job(job_id).pause()


@router.post("/jobs/{job_id}/resume")
def resume_job(bee: Client, job_id: str) -> JobSummary:
    return bee.job(job_id).resume()


@router.post("/jobs/{job_id}/cancel")
def cancel_job(bee: Client, job_id: str) -> JobSummary:
    return bee.job(job_id).cancel()


@router.post("/jobs/{job_id}/retry")
def retry_all_dead_letters_of_job(bee: Client, job_id: str) -> JobSummary:
    job = bee.job(job_id)
    job.retry_dead_letters()
    return job.status()


@router.get("/dead-letters")
def list_dead_letters(
    bee: Client, job: str | None = None, limit: Limit = 50, cursor: NumberCursor = None
) -> DeadLetters:
    found = bee.dead_letters(job, limit=limit + 1, before=cursor)
    letters, following = _page(found, limit, lambda letter: letter.id)
    return DeadLetters(dead_letters=letters, next=following)


@router.get("/dead-letters/{letter_id}")
def get_dead_letter(bee: Client, letter_id: Number) -> DeadLetter:
    return bee.dead_letter(letter_id)


@router.post("/dead-letters/{letter_id}/retry")
def retry_dead_letter(bee: Client, letter_id: Number) -> JobSummary:
    return bee.retry_dead_letter(letter_id).status()


@router.post("/schedules", status_code=201)
def create_schedule(bee: Client, body: NewSchedule) -> Schedule:
    return bee.add_schedule(**body.model_dump(exclude_unset=True))


@router.get("/schedules")
def list_schedules(bee: Client, limit: Limit = 50, cursor: NumberCursor = None) -> Schedules:
    found, following = _page(bee.schedules(limit + 1, before=cursor), limit, lambda one: one.id)
    return Schedules(schedules=found, next=following)


@router.delete("/schedules/{schedule_id}", status_code=204)
def remove_schedule(bee: Client, schedule_id: Number) -> None:
    bee.remove_schedule(schedule_id)
