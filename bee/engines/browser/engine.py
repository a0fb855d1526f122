"""The browser engines. A document is fetched and judged as any page is, and then rendered."""

import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress

from playwright.async_api import Error

from bee.discovery.links import Link, find_links
from bee.engines import visits
from bee.engines.browser.chromium import Chromium
from bee.engines.browser.rendering import Rendering
from bee.engines.browser.resources import Interrupted, Resources
from bee.engines.exchange import Exchange
from bee.engines.pages import HttpEngine
from bee.model.http import FetchError, Response
from bee.model.states import TaskStatus
from bee.model.urls import BadUrl, canonical
from bee.model.work import Finds, Kind, Result, Sighting, Work
from bee.policy.challenges import BLOCKED, is_challenge
from bee.policy.priority import Place
from bee.policy.retry import Failure
from bee.scheduling.briefings import Briefing
from bee.scheduling.lanes import Grant, Lanes, Report
from bee.settings import Settings


class BrowserEngine(HttpEngine):
    def __init__(
        self, exchange: Exchange, lanes: Lanes, settings: Settings, stopping: threading.Event
    ) -> None:
        super().__init__(exchange, lanes)
        self._chromium = Chromium(settings)
        self._resources = Resources(exchange, lanes, stopping.is_set)

    def close(self) -> None:
        self._chromium.close()

    def wants_body(
        self, briefing: Briefing, work: Work, status: int, headers: Mapping[str, str]
    ) -> bool:
        return _is_document(work, headers) or super().wants_body(briefing, work, status, headers)

    def conclude(
        self, briefing: Briefing, grant: Grant, answer: Response | FetchError, body: bytes
    ) -> Report:
        work = grant.work
        if isinstance(answer, FetchError) or not _is_document(work, answer.headers):
            return super().conclude(briefing, grant, answer, body)
        if is_challenge(answer, body):
            blocked = Failure(BLOCKED, retryable=False, http_status=answer.status)
            return visits.report_of(grant, visits.failed(briefing, work, blocked))
        decision = visits.decide(briefing, work, answer)
        if not body or not isinstance(decision, Result) or decision.status != TaskStatus.COMPLETED:
            return visits.report_of(grant, decision)
        rendering = Rendering(self._resources, briefing, work, answer, body)
        try:
            html = self._chromium.run(rendering.render(self._chromium))
        except Interrupted:
            return Report(again=work)
        except (Error, TimeoutError) as error:
            cause = str(error).partition("\n")[0] or "the page stopped answering"
            failure = Failure(f"in the browser, {cause}", True, trace=traceback.format_exc())
            return visits.report_of(grant, visits.failed(briefing, work, failure))
        return visits.report_of(grant, decision, _finds(briefing, work, rendering, html))


def _is_document(work: Work, headers: Mapping[str, str]) -> bool:
    is_download = headers.get("content-disposition", "").lower().startswith("attachment")
    is_html = "html" in headers.get("content-type", "").lower()
    return work.kind != Kind.ASSET and is_html and not is_download


def _finds(briefing: Briefing, work: Work, rendering: Rendering, html: str) -> Finds:
    links = find_links(
        html.encode(errors="replace"),
        work.next_url,
        "text/html; charset=utf-8",
        pages=work.kind == Kind.CRAWL,
        assets=briefing.plan.assets,
    )
    for url in rendering.navigations if work.kind == Kind.CRAWL else ():
        with suppress(BadUrl):
            links.append(Link(canonical(url), Place.BODY, False))
    # What is both loaded and linked, such as a prefetched page, is a page to render in its turn.
    pages = {link.url for link in links if not link.is_asset}
    loaded = {url: result for url, result in rendering.loaded.items() if url not in pages}
    finds = visits.sort_links(briefing, work, links + [Link(u, Place.BODY, True) for u in loaded])
    finds.sightings.extend(
        Sighting(page.url, work.variant, result)
        for page in finds.pages
        if (result := loaded.get(page.url))
    )
    return finds
