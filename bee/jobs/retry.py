"""When a task that has failed is tried again."""

from dataclasses import replace

from bee.http.failures import Failure
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.text import storable

MAX_CRASHES = 3
FIRST_CONTACT_SECONDS = 10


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
