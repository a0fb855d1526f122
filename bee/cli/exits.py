"""Exit statuses. Scripts depend on them, so they never change."""

from collections.abc import Iterable
from enum import IntEnum

from bee.errors import BeeError, InvalidInput, NotFound, Unavailable
from bee.jobs.states import JobStatus, TaskStatus
from bee.reports.summary import JobSummary


class ExitStatus(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNAVAILABLE = 3
    GATE_MISSED = 4


def status_of_error(error: BeeError) -> ExitStatus:
    if isinstance(error, InvalidInput | NotFound):
        return ExitStatus.BAD_INPUT
    return ExitStatus.UNAVAILABLE if isinstance(error, Unavailable) else ExitStatus.FAILED


def status_of_jobs(summaries: Iterable[JobSummary]) -> ExitStatus:
    """The worst of the ended jobs: a missed gate, then a failure."""
    return max(map(_status_of_job, summaries), default=ExitStatus.FAILED)


def _status_of_job(summary: JobSummary) -> ExitStatus:
    if summary.gate_passed is not None:
        return ExitStatus.DONE if summary.gate_passed else ExitStatus.GATE_MISSED
    is_kept = summary.kept_since is not None and not summary.status.ended
    if not (summary.status == JobStatus.COMPLETED or is_kept) or summary.tasks[TaskStatus.FAILED]:
        return ExitStatus.FAILED
    return ExitStatus.DONE
