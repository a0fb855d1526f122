"""A client's connections: to the servers in its settings, or to the embedded stack."""

import copy
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self

from bee.db import schema
from bee.db.database import Database
from bee.deadlines import within
from bee.embedded import stack
from bee.errors import Unavailable
from bee.jobs.frontier import Frontier
from bee.scheduler.store import RedisStore
from bee.settings import Settings

_RECHECK_SECONDS = 2
_log = logging.getLogger("bee")


class Connections(NamedTuple):
    database: Database
    frontier: Frontier


class Servers:
    """Connects on first use, and never holds more than `connections` to PostgreSQL."""

    def __init__(self, settings: Settings, connections: int = 1) -> None:
        self.settings = settings
        self._size = connections
        self._lock = threading.Lock()
        self._open: dict[tuple[str, str, int], Connections] = {}
        self._schema_is_current = False
        self._said: set[str] = set()
        self._since: str | None = None
        self._recheck_seconds = 0.0
        self._checked: tuple[float, Settings] | None = None

    def until_down(self) -> Self:
        """The same connections, for a use that goes on by itself and must not undo `bee down`."""
        view = copy.copy(self)
        if self.settings.is_embedded and self._since is None:
            view._since = stack.last_down(self.settings)
        return view

    def for_polling(self) -> Self:
        """As `until_down`, but it seldom checks the stack, which costs more than a poll does."""
        view = self.until_down()
        view._recheck_seconds, view._checked = _RECHECK_SECONDS, None
        return view

    def failures(self) -> dict[str, str]:
        """A sentence for each part of the embedded stack that dies as it starts."""
        return stack.failures(self.settings) if self.settings.is_embedded else {}

    @property
    def mode(self) -> str:
        if self.settings.is_embedded:
            return f"the embedded stack in {stack.home_of(self.settings)}"
        database, frontier = self._connections(self.settings)
        return f"PostgreSQL at {database.place} and Redis at {frontier.store.place}"

    def unchecked(self) -> Connections:
        """Whatever state the schema is in."""
        if not self.settings.is_embedded:
            return self._connections(self.settings)
        if self._checked:
            until, addressed = self._checked
            if time.monotonic() < until and stack.last_down(self.settings) == self._since:
                return self._connections(addressed)
        addressed = stack.ensure(self.settings, _log.info, self._since)
        if seconds := min(self._recheck_seconds, self.settings.idle_seconds / 4):
            self._checked = time.monotonic() + seconds, addressed
        for warning in (stack.other_settings(self.settings), self.failures().get("beat")):
            if warning and warning not in self._said:
                self._said.add(warning)
                _log.warning("%s", warning)
        return self._connections(addressed)

    @contextmanager
    def use(self) -> Iterator[Connections]:
        """Each use starts the embedded stack if it has stopped, and puts off its idle stop."""
        connections = self.unchecked()
        if not self._schema_is_current:
            connections.database.run(schema.require_current)
            self._schema_is_current = True
        with connections.frontier.store.explained():
            yield connections

    def require_an_answer(self) -> None:
        """Check that PostgreSQL answers, which is all that a submission needs."""
        database, seconds = self.unchecked().database, self.settings.submit_seconds
        with suppress(TimeoutError):
            within(0.5 * seconds, lambda: database.run(lambda _: None))
            return
        try:
            within(0.4 * seconds, database.ping_apart)  # Other threads may be using the pool.
        except TimeoutError:
            raise Unavailable(
                f"PostgreSQL at {database.place} gave no answer within {seconds:g} s: "
                "check that it is running, or raise BEE_SUBMIT_SECONDS."
            ) from None

    def close(self) -> None:
        with self._lock:
            for key in [key for key in self._open if key[2] == os.getpid()]:
                database, frontier = self._open.pop(key)
                database.close()
                frontier.store.close()

    def _connections(self, addressed: Settings) -> Connections:
        # After a fork, the parent's connections are neither used nor closed.
        urls = (addressed.database_url or "", addressed.redis_url or "", os.getpid())
        with self._lock:
            if urls not in self._open:
                store = RedisStore(urls[1], connections=4 * self._size)
                self._open[urls] = Connections(Database(urls[0], self._size), Frontier(store))
            return self._open[urls]
