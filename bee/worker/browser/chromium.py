"""The worker's one Chromium, driven from a thread of its own."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import psutil
from playwright.async_api import Browser, BrowserContext, Playwright, async_playwright

from bee.settings import Settings
from bee.worker.browser.availability import require_chromium
from bee.worker.cores import use_every_core

_T = TypeVar("_T")
_IDLE_SECONDS = 60
_CLOSE_SECONDS = 10
_NICENESS = 10
# Chromium has no network of its own. Whatever Bee does not intercept and answer, such as a
# WebSocket or a shared worker's request, goes to a proxy whose name can never resolve.
_ARGUMENTS = [
    "--proxy-server=http://blocked.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    # Each context is a window, and would start renderers for an address bar that nobody sees.
    # This replaces Playwright's list, so it repeats those that interception depends on.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,"
    "PreloadTopChromeWebUI,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,"
    "LensOverlay,PaintHolding,OptimizationHints,AimEnabled,PreconnectToSearch,"
    "AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync",
    "--disable-blink-features=AutomationControlled",
]


class Chromium:
    """Starts with the first page and stops when idle.

    It hangs on a pipe from the worker, so it also ends when the worker is killed.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loop = asyncio.new_event_loop()
        self._changing = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._drivers: set[psutil.Process] = set()
        self._open = 0
        self._idle_stop: asyncio.Task[None] | None = None
        self._loop.call_soon(use_every_core)
        threading.Thread(target=self._loop.run_forever, name="bee-chromium", daemon=True).start()

    def run(self, work: Coroutine[Any, Any, _T]) -> _T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def close(self) -> None:
        self.run(self._stop_after(0))

    @asynccontextmanager
    async def fresh_context(self, **options: Any) -> AsyncIterator[BrowserContext]:
        self._open += 1
        browser = context = None
        try:
            browser = await self._running()
            context = await asyncio.wait_for(browser.new_context(**options), 3 * _CLOSE_SECONDS)
            yield context
        finally:
            if browser and not await _closed(context):
                await self._discard(browser)
            self._open -= 1
            if self._idle_stop and not self._changing.locked():
                self._idle_stop.cancel()
            self._idle_stop = asyncio.create_task(self._stop_after(_IDLE_SECONDS))

    async def _running(self) -> Browser:
        async with self._changing:
            if self._browser is None or not self._browser.is_connected():
                await self._end()
                others = set(psutil.Process().children())
                self._playwright = await async_playwright().start()
                self._drivers = set(psutil.Process().children()) - others
                self._browser = await self._playwright.chromium.launch(
                    executable_path=require_chromium(self._settings),
                    args=_ARGUMENTS,
                    ignore_default_args=["--enable-automation"],
                    # Chromium refuses its sandbox to root.
                    chromium_sandbox=self._settings.browser_sandbox and os.geteuid() != 0,
                    handle_sigint=False,
                    timeout=60_000,
                )
                # Renderers inherit it, and so leave the processor to HTTP consumers first.
                for process in self._processes():
                    with suppress(psutil.Error):
                        process.nice(max(process.nice(), _NICENESS))
            return self._browser

    def _processes(self) -> list[psutil.Process]:
        found = []
        for driver in self._drivers:
            with suppress(psutil.Error):
                found += [driver, *driver.children(recursive=True)]
        return found

    async def _discard(self, browser: Browser) -> None:
        async with self._changing:
            if self._browser is browser:
                await self._end()

    async def _stop_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        async with self._changing:
            if not self._open:
                await self._end()

    async def _end(self) -> None:
        """Ask first and then kill, as a frozen process ignores a request."""
        processes = self._processes()
        playwright, self._playwright, self._browser = self._playwright, None, None
        if playwright:
            with suppress(Exception):
                await asyncio.wait_for(playwright.stop(), _CLOSE_SECONDS)
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()


async def _closed(context: BrowserContext | None) -> bool:
    """A browser that cannot open or close a context is past use."""
    if context is None:
        return False
    try:
        await asyncio.wait_for(context.close(), _CLOSE_SECONDS)
    except Exception:  # Playwright tells of a dead driver with no narrower type.
        return False
    return True
