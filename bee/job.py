"""A handle on one job."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar, get_args

import redis
import sqlalchemy as sa

from bee.db import dead_letters, jobs, results
from bee.db.job_views import JobRecord
from bee.db.results import Filter, Position
from bee.errors import InvalidInput
from bee.model.report import Report
from bee.model.states import JobStatus, Tier
from bee.model.summary import JobSummary, Reason, ResultRow
from bee.reports.overview import build_report
from bee.service.submission import Submitter

if TYPE_CHECKING:
    from bee.client import Bee

_T = TypeVar("_T")
_ROWS_AT_ONCE = 2000


class Job:
    """One run over one domain. Get one from a `Bee`."""

    def __init__(self, bee: "Bee", id: str) -> None:
        self._bee = bee
        self.id = id

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    def status(self) -> JobSummary:
        return self._bee.statuses([self])[0]

    def wait(self, timeout: float | None = None) -> JobSummary:
        """Return when the job has ended, however it did. Raises WaitTimeout or NoWorker."""
        return deque(self._bee.watch([self], timeout), maxlen=1)[0][0]

    def pause(self) -> JobSummary:
        """Start no more requests. Those in flight finish."""
        return self._control(jobs.pause_unless_ended, "paused")

    def resume(self) -> JobSummary:
        return self._control(jobs.resume_if_paused, "resumed")

    def cancel(self) -> JobSummary:
        def cancel(connection: sa.Connection, job_id: str) -> None:
            jobs.end_unless_ended(connection, job_id, JobStatus.CANCELLED, "The job was cancelled.")

        return self._control(cancel, JobStatus.CANCELLED)

    def retry_dead_letters(self) -> int:
        """Run again each task that ran out of retries, reopening the job. Returns how many."""
        return self._retry(None)

    def results(self, only: Filter | None = None) -> Iterator[ResultRow]:
        """A row for each task, streamed. `only` is "broken", "slow" or "not_warm"."""
        if only is not None and only not in get_args(Filter):
            raise InvalidInput("only must be 'broken', 'slow' or 'not_warm'.", "only")
        after = Position()
        while rows := self._rows(after, _ROWS_AT_ONCE, only):
            yield from (row for _, row in rows)
            after = rows[-1][0]

    def report(self) -> Report:
        """Hit ratios, cold against warm times, and the pages that most deserve a look."""
        summary = self.status()
        with self._bee._servers.use() as (database, _):
            return database.run(build_report, summary)

    def reasons(self) -> list[Reason]:
        """Why tasks are not warm, the most frequent cause first."""
        with self._bee._servers.use() as (database, _):
            return database.run(results.reasons, self.id)

    def _rows(
        self, after: Position, limit: int, only: Filter | None
    ) -> list[tuple[Position, ResultRow]]:
        with self._bee._servers.use() as (database, _):
            return database.run(results.rows_after, self.id, after, limit, only)

    def _retry(self, letter_id: int | None) -> int:
        """For an organisation, a retry is a submission like any other."""
        servers, organisation = self._bee._servers, self._bee._organisation
        if organisation:
            with servers.use() as connections:
                Submitter(*connections, servers.settings).charge_again(self.id, organisation)
        return self._change(partial(dead_letters.retry, letter_id=letter_id))[0]

    def _control(self, change: Callable[[sa.Connection, str], None], done: str) -> JobSummary:
        _, record = self._change(change)
        if record.status.ended and record.status != done:
            raise InvalidInput(f"Job {self.id} cannot be {done}: it is already {record.status}.")
        return self.status()

    def _change(self, change: Callable[[sa.Connection, str], _T]) -> tuple[_T, JobRecord]:
        with self._bee._servers.use() as (database, frontier):
            result = database.run(change, self.id)
            [record] = self._bee._records([self.id])
            # Straight to the frontier, so that no request starts once this returns.
            # If Redis is down, none can, and the leader's sweep tells it afterwards.
            with suppress(redis.RedisError):
                frontier.sync([record])
                if record.tier == Tier.ULTRA and record.status != JobStatus.RUNNING:
                    frontier.set_holds({self.id: False})
                frontier.touch(self.id)
        return result, record
