"""The first page, which lists the sites, and each site's own page."""

from collections import Counter
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse, RedirectResponse

from bee.cache.visitors import LABELS
from bee.check import fixes
from bee.client.bee import RemoteBee
from bee.errors import BeeError, NotFound
from bee.jobs import job_views
from bee.jobs.job_views import SampledJob
from bee.jobs.submission import Submitter
from bee.reports import search, statistics
from bee.scheduler import registry
from bee.sites import controls, history, listing, receivers
from bee.sites.history import SCALES, Point, Scale
from bee.sites.listing import Site
from bee.sites.status import SiteState
from bee.text import storable
from bee.web.dashboard.rendering import Field, Posted, Text, Visit
from bee.web.problems import status_of

_SITES = 40
_RUNS = 8
_COLD_PAGES = 10
_SPARKLINE = Scale(SCALES["day"].seconds, SCALES["week"].span)
_OF_JOBS = {"site", "status", "since", "until", "before"}
Charted = Literal["day", "week", "month"]
router = APIRouter()


@router.get("/")
def first_page(
    visit: Visit, find: Text = "", state: Text = "", start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    if _OF_JOBS.intersection(visit.request.query_params):  # A link to a search of jobs.
        return RedirectResponse(f"/jobs?{visit.request.url.query}", 308)
    with visit.servers.use() as (database, frontier):
        sites = database.run(listing.read, frontier)
        has_workers = bool(registry.live_workers(frontier.store))
        has_beat = registry.is_beat_alive(frontier.store)
    part = find.strip().lower().split("://")[-1].partition("/")[0].removeprefix("www.")
    found = [one for one in sites if part in f"{one.row.name or ''} {one.row.domain}".lower()]
    chosen = [one for one in found if state in ("", one.status.state)]
    shown = chosen[start : start + _SITES]
    counts = Counter(one.status.state for one in found)
    return visit.render(
        "sites.html",
        sites=shown,
        counts={one: counts[one] for one in SiteState},
        has_any=bool(sites),
        history=visit.run(history.points, [one.row.key for one in shown], _SPARKLINE),
        troubled={one.site_id for one in visit.run(receivers.failing) if one.site_id},
        has_workers=has_workers,
        has_beat=has_beat,
        find=find,
        state=state,
        start=start,
        step=_SITES,
        total=len(chosen),
    )


@router.get("/sites/{key}")
def site_page(visit: Visit, key: str, period: Charted = "day", checking: bool = False) -> Response:
    return _site_page(visit, _find(visit, key), period, checking=checking)


@router.get("/sites/{key}/history")
def chart_data(visit: Visit, key: str, period: Charted = "day") -> Response:
    points = visit.run(history.points, [key := storable(key)], SCALES[period])[key]
    columns = dict(zip(Point._fields, zip(*points, strict=True), strict=True))
    return JSONResponse(columns, headers={"Cache-Control": "no-store"})


@router.get("/sites/{key}/cold")
def cold_pages(visit: Visit, key: str) -> Response:
    """This part reads every task, so the site's page loads it separately."""
    site = _find(visit, key)
    rows = visit.run(statistics.coldest, site.row.job_id, _COLD_PAGES) if site.row.job_id else []
    return visit.render("site_cold.html", site=site, rows=rows)


@router.post("/sites/{key}/refresh")
def refresh(visit: Posted, key: str, page: Field = "") -> Response:
    site = _find(visit, key)
    address = page.strip()
    if address.startswith("/") and not site.row.name and site.row.job_id:
        [job] = visit.run(job_views.by_ids, SampledJob, [site.row.job_id])
        address = job.origin + address
    try:
        made = RemoteBee(visit.servers, site.row.organisation).refresh(address, site=site.row.name)
    except BeeError as error:
        return _site_page(visit, site, "day", status_of(error), error=str(error), page=page)
    return RedirectResponse(f"/jobs/{made.id}", 303)


@router.post("/sites/{key}/{action}")
def steer(visit: Posted, key: str, action: Literal["check", "pause", "resume"]) -> Response:
    row = _find(visit, key).row
    with visit.servers.use() as (database, frontier):
        if action == "check":
            job_id = database.run(controls.check_now, row)
        else:
            job_id = database.run(controls.set_paused, row, action == "pause")
        Submitter(database, frontier, visit.servers.settings).announce_changes(job_id)
    return RedirectResponse(f"/sites/{quote(key)}{'?checking=1' * (action == 'check')}", 303)


def _find(visit: Visit, key: str) -> Site:
    with visit.servers.use() as (database, frontier):
        found = database.run(listing.read, frontier, name=storable(key))
    if site := next((one for one in found if one.row.key == key), None):
        return site
    raise NotFound(f"There is no site {key[:100]!r} any more.")


def _site_page(
    visit: Visit,
    site: Site,
    period: Charted,
    status: int = 200,
    *,
    checking: bool = False,
    error: str | None = None,
    page: str = "",
) -> Response:
    row = site.row
    runs = visit.run(search.runs_of, row.organisation_id, row.domain, row.name, _RUNS)
    sampled = visit.run(job_views.by_ids, SampledJob, [row.job_id] if row.job_id else [])
    troubles = visit.run(receivers.failing) if row.site_id else []
    return visit.render(
        "site.html",
        status,
        site=site,
        period=period,
        periods=visit.run(history.periods, row.key, row.mode),
        troubles=[one for one in troubles if one.site_id == row.site_id],
        labels=LABELS,
        fix=next((fixes.for_sections(job.sections, job.varies) for job in sampled), None),
        runs=visit.summaries(runs),
        targets=visit.run(search.targets, runs),
        checking=checking,
        error=error,
        page=page,
    )
