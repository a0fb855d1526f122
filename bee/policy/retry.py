"""What a failure means for its task, and what an answer means for its site."""

import email.utils
from dataclasses import dataclass, replace
from datetime import UTC
from enum import StrEnum
from http import HTTPStatus
from typing import NamedTuple

from bee.model.http import Fault, FetchError, Response
from bee.model.states import TaskStatus
from bee.model.work import Result, Work

MAX_PAUSE = 3600
MAX_CRASHES = 3
FIRST_CONTACT_SECONDS = 10
LASTING_FAULTS = {Fault.CERTIFICATE, Fault.TOO_LARGE, Fault.FORBIDDEN_ADDRESS}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Signal(StrEnum):
    """What a request says of its site's health."""

    UNUSED = "unused"
    """No request was made, so the lane needs no rest."""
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


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str
    retryable: bool
    http_status: int | None = None
    trace: str | None = None


def status_failure(status: int) -> Failure:
    retryable = status in (408, 429) or status >= 500
    return Failure(f"HTTP {status} {_PHRASES.get(status, '')}".strip(), retryable, status)


def fetch_failure(error: FetchError, trace: str) -> Failure:
    return Failure(str(error), error.fault not in LASTING_FAULTS, trace=trace)


def feedback_of(answer: Response | FetchError, is_repeat: bool, ms: float, now: float) -> Feedback:
    """A page that fails again says nothing new about its site, so it adds no back-off."""
    failed = Feedback(Signal.NEUTRAL if is_repeat else Signal.FAILED, latency_ms=ms)
    if isinstance(answer, FetchError):
        return Feedback(Signal.NEUTRAL) if answer.fault in LASTING_FAULTS else failed
    if answer.status in (429, 503):
        signal = Signal.THROTTLED if is_repeat or answer.status == 429 else Signal.UNAVAILABLE
        return Feedback(signal, retry_after(answer.headers.get("retry-after"), now))
    return failed if answer.status >= 500 else Feedback(Signal.OK, latency_ms=ms)


def retry_after(value: str | None, now: float) -> float:
    """Seconds from a Retry-After header, which holds seconds or a date. Junk means none."""
    try:
        seconds = float(value or 0)
    except ValueError:
        try:
            date = email.utils.parsedate_to_datetime(value or "")
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
        except (ValueError, OverflowError):
            return 0
    return min(seconds, MAX_PAUSE) if seconds > 0 else 0


def backoff(base: float, failures: int, chance: float) -> float:
    """base * 4**failures, and up to a fifth more so that a burst of failures spreads out."""
    return base * 4.0**failures * (1 + chance / 5)


def site_down_limit(retries: int, base: float) -> float:
    """A site may stay down for as long as one of its pages would be retried."""
    return max(sum(backoff(base, failures, 0) for failures in range(retries)), 10)


def broken_origin_limit(base: float) -> float:
    """A job that replaces pages waits one retry for an origin that may only be restarting."""
    return max(base, 10)


def first_contact_delay(tries: int, elapsed: float, *, has_deadline: bool = False) -> float | None:
    """Seconds before the next quick try, or None to give up. A deadline ends the job by itself."""
    delay = 0.5 * 2.0 ** min(tries, 2)
    return delay if has_deadline or elapsed + delay < FIRST_CONTACT_SECONDS else None


def after_failure(
    work: Work, failure: Failure, delay: float | None, seconds_left: float | None, now: float
) -> Result:
    """`delay` is the wait before a retry, or None if the task has none left."""
    progress = work.progress and replace(
        work.progress, replacement=None, probe=None, purges_again=False, missed_at=None
    )
    retry = failure.retryable and delay is not None
    if retry and delay is not None and seconds_left is not None and delay >= seconds_left:
        retry = False
    dead = failure.retryable and not retry
    return Result(
        TaskStatus.WAITING if retry else TaskStatus.FAILED,
        storable(failure.reason),
        failure.http_status,
        redirects=(progress and progress.redirects) or None,
        # Once a page has been seen cold, a retry must not take it for already warm.
        progress=progress if retry and progress and progress.misses else None,
        failed_at=now if failure.retryable else None,
        retry_in=delay if retry else None,
        trace=storable(failure.trace or failure.reason, 20_000) if dead else None,
    )


def after_crash(work: Work, now: float) -> Result:
    """For work whose worker died or froze with it. It runs again at once, but not for ever."""
    reason = f"the worker died while requesting {work.url}"
    dead = work.crashes + 1 >= MAX_CRASHES
    return Result(
        TaskStatus.FAILED if dead else TaskStatus.PENDING,
        "the worker died during the request",
        progress=None if dead else work.progress,
        crashed=True,
        failed_at=now,
        trace=f"No stack trace: {reason}, {MAX_CRASHES} times." if dead else None,
    )


def storable(text: str, length: int = 500) -> str:
    """Site text, cut to size and free of what PostgreSQL and JSON refuse."""
    return text[:length].replace("\0", "").encode(errors="replace").decode()
