"""One page in the browser, from its document to its settled HTML."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from playwright.async_api import BrowserContext, Error, Page, Request, Route

from bee.http.messages import Response, Use
from bee.jobs.tasks import Result, Work
from bee.urls import BadUrl, canonical, domain_of, origin_of
from bee.validation import check_headers
from bee.worker.browser import identity
from bee.worker.browser.chromium import Chromium
from bee.worker.browser.resources import Interrupted, Resource, Resources, Wanted
from bee.worker.context import JobContext

_QUIET = 0.5
_SETTLE = 10
"""Seconds after the load event. A page that polls for ever is taken as it is then."""
_LONGEST = 600
"""Seconds in all, waiting for lanes included."""
_MOST_REQUESTS = 1000
_TICK = 0.05
_AWAITS_LANE_FOR = 0.6
_BEES_OWN = ("user-agent", "accept-encoding", "accept-language", "host", "content-length", "sec-")
_NOT_PASSED_ON = ("cookie", "authorization", "referer", "range", "if-", "upgrade")
"""They would make the answer personal or partial, where the cache is to keep a whole one."""
_DESTINATIONS = {
    "document": "iframe",
    "stylesheet": "style",
    "media": "video",
    "texttrack": "track",
    **{same: same for same in ("script", "image", "font", "manifest")},
}
"""By Playwright's type of resource."""
_NOT_SHOWN = {"content-encoding", "content-length", "transfer-encoding", "set-cookie", "alt-svc"}


