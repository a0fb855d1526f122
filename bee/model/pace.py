"""What `--concurrency auto` has found. It is stored with the job."""

from enum import StrEnum
from typing import NamedTuple


class PaceLimit(StrEnum):
    """What keeps a job from going faster."""

    NO_MISSES = "no_misses"
    RISING = "rising"
    ORIGIN = "origin"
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
