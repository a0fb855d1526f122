"""The states of jobs and tasks. Their values are stored and printed, so they never change."""

from enum import StrEnum
from typing import Any, NamedTuple


class JobStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    PAUSED = "paused"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self in (JobStatus.COMPLETED, JobStatus.FAILED, JobStatus.CANCELLED)

    @property
    def is_working(self) -> bool:
        """Whether its tasks are fetched. The leader and the frontier ask only this."""
        return self is JobStatus.RUNNING

    @property
    def can_pause(self) -> bool:
        return self in (JobStatus.PENDING, JobStatus.RUNNING)


class TaskStatus(StrEnum):
    PENDING = "pending"
    WAITING = "waiting"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"


class FirstPass(NamedTuple):
    """A kept job's counters, as its first pass ended."""

    total: int
    completed: int
    failed: int
    skipped: int
    replaced: int
    verdicts: dict[str, int]
    lacks_pages: bool
    visits: int | None = None
    visits_warm: int = 0
    visits_skipped: int = 0
    lapsed: dict[str, int] = {}  # noqa: RUF012
    visits_lapsed: int = 0
    keeping: dict[str, Any] | None = None


def is_large(tasks: int) -> bool:
    """Whether reading all of a job's tasks would hold up the leader's round."""
    return tasks > 20_000
