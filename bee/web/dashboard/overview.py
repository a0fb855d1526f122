"""The first page: a form, kept sites, a search of all jobs, and the fleet."""

import re
import secrets
import time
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
from bee.keep import warmth
from bee.reports import search
from bee.reports.search import JobSearch
from bee.scheduler.allocations import (
    SAMPLE_SECONDS,
    SAMPLES,
    is_ultra_preempting,
    recent_decisions,
    recent_samples,
)
from bee.tiers import Tier
from bee.urls import BadUrl, canonical, domain_of, with_scheme
from bee.web.dashboard.rendering import Field, Posted, Text, Visit
from bee.web.problems import status_of

_JOBS = 20
_KEPT = 12
_LETTERS = 5
router = APIRouter()


@dataclass(frozen=True, slots=True)
class _NewJob:
    target: str = ""
    tier: str = Tier.MEDIUM
    min_warm: str = ""
    keep: bool = False
    profile: list[str] = field(default_factory=list)


@router.get("/")
def overview(
    visit: Visit,
    site: Text = "",
    status: Text = "",
    since: Text = "",
    until: Text = "",
    before: Text = "",
) -> Response:
    return _overview(visit, JobSearch(site, status, _day(since), _day(until), before), _NewJob())


@router.post("/jobs")
def create_job(
    visit: Posted,
    target: Field = "",
    tier: Field = Tier.MEDIUM,
    min_warm: Field = "",
    keep: Field = "",
    profile: Annotated[list[str] | None, Form()] = None,
    once: Field = "",
) -> Response:
    form = _NewJob(target, tier, min_warm, bool(keep), profile or [])
    options: dict[str, Any] = {"tier": tier, "keep": form.keep, "profile": form.profile}
    options["min_warm"] = min_warm.strip() or None
    if once:  # So that a double click makes one job.
        options["idempotency_key"] = f"dashboard:{sha256(ascii((once, form)).encode()).hexdigest()}"
    try:
        visit.bee.warm(target.strip(), **options)
    except BeeError as error:
        return _overview(visit, JobSearch(), form, status_of(error), str(error))
    return RedirectResponse("/", 303)


def _overview(
    visit: Visit, asked: JobSearch, form: _NewJob, status: int = 200, error: str | None = None
) -> Response:
    with visit.servers.use() as (_, frontier):
        samples = recent_samples(frontier.store)
        decisions = recent_decisions(frontier.store)[:8]
        is_preempted = is_ultra_preempting(frontier.store)
    ids = visit.run(search.find_jobs, replace(asked, site=_site(asked.site)), _JOBS + 1)
    kept = visit.run(search.coldest_kept_jobs, _KEPT + 1) if asked == JobSearch() else []
    return visit.render(
        "overview.html",
        status,
        error=error,
        form=form,
        once=secrets.token_hex(8),
        tiers=list(Tier),
        profiles=list(PROFILES),
        search=asked,
        statuses=[search.KEPT, search.REFRESH, *JobStatus],
        kept=visit.summaries(kept[:_KEPT]),
        has_more_kept=len(kept) > _KEPT,
        history=visit.run(warmth.of, kept),
        periods=warmth.PERIODS,
        jobs=visit.summaries(ids[:_JOBS]),
        older=ids[_JOBS - 1] if len(ids) > _JOBS else None,
        targets=visit.run(search.targets, ids + kept),
        fleet=visit.bee.fleet(),
        is_preempted=is_preempted,
        columns=[((time.time() - s.at) / SAMPLE_SECONDS, s.shares) for s in samples],
        width=SAMPLES,
        decisions=decisions,
        letters=visit.bee.dead_letters(limit=_LETTERS),
    )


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
