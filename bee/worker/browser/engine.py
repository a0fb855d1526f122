"""The browser engines. A document is fetched and judged as any page is, and then rendered."""

import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress

from playwright.async_api import Error

from bee.cache.challenges import BLOCKED, is_challenge
from bee.cache.verdicts import CheckAgain
from bee.discovery.found import Kind
from bee.discovery.links import Link, find_links
from bee.discovery.priority import Place
from bee.http.failures import Failure
from bee.http.messages import FetchError, Response
from bee.jobs.grants import Completion, FrontierClient, Grant
from bee.jobs.tasks import Discoveries, EarlyResult, Result, Work
from bee.jobs.variants import browser_of
from bee.settings import Settings
from bee.urls import BadUrl, canonical
from bee.worker import answers
from bee.worker.browser.chromium import Chromium
from bee.worker.browser.rendering import Rendering
from bee.worker.browser.resources import Interrupted, Resources
from bee.worker.context import JobContext
from bee.worker.fetcher import Fetcher
from bee.worker.links import reads_pages, sort_links
from bee.worker.pages import HttpEngine


class BrowserEngine(HttpEngine):
    def __init__(
        self,
        fetcher: Fetcher,
        frontier: FrontierClient,
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        super().__init__(fetcher, frontier)
        self._chromium = Chromium(settings)
        self._resources = Resources(fetcher, frontier, stopping.is_set)

    def close(self) -> None:
        self._chromium.close()

    def wants_body(
        self, job: JobContext, work: Work, status: int, headers: Mapping[str, str]
    ) -> bool:
        return _is_document(work, headers) or super().wants_body(job, work, status, headers)

    def conclude(
        self,
        job: JobContext,
        grant: Grant,
        decision: Result | CheckAgain,
        answer: Response | FetchError,
        body: bytes,
    ) -> Completion:
        work = grant.work
        if isinstance(answer, FetchError) or not _is_document(work, answer.headers):
            return super().conclude(job, grant, decision, answer, body)
        if is_challenge(answer, body):
            blocked = Failure(BLOCKED, retryable=False, http_status=answer.status)
            return answers.completion_of(grant, answers.failed(job, work, blocked))
        # A page that fails an expectation is rendered too, or the gate would lose all it leads to.
        if not body or not isinstance(decision, Result) or answer.status >= 300:
            return answers.completion_of(grant, decision)
        rendering = Rendering(self._resources, job, work, answer, body)
        try:
            html = self._chromium.run(rendering.render(self._chromium))
        except Interrupted:
            return Completion(again=work)
        except (Error, TimeoutError) as error:
            cause = str(error).partition("\n")[0] or "the page stopped answering"
            failure = Failure(f"in the browser, {cause}", True, trace=traceback.format_exc())
            return answers.completion_of(grant, answers.failed(job, work, failure))
        return answers.completion_of(grant, decision, _discoveries(job, work, rendering, html))


def _is_document(work: Work, headers: Mapping[str, str]) -> bool:
    is_download = headers.get("content-disposition", "").lower().startswith("attachment")
    is_html = "html" in headers.get("content-type", "").lower()
    # Chromium cannot show what another browser's copy would load.
    is_rendered = work.reads_links and not browser_of(work.variant)
    return work.kind != Kind.ASSET and is_html and not is_download and is_rendered


def _discoveries(job: JobContext, work: Work, rendering: Rendering, html: str) -> Discoveries:
    links = find_links(
        html.encode(errors="replace"),
        work.next_url,
        "text/html; charset=utf-8",
        pages=reads_pages(job, work),
        assets=job.spec.assets,
    )
    for url in rendering.navigations if reads_pages(job, work) else ():
        with suppress(BadUrl):
            links.append(Link(canonical(url), Place.BODY, False))
    # What is both loaded and linked, such as a prefetched page, is a page to render in its turn.
    pages = {link.url for link in links if not link.is_asset}
    loaded = {url: result for url, result in rendering.loaded.items() if url not in pages}
    links = [link for link in links if link.url not in loaded]
    links += [Link(url, Place.BODY, True, rendering.uses[url]) for url in loaded]
    discoveries = sort_links(job, work, links)
    discoveries.early_results.extend(
        EarlyResult(page.url, work.variant, result)
        for page in discoveries.pages
        if (result := loaded.get(page.url))
    )
    return discoveries
