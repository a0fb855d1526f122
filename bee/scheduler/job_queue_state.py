"""One job queue of the frontier at one moment, with the pace found for it. Times are in seconds."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class PaceLimit(StrEnum):
    """What keeps a job from going faster."""

    NO_MISSES = "no_misses"
    RISING = "rising"
    ORIGIN = "origin"
    CAREFUL = "careful"
    """The origin has few workers, or some pages that are far slower than the rest."""
    ERRORS = "errors"
    CONSUMERS = "consumers"
    PAGES = "pages"
    STALE = "stale"
    CEILING = "ceiling"
    CRAWL_DELAY = "crawl_delay"

    @property
    def is_lack_of_work(self) -> bool:
        """Whether more pages to warm would simply raise the pace."""
        return self in (PaceLimit.NO_MISSES, PaceLimit.RISING, PaceLimit.PAGES)


class Pace(NamedTuple):
    at_once: float
    """Requests, on average. Under 1, the only lane rests between them."""
    limit: PaceLimit


@dataclass(frozen=True, slots=True, kw_only=True)
class JobQueueState:
    queue: str
    domain: str
    blocker: str
    """The `WaitReason` of its next item."""
    buffered: int
    continuing: int
    """Items between two requests of one attempt."""
    in_flight: int
    is_requesting: bool
    """Whether an item is in flight and the domain has a request, as an open page may have none."""
    claimed: int
    """The count of its items, and of its results that are not written yet."""
    drained: bool
    """Whether PostgreSQL has nothing more to claim."""
    lanes: int
    cooldown: float
    """Lanes and cooldown as they are now: after Crawl-delay and any slow-down."""
    pace: Pace | None = None
    """The pace that was found, for a job with `--concurrency auto`."""
    is_shared: bool
    """Whether jobs of another pace want its domain."""
    latency: float | None
    failure_seconds: float | None
    """What a request takes that fails."""
    failed_pages: int
    """Since the frontier was built: first attempts that failed,"""
    failed_retries: int
    """and later ones."""
    starts_in: float | None
    """None while it has no item, or waits for a request to end."""
    idle_for: float
    """For an Ultra job: since a request of its own ended, or it was opened."""
    quiet_for: float
    """Since it last started a request, or began to have items."""
    paused_for: float
    """What is left of the site's Retry-After."""
    backing_off: bool
    failures: int = 0
    failing_since: float = 0
    """The site's failures in a row, and a time that tells this run of them from the next."""
    down_for: float | None
    """Seconds from the site's twentieth failure in a row to its latest."""

    @property
    def items(self) -> int:
        return self.buffered + self.continuing + self.in_flight


_SOON = 2.0
_BETWEEN_ITEMS = 1.0
"""For the leader to turn a result into the next items, or for a lane to be given up."""


def preempts(state: JobQueueState) -> bool:
    """Only while it has a request in flight or can soon start one, whatever it waits for."""
    if state.is_requesting:
        return True
    return state.idle_for < _BETWEEN_ITEMS if state.starts_in is None else state.starts_in <= _SOON
