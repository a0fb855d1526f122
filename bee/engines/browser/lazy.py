"""Playwright is optional and slow to import, so it is loaded with the first page."""

import threading
from typing import TYPE_CHECKING

from bee.engines.exchange import Exchange
from bee.scheduling.briefings import Briefing
from bee.scheduling.lanes import Grant, Lanes, Report
from bee.settings import Settings

if TYPE_CHECKING:
    from bee.engines.browser.engine import BrowserEngine


class LazyBrowser:
    def __init__(
        self, exchange: Exchange, lanes: Lanes, settings: Settings, stopping: threading.Event
    ) -> None:
        self._parts = exchange, lanes, settings, stopping
        self._lock = threading.Lock()
        self._engine: BrowserEngine | None = None

    def visit(self, briefing: Briefing, grant: Grant) -> Report:
        with self._lock:
            if self._engine is None:
                from bee.engines.browser.engine import BrowserEngine

                self._engine = BrowserEngine(*self._parts)
        return self._engine.visit(briefing, grant)

    def close(self) -> None:
        if self._engine:
            self._engine.close()
