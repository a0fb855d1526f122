"""Each host that a job asks has its own robots.txt, and each domain its own lanes."""

import time
from collections.abc import Callable

from bee.db.database import Database
from bee.discovery.robots import Robots
from bee.jobs import robots
from bee.jobs.frontier import Frontier
from bee.jobs.grants import FrontierClient, Grant
from bee.jobs.job_views import WorkerJob
from bee.scheduler.client import UNUSED, Lease
from bee.urls import domain_of, origin_of
from bee.worker.robots_cache import RobotsCache

_NO_RULES = Robots("")
_FIRST = ""
_FREE_SIZE = 2**14
_FREE_SECONDS = 0.001


class _TimedRobots(Robots):
    def __init__(self, text: str, charge: Callable[[str, float], None]) -> None:
        super().__init__(text)
        self._charge = charge

    def allows(self, url: str) -> bool:
        started = time.thread_time()
        is_allowed = super().allows(url)
        self._charge(self.text, started)
        return is_allowed


class HostRules:
    """The first host's file is read before all else, and any other when its host is first met.

    The rules themselves are in the worker's cache, or else in PostgreSQL.
    """

    def __init__(
        self, stored: WorkerJob, database: Database, frontier: Frontier, cache: RobotsCache
    ) -> None:
        self._job_id = stored.id
        # A kept job reads its files again, and a reading begins before they are stored.
        self._reading = f"{stored.id} {stored.read_at} {hash(stored.robots)}"
        self._database = database
        self._frontier = frontier
        self._cache = cache
        self._ignored_domain = stored.spec.domain if stored.spec.ignore_robots else None
        host = stored.spec.origin.partition("://")[2]
        self._first_origins = (f"http://{host}", f"https://{host}")
        self._unreadable: dict[str, str] = {}
        self._rests_until = 0.0
        self.first_delay = 0.0
        self._delays: dict[str, float] = {}
        self.knows_first = False
        if stored.robots is not None:
            self.learn_first(stored.robots)

    def learn_first(self, stored: str) -> None:
        if not self._ignored_domain:
            text = self._cache.text(self._reading, _FIRST, lambda: Robots(stored).text)
            self.first_delay = Robots(text).crawl_delay or 0
        self._delays |= dict.fromkeys(self._first_origins, self.first_delay)
        self.knows_first = True

    @property
    def first(self) -> Robots:
        return self._rules(_FIRST) if self.knows_first and not self._ignored_domain else _NO_RULES

    @property
    def cooldown_left(self) -> float:
        """Seconds for which the job must make up for the time that its rules took."""
        return max(self._rests_until - time.monotonic(), 0)

    def of(self, url: str) -> Robots | str | None:
        """The rules for a URL, or why there are none to be had, or None in a read or a cooldown."""
        if self.cooldown_left:
            return None
        origin = origin_of(url)
        if origin in self._first_origins:
            return self.first
        if domain_of(url) == self._ignored_domain:
            return _NO_RULES
        if origin not in self._delays and origin not in self._unreadable:
            self._look_for(origin)
        return self._rules(origin) if origin in self._delays else self._unreadable.get(origin)

    def crawl_delay_at(self, url: str) -> float:
        return self._delays.get(origin_of(url), 0)

    def _look_for(self, origin: str) -> None:
        reading = self._database.run(robots.reading_of, self._job_id, origin)
        if reading is None:
            self._database.run(robots.add_unless_ended, self._job_id, origin)
            self._frontier.mark_changed(self._job_id)
        elif reading.is_read:
            self._delays[origin] = self._rules(origin).crawl_delay or 0
        elif reading.is_over:
            self._unreadable[origin] = f"{origin}/robots.txt could not be read ({reading.problem})"

    def _rules(self, origin: str) -> Robots:
        def read() -> str:
            started = time.thread_time()
            text = Robots(self._database.run(robots.text_of, self._job_id, origin or None)).text
            self._charge(text, started)
            return text

        return _TimedRobots(self._cache.text(self._reading, origin, read), self._charge)

    def _charge(self, text: str, started: float) -> None:
        if len(text) > _FREE_SIZE and (seconds := time.thread_time() - started) > _FREE_SECONDS:
            self._rests_until = self._cache.charge(seconds)


def lane_for(frontier: FrontierClient, grant: Grant) -> Lease | float | None:
    """The grant's own lane, or for another domain what `take_lane` gives in its place."""
    domain = domain_of(grant.work.next_url)
    if domain == grant.lease.domain:
        return grant.lease
    frontier.free_lane(grant.lease, UNUSED)
    lane = frontier.take_lane(grant.lease.job_queue, domain)
    grant.lease.elsewhere = lane if isinstance(lane, Lease) else None
    return lane
