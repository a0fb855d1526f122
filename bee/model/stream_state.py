"""One stream of the frontier at one moment. Times are in seconds."""

from dataclasses import dataclass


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
    drained: bool
    """Whether PostgreSQL has nothing more to claim."""
    lanes: int
    rest: float
    """Lanes and rest as they are now: after Crawl-delay and any slow-down."""
    latency: float | None
    quiet_for: float
    """Since it last started a request."""
    paused_for: float
    """What is left of the site's Retry-After."""
    backing_off: bool
    down_for: float | None
    """From the site's twentieth failure running to its latest."""

    @property
    def items(self) -> int:
        return self.buffered + self.continuing + self.in_flight
