"""Each host that a job asks has its own robots.txt, and each domain its own lanes."""

from bee.db import robots
from bee.db.database import Database
from bee.frontier.client import UNUSED, FrontierClient, Grant, Lease
from bee.frontier.streams import Frontier
from bee.model.jobs import JobConfig
from bee.model.urls import domain_of, origin_of
from bee.parsing.robots import Robots

_NO_RULES = Robots("")


class HostRules:
    """The first host's file is read before all else, and any other when its host is first met."""

    def __init__(self, config: JobConfig, database: Database, frontier: Frontier) -> None:
        self._job_id = config.id
        self._database = database
        self._frontier = frontier
        self._ignored_domain = config.domain if config.plan.ignore_robots else None
        self.first = _NO_RULES if config.plan.ignore_robots else Robots(config.robots or "")
        host = config.plan.origin.partition("://")[2]
        self._by_origin: dict[str, Robots | str] = {
            f"{scheme}://{host}": self.first for scheme in ("http", "https")
        }

    def of(self, url: str) -> Robots | str | None:
        """The rules for a URL, or why there are none to be had, or None while they are read."""
        origin = origin_of(url)
        if origin in self._by_origin:
            return self._by_origin[origin]
        if domain_of(url) == self._ignored_domain:
            return _NO_RULES
        reading = self._database.run(robots.reading_of, self._job_id, origin)
        if reading is None:
            self._database.run(robots.add_unless_ended, self._job_id, origin)
            self._frontier.mark_changed(self._job_id)
        elif reading.text is not None:
            self._by_origin[origin] = Robots(reading.text)
        elif reading.is_over:
            self._by_origin[origin] = f"{origin}/robots.txt could not be read ({reading.problem})"
        return self._by_origin.get(origin)

    def crawl_delay_at(self, url: str) -> float:
        rules = self._by_origin.get(origin_of(url))
        return (rules.crawl_delay or 0) if isinstance(rules, Robots) else 0


def lane_for(frontier: FrontierClient, grant: Grant) -> Lease | float | None:
    """The grant's own lane, or for another domain what `take_lane` gives in its place."""
    domain = domain_of(grant.work.next_url)
    if domain == grant.lease.domain:
        return grant.lease
    frontier.free_lane(grant.lease, UNUSED)
    lane = frontier.take_lane(grant.lease.stream, domain)
    grant.lease.elsewhere = lane if isinstance(lane, Lease) else None
    return lane
