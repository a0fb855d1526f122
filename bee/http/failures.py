"""Why a request failed, and whether a retry could help."""

import email.utils
from dataclasses import dataclass
from datetime import UTC
from http import HTTPStatus

from bee.http.messages import Fault, FetchError

MAX_PAUSE = 3600
LASTING_FAULTS = {Fault.CERTIFICATE, Fault.TOO_LARGE, Fault.FORBIDDEN_ADDRESS}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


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