class Rendering:
    def __init__(
        self, resources: Resources, job: JobContext, work: Work, response: Response, body: bytes
    ) -> None:
        self._resources = resources
        self._job = job
        self._work = work
        self._document: tuple[Response, bytes] | None = (response, body)
        self._loading: set[asyncio.Task[Resource]] = set()
        self._requests = 0
        self._error: BaseException | None = None
        self._active_at = self._waited_at = 0.0
        self.loaded: dict[str, Result | None] = {}
        """Each URL that the page asked for. None if it was blocked, or the page closed first."""
        self.uses: dict[str, Use] = {}
        self.navigations: list[str] = []

    async def render(self, chromium: Chromium) -> str:
        """Raises TimeoutError for a page that stops answering, and Error for one that crashes."""
        job, work = self._job, self._work
        headers = job.request_for(work, 0).headers
        agent = next(value for name, value in headers.items() if name.lower() == "user-agent")
        patience = job.spec.request_timeout
        async with chromium.fresh_context(**identity.context_options(agent)) as context:
            try:
                page = await asyncio.wait_for(self._open(context, agent), patience + 10)
                await self._settle(page, patience)
                return await asyncio.wait_for(page.content(), min(patience, _SETTLE))
            finally:
                self._requests = _MOST_REQUESTS
                for task in self._loading:
                    task.cancel()

    async def _open(self, context: BrowserContext, agent: str) -> Page:
        await context.route("**/*", self._intercept)
        page = await context.new_page()
        session = await context.new_cdp_session(page)
        await session.send("Emulation.setUserAgentOverride", identity.client_hints(agent))
        page.on("crash", lambda _: self._fail(Error("the page crashed")))
        page.on("close", lambda _: self._fail(Error("the browser closed")))
        await page.goto(self._work.next_url, wait_until="commit", timeout=0)
        return page

    async def _settle(self, page: Page, patience: float) -> None:
        """Wait for the load event and then for quiet. Politeness is not held against the page."""
        load = asyncio.ensure_future(page.wait_for_load_state("load", timeout=0))
        started = now = self._active_at = time.monotonic()
        try:
            while not load.done() and patience > 0:
                if now - started > _LONGEST:
                    raise Error(f"its resources waited for lanes for over {_LONGEST} s")
                before, now = now, await self._tick()
                patience -= 0 if now - self._waited_at < _AWAITS_LANE_FOR else now - before
            # After the load, each cooldown is credited only up to a point: polling never ends.
            allowed, give_up_at = float(_SETTLE), now + 3 * _SETTLE + 10 * self._job.cooldown
            self._active_at = max(self._active_at, now)
            while load.done() and allowed > 0 and now < give_up_at:
                if not self._loading and now - self._active_at >= _QUIET:
                    return
                before, now = now, await self._tick()
                allowed -= 0 if now - self._waited_at < _AWAITS_LANE_FOR else now - before
        finally:
            if not load.cancel():
                load.exception()

    async def _tick(self) -> float:
        await asyncio.sleep(_TICK)
        if self._resources.is_stopping():
            raise Interrupted
        if self._error:
            raise self._error
        return time.monotonic()

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error

    def _note_wait(self) -> None:
        self._waited_at = time.monotonic()

    async def _intercept(self, route: Route) -> None:
        with suppress(Error):  # The page may close at any moment.
            request = route.request
            if self._document:
                (response, body), self._document = self._document, None
                await _fulfil(route, response, body)
            elif request.is_navigation_request() and not _is_in_a_frame(route):
                # It stays where it is, and where it wanted to go counts as a link.
                if request.method == "GET":
                    self.navigations.append(request.url)
                await route.fulfill(status=204)
            elif (resource := await self._load(route)) and resource.response:
                await _fulfil(route, resource.response, resource.body)
            else:
                await route.abort("blockedbyclient")

    async def _load(self, route: Route) -> Resource | None:
        request = route.request
        self._requests += 1
        if request.method not in ("GET", "HEAD") or self._requests > _MOST_REQUESTS:
            return None
        try:
            url, use = canonical(request.url), _use_of(request, origin_of(self._work.next_url))
        except (BadUrl, ValueError):
            return None
        if request.method == "GET":
            self.loaded.setdefault(url, None)
            self.uses.setdefault(url, use)
        if not self._job.may_load(url):
            return None
        wanted = Wanted(url, self._work.variant, request.method, use)
        task = asyncio.ensure_future(self._resources.get(self._job, wanted, self._note_wait))
        self._loading.add(task)
        await asyncio.wait([task])
        self._loading.remove(task)
        self._active_at = time.monotonic()
        if task.cancelled():
            return None
        if error := task.exception():
            self._fail(error)
            return None
        result = task.result().result
        if request.method == "GET":
            self.loaded[url] = self.loaded[url] or result
        # Without its script the page hides what it loads and links to, so a retry is worth it.
        can_retry = self._work.failures < self._job.spec.retries
        is_own = domain_of(url) == self._job.domain
        if request.resource_type == "script" and result.failed_at and is_own and can_retry:
            self._fail(Error(f"a script failed ({result.reason})"))
        return task.result()


def _is_in_a_frame(route: Route) -> bool:
    try:
        return route.request.frame.parent_frame is not None
    except Error:  # A pop-up's first request has no frame yet.
        return False


def _use_of(request: Request, origin: str) -> Use:
    """Chromium adds Sec-Fetch only on its own network, so the rest must tell what it would be."""
    destination = _DESTINATIONS.get(request.resource_type, "empty")
    mode = "no-cors"
    if destination == "iframe":
        mode = "navigate"
    elif "origin" in request.headers or destination in ("empty", "manifest"):
        mode = "cors"
    elif destination == "track":
        mode = "same-origin"
    return Use(destination, mode, origin, _passed_on(request.headers))


def _passed_on(headers: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    kept = {n: v for n, v in headers.items() if not n.startswith(_BEES_OWN + _NOT_PASSED_ON)}
    return tuple(sorted(check_headers(kept).items()))


async def _fulfil(route: Route, response: Response, body: bytes) -> None:
    headers = {name: value for name, value in response.headers.items() if name not in _NOT_SHOWN}
    await route.fulfill(status=response.status, headers=headers, body=body)
