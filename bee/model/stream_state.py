"""One stream of the frontier at one moment. Times are in seconds."""

from dataclasses import dataclass

from bee.model.pace import Pace


@dataclass(frozen=True, slots=True, kw_only=True)
class StreamState:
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
    """Its items, and its results that are not written yet."""
    drained: bool
    """Whether PostgreSQL has nothing more to claim."""
    lanes: int
    rest: float
    """Lanes and rest as they are now: after Crawl-delay and any slow-down."""
    pace: Pace | None = None
    """For a job that finds its own."""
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
    """From the site's twentieth failure running to its latest."""

    @property
    def items(self) -> int:
        return self.buffered + self.continuing + self.in_flight
