"""Errors that reach users. Each message is a sentence with the cause and the way out."""


class BeeError(Exception):
    """The base of every error that Bee raises."""


class InvalidInput(BeeError, ValueError):
    """A target, option, file or setting is wrong. Nothing was stored."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotAllowed(InvalidInput):
    """The organisation's bounds or credits do not allow it. Nothing was stored."""


class RateLimited(BeeError):
    """The organisation's bucket is empty. Nothing was stored."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NotFound(BeeError, LookupError):
    """Nothing has that id or name, or it belongs to another organisation."""


class Unavailable(BeeError):
    """PostgreSQL or Redis is out of reach, or not fit for use."""


class Unusable(Unavailable):
    """Waiting will not help, as it may for other faults: someone has to act."""


class DiskFull(Unavailable):
    """PostgreSQL has no room to write."""


class Locked(Unavailable):
    """Another session of PostgreSQL holds a row that is needed."""


class NoWorker(Unavailable):
    """No live worker can run the job. It stays stored, and runs when one starts."""


class WaitTimeout(BeeError, TimeoutError):
    """The time given to `wait` ran out. The job goes on."""
