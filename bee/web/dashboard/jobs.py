"""The page of jobs: a form for a new one, and a search of all."""

import re
import secrets
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from hashlib import sha256
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse

from bee.cache.visitors import PROFILES
from bee.errors import BeeError, InvalidInput
from bee.jobs.states import JobStatus
from bee.reports import search
from bee.reports.search import JobSearch
from bee.tiers import Tier
from bee.urls import BadUrl, canonical, domain_of, with_scheme
from bee.web.dashboard.rendering import Field, Posted, Text, Visit
from bee.web.problems import status_of

_JOBS = 20
router = APIRouter()


@dataclass(frozen=True, slots=True)
class _NewJob:
    target: str = ""
    tier: str = Tier.MEDIUM
    min_warm: str = ""
    keep: bool = False
    profile: list[str] = field(default_factory=list)
    more: str = ""


@router.get("/jobs")
def listing(
    visit: Visit,
    site: Text = "",
    status: Text = "",
    since: Text = "",
    until: Text = "",
    before: Text = "",
) -> Response:
    return _jobs(visit, JobSearch(site, status, _day(since), _day(until), before), _NewJob())


@router.post("/jobs")
def create_job(
    visit: Posted,
    target: Field = "",
    tier: Field = Tier.MEDIUM,
    min_warm: Field = "",
    keep: Field = "",
    profile: Annotated[list[str] | None, Form()] = None,
    more: Field = "",
    once: Field = "",
) -> Response:
    form = _NewJob(target, tier, min_warm, bool(keep), profile or [], more)
    options: dict[str, Any] = {"tier": tier, "keep": form.keep, "profile": form.profile}
    options["min_warm"] = min_warm.strip() or None
    if once:  # So that a double click makes one job.
        options["idempotency_key"] = f"dashboard:{sha256(ascii((once, form)).encode()).hexdigest()}"
    try:
        visit.bee.warm(target.strip(), **options | _more_options(more))
    except BeeError as error:
        return _jobs(visit, JobSearch(), form, status_of(error), str(error))
    return RedirectResponse("/jobs", 303)


def _jobs(
    visit: Visit, asked: JobSearch, form: _NewJob, status: int = 200, error: str | None = None
) -> Response:
    ids = visit.run(search.find_jobs, replace(asked, site=_site(asked.site)), _JOBS + 1)
    return visit.render(
        "jobs.html",
        status,
        error=error,
        form=form,
        once=secrets.token_hex(8),
        tiers=list(Tier),
        profiles=list(PROFILES),
        search=asked,
        statuses=[search.KEPT, search.REFRESH, *JobStatus],
        jobs=visit.summaries(ids[:_JOBS]),
        older=ids[_JOBS - 1] if len(ids) > _JOBS else None,
        targets=visit.run(search.targets, ids),
    )


def _more_options(text: str) -> dict[str, Any]:
    try:
        options = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(
            f"More options: write each as `name = value`. {error}.", "more"
        ) from None
    if taken := sorted(options.keys() & {"self", "target"}):
        raise InvalidInput(f"More options: {taken[0]} is no option.", "more")
    return options


def _site(text: str) -> str:
    """People paste URLs, and type in Unicode what is stored in Punycode."""
    if "://" in text or not text.isascii():
        with suppress(BadUrl):
            return domain_of(canonical(with_scheme(text)))
    return re.sub(r"^www\.|/.*", "", text.strip().lower())


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InvalidInput("A date is written as 2030-01-31.", "date") from None
