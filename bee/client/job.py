"""A handle on one job."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import get_args

import redis
import sqlalchemy as sa

from bee.cache.causes import Reason
from bee.client.diff import Diff
from bee.client.session import POLL_SECONDS, InSession
from bee.deadlines import off_the_loop
from bee.errors import InvalidInput
from bee.jobs import results, transitions
from bee.jobs.results import Filter
from bee.jobs.states import JobStatus
from bee.reports import statistics
from bee.reports.overview import Report, build_report, costliest
from bee.reports.summary import JobSummary, NodeResult, ResultRow
from bee.reports.task_rows import Position, rows_after
from bee.scheduler.queues import JobQueue

_ROWS_AT_ONCE = 2000
_STALL_SECONDS = 3


class Job(InSession):
    """One run over one domain. Get one from a `Bee`."""

    def __init__(self, bee: InSession, id: str) -> None:
        super().__init__(bee)
        self.id = id

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    def status(self) -> JobSummary:
        return self._session.snapshot([self.id]).summaries[0]

    def wait(self, timeout: float | None = None) -> JobSummary:
        """Return when the job, or a kept job's first pass, has ended, however it did.

        Raises WaitTimeout or NoWorker.
        """
        return deque(self._session.watch([self.id], timeout), maxlen=1)[0][0]

    async def wait_async(self, timeout: float | None = None) -> JobSummary:
        """As `wait`, off the event loop. If it is cancelled, the job goes on."""
        polls = self._session.poll([self.id], timeout)
        latest: list[JobSummary] = []
        ask = partial(next, polls, latest)
        # In a thread, as each poll asks the servers. An empty list stands for the end.
        while (summaries := await off_the_loop(ask)) != []:
            if summaries is None:
                await asyncio.sleep(POLL_SECONDS)
            else:
                latest = summaries
        return latest[0]

    def pause(self) -> JobSummary:
        """Start no more requests. Those in flight finish."""
        return self._control(transitions.pause, "paused")

    def resume(self) -> JobSummary:
        return self._control(transitions.resume, "resumed")

    def cancel(self) -> JobSummary:
        from bee.leader import recorder  # A worker's part, and slow to import.

        def cancel(connection: sa.Connection, job_id: str) -> None:
            transitions.end(connection, [job_id], JobStatus.CANCELLED, "The job was cancelled.")

        # An ended job takes no more results, so first write those that are waiting. A stall, unlike
        # a pause, ends by itself if this process does.
        with self._session.servers.use() as (database, frontier), suppress(redis.RedisError):
            frontier.stall(JobQueue(self.id), _STALL_SECONDS)
            recorder.write_all(frontier.store, database)
        return self._control(cancel, JobStatus.CANCELLED)

    def retry_dead_letters(self) -> int:
        """Run again each task that ran out of retries, reopening the job. Returns how many."""
        return self._session.retry_dead_letters(self.id, None)

    def results(self, only: Filter | None = None) -> Iterator[ResultRow]:
        """A row for each task, streamed. `only` is "broken", "slow" or "not_warm"."""
        if only is not None and only not in get_args(Filter):
            raise InvalidInput("only must be 'broken', 'slow' or 'not_warm'.", "only")
        after = Position()
        while rows := self._session.run(rows_after, self.id, after, _ROWS_AT_ONCE, only):
            yield from (row for _, row in rows)
            after = rows[-1][0]

    def report(self) -> Report:
        """Hit ratios, cold against warm times, and the pages that most deserve a look."""
        return self._session.run(build_report, self.status())

    def reasons(self) -> list[Reason]:
        """Why tasks are not warm, the most frequent cause first."""
        return self._session.run(results.reasons, self.id)

    def costliest(self, limit: int = 10) -> list[ResultRow]:
        """With `traffic`: the tasks that are not warm, the most visited first."""
        return self._session.run(costliest, self.id, max(limit, 0))

    def nodes(self) -> list[NodeResult]:
        """How warm each node of `resolve` or region of `proxy` is."""
        return self._session.run(statistics.nodes, self.id)

    def diff(self, old: "Job | str | None" = None) -> Diff:
        """What changed since `old`: by default, the domain's previous completed job."""
        return Diff(self, old.id if isinstance(old, Job) else old, self.id)

    def _control(self, change: Callable[[sa.Connection, str], None], done: str) -> JobSummary:
        self._session.change(self.id, change)
        summary = self.status()
        if summary.status.ended and summary.status != done:
            raise InvalidInput(f"Job {self.id} cannot be {done}: it is already {summary.status}.")
        return summary
