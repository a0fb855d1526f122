"""What an answer says of its site's health, which sets the site's pace."""

from enum import StrEnum
from typing import NamedTuple

from bee.http.failures import LASTING_FAULTS, retry_after
from bee.http.messages import FetchError, Response


class Signal(StrEnum):
    """What a request says of its site's health."""

    UNUSED = "unused"
    """No request was made, so the lane needs no cooldown."""
    OK = "ok"
    UP = "up"
    """The origin itself answered a sample, so the pages that failed before it were just broken."""
    CACHED = "cached"
    """A cache answered a sample, which says nothing of the origin."""
    NEUTRAL = "neutral"
    FAILED = "failed"
    THROTTLED = "throttled"
    UNAVAILABLE = "unavailable"
    """Throttled, and a failure too."""


class Feedback(NamedTuple):
    signal: Signal
    pause: float = 0
    latency_ms: float = 0
    miss_ms: float | None = None
    """For a job that finds its pace: the time to the first byte, if the origin made the page."""
    is_stale: bool = False
    """For such a job too: the answer was an expired copy, which the cache now fetches again."""


def feedback_of(answer: Response | FetchError, is_repeat: bool, ms: float, now: float) -> Feedback:
    """A page that fails again says nothing new about its site, so it adds no back-off."""
    failed = Feedback(Signal.NEUTRAL if is_repeat else Signal.FAILED, latency_ms=ms)
    if isinstance(answer, FetchError):
        return Feedback(Signal.NEUTRAL) if answer.fault in LASTING_FAULTS else failed
    if answer.status in (429, 503):
        signal = Signal.THROTTLED if is_repeat or answer.status == 429 else Signal.UNAVAILABLE
        return Feedback(signal, retry_after(answer.headers.get("retry-after"), now))
    return failed if answer.status >= 500 else Feedback(Signal.OK, latency_ms=ms)
