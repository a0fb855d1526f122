"""Playwright is optional and slow to import, so it is loaded with the first page."""

import threading
from typing import TYPE_CHECKING

from bee.jobs.grants import Completion, FrontierClient, Grant
from bee.settings import Settings
from bee.worker.context import JobContext
from bee.worker.fetcher import Fetcher

if TYPE_CHECKING:
    from bee.worker.browser.engine import BrowserEngine


class LazyBrowser:
    def __init__(
        self,
        fetcher: Fetcher,
        frontier: FrontierClient,
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        self._parts = fetcher, frontier, settings, stopping
        self._lock = threading.Lock()
        self._engine: BrowserEngine | None = None

    def run(self, job: JobContext, grant: Grant) -> Completion:
        with self._lock:
            if self._engine is None:
                from bee.worker.browser.engine import BrowserEngine

                self._engine = BrowserEngine(*self._parts)
        return self._engine.run(job, grant)

    def close(self) -> None:
        if self._engine:
            self._engine.close()
