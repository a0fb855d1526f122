"""What a page's links add to its job."""

from collections.abc import Mapping
from dataclasses import replace

from bee.cache import causes
from bee.cache.headers import read_cache
from bee.cache.states import HELD, CacheState, Verdict
from bee.discovery import unlisted
from bee.discovery.actions import is_action, without_session
from bee.discovery.found import Found, Kind, LeftOut, Omission
from bee.discovery.links import Link, find_links, has_links
from bee.discovery.outlines import Outline, fingerprint_of, outline_of, short_key
from bee.discovery.priority import Place, link_priority
from bee.discovery.scope import is_trap
from bee.discovery.scripts import script_loads
from bee.http.messages import Response
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Discoveries, Result, Work
from bee.tiers import Engine
from bee.urls import is_home, origin_of
from bee.worker.context import JobContext

CRAWL_MAX_DEPTH = 20
_DEEPEST_UNLISTED = 10_000
_LIMITS = (None, LeftOut.MAX_DEPTH, LeftOut.TRAP)
"""Other reasons to leave out a link are no news in a job that goes by its sitemaps."""
_ASSET_DEPTH = 5
"""Stylesheets may import each other this much deeper than the deepest page."""


def reads_scripts(job: JobContext) -> bool:
    return job.spec.assets and job.spec.engine == Engine.HTTP


def reads_pages(job: JobContext, work: Work) -> bool:
    return work.kind == Kind.CRAWL or (work.kind == Kind.PAGE and job.spec.takes_unlisted)


def wants_outline(job: JobContext, work: Work) -> bool:
    return job.spec.keeps_outlines and work.kind != Kind.ASSET and not work.variant


def with_outline(
    job: JobContext,
    work: Work,
    found: Discoveries | None,
    result: Result,
    page: tuple[Response, bytes] | None = None,
) -> Discoveries | None:
    """Add the outline of a finished task, unless its answer says nothing of what the page is."""
    if not (wants_outline(job, work) and work.reads_links) or causes.OLD in (result.reason or ""):
        return found
    if target := result.redirects and result.redirects[-1]:
        urls = (target,) * (not job.scope.refusal(target))
        keys = tuple(map(short_key, urls))
        outline = Outline(work.url, fingerprint_of(target.encode()), keys, (), urls, is_gone=True)
    elif result.http_status in (404, 410):
        outline = Outline(work.url, is_gone=True)
    elif result.status != TaskStatus.COMPLETED:
        return found
    elif page and result.cache in HELD:
        response, body = page
        outline = outline_of(
            work.url,
            body,
            response.headers.get("content-type", "html"),
            lambda url: not (job.scope.refusal(url) or is_action(url)),
        )._replace(is_signed=read_cache(response.headers).state == CacheState.HIT)
    else:
        outline = Outline(work.url)
    outline = outline if job.spec.refresh_of is not None else outline._replace(urls=())
    return replace(found or Discoveries(), outline=outline)


def unless_unlisted(job: JobContext, work: Work, result: Result) -> Result:
    """Nobody named a linked page, so a dead link or a cart does not count against the job."""
    if causes.OLD in (result.reason or ""):
        return result
    if (
        job.spec.refresh_of is not None
        and result.http_status in (404, 410)
        and not result.failed_at
    ):
        return Result(TaskStatus.SKIPPED, causes.UNPUBLISHED, result.http_status)
    if work.kind != Kind.PAGE or not work.depth:
        return result
    is_dead = result.status == TaskStatus.FAILED and 400 <= (result.http_status or 0) < 500
    is_cold = result.cache in (Verdict.UNCACHEABLE, Verdict.NOT_WARMING, Verdict.UNKNOWN)
    if not (is_dead or is_cold) or result.failed_at:
        return result
    cause = (result.reason or "").removesuffix(causes.LEFT_ALONE)
    return Result(TaskStatus.SKIPPED, f"{causes.UNLISTED} ({cause})", result.http_status)


def links_wanted_in(job: JobContext, work: Work, headers: Mapping[str, str]) -> bool:
    assets = job.spec.assets
    return (assets or reads_pages(job, work)) and has_links(
        headers.get("content-type", ""), assets=assets
    )


def discoveries_in(
    job: JobContext, work: Work, response: Response, body: bytes
) -> Discoveries | None:
    """Links travel with the result, so that a page is never done while its links are lost."""
    if response.status >= 300:  # A page that fails --expect still leads to others.
        return None
    links = find_links(
        body,
        work.next_url,
        response.headers.get("content-type", ""),
        pages=reads_pages(job, work),
        assets=job.spec.assets,
    )
    discoveries = sort_links(job, work, links)
    if reads_scripts(job):
        loads = script_loads(body, work.next_url, page_origin(work), response.headers)
        discoveries.script_loads.extend(
            load
            for load in loads
            if not load.url or (job.may_load(load.url) and job.robots.first.allows(load.url))
        )
    return discoveries


def page_origin(work: Work) -> str:
    """A stylesheet asks for its fonts in the name of the page that uses it."""
    return (work.use and work.use.origin) or origin_of(work.next_url)


def refusal_of(job: JobContext, url: str, is_asset: bool) -> LeftOut | None:
    if not is_asset:
        return job.scope.refusal(url)
    if not job.warms_assets_at(url):
        return LeftOut.OUT_OF_SCOPE if job.may_load(url) else LeftOut.ASSET_HOST
    # --include picks pages; the assets of those pages come with them.
    return LeftOut.EXCLUDED if job.scope.excludes(url) else None


def sort_links(job: JobContext, work: Work, links: list[Link]) -> Discoveries:
    """Each link becomes a page of the job, or is left out for a reason."""
    discoveries = Discoveries()
    depth = work.depth + 1
    # Pagination is a long chain, and unlisted pages have a limit of their own.
    deepest = (
        _DEEPEST_UNLISTED
        if job.spec.takes_unlisted and work.kind != Kind.CRAWL
        else CRAWL_MAX_DEPTH
    )
    max_depth = deepest if job.spec.max_depth is None else job.spec.max_depth
    from_home = work.depth == 0 and (is_home(work.url) or is_home(work.next_url))
    for written, place, is_asset, use in links:
        url = without_session(written)
        refusal = refusal_of(job, url, is_asset)
        if url == work.next_url:
            continue
        if not refusal and is_action(url):
            refusal = LeftOut.ACTION
        if not refusal and place == Place.NOFOLLOW:
            refusal = LeftOut.NOFOLLOW
        if not refusal and is_trap(url):
            refusal = LeftOut.TRAP
        if not refusal and depth > max_depth + _ASSET_DEPTH * is_asset:
            refusal = LeftOut.MAX_DEPTH
        is_unlisted = not is_asset and work.kind == Kind.PAGE
        if is_unlisted and (refusal not in _LIMITS or not unlisted.is_a_page(url, work.next_url)):
            continue
        if refusal:
            discoveries.omissions.append(Omission(url, refusal))
        else:
            priority = link_priority(work.priority, from_home, place)
            kind = Kind.ASSET if is_asset else Kind.PAGE if is_unlisted else Kind.CRAWL
            use = use and use._replace(origin=use.origin or page_origin(work))
            discoveries.pages.append(Found(url, priority, kind, depth, work.next_url, use))
            if url != written:
                discoveries.omissions.append(Omission(url, LeftOut.SESSION_ID))
    return discoveries
