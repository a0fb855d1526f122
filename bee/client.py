"""The one API behind Python, the command line and HTTP."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar, get_args

import redis
import sqlalchemy as sa

from bee.db import dead_letters, job_views, jobs, results
from bee.db.job_views import JobRecord
from bee.db.organisations import OPERATOR
from bee.db.results import Filter, Position
from bee.errors import InvalidInput, NotFound, NoWorker, Unavailable, WaitTimeout
from bee.model.dead_letter import DeadLetter
from bee.model.options import parse_options
from bee.model.report import Report
from bee.model.states import JobStatus, Tier
from bee.model.summary import JobSummary, Reason, ResultRow
from bee.reports.fleet import FleetStatus, read_fleet
from bee.reports.overview import build_report
from bee.reports.progress import Progress, read_progress
from bee.scheduling.submission import Submission
from bee.servers import Servers
from bee.settings import load_settings

_T = TypeVar("_T")
_POLL_SECONDS = 0.2
_NO_WORKER_SECONDS = 10
_OUTAGE_SECONDS = 30
"""How long a wait that was under way rides out a server's restart."""
_ROWS_AT_ONCE = 2000


class Bee:
    """A client. It connects on first use, and may be shared between threads.

    With no URLs, here or in the environment, it uses the embedded stack under `home`.
    With an `organisation`, it acts as that one, and sees only its jobs.
    """

    def __init__(
        self,
        database_url: str | None = None,
        redis_url: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        organisation: str | None = None,
    ) -> None:
        settings = load_settings(database_url=database_url, redis_url=redis_url, home=home)
        self._servers = Servers(settings)
        self._organisation = organisation
        self._is_local = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def mode(self) -> str:
        """Which servers it uses, as a phrase."""
        return self._servers.mode

    def warm(self, target: str | os.PathLike[str] | None = None, **options: Any) -> "Job":
        """Store one job and return at once. The keywords are the options of `bee warm`."""
        submission = self._prepare([] if target is None else [target], options)
        if len(submission.targets) > 1:
            raise InvalidInput(
                f"That names {len(submission.targets)} domains, and a job has one: use warm_many.",
                "target",
            )
        return self._store(submission)[0]

    def warm_many(self, targets: Iterable[str | os.PathLike[str]], **options: Any) -> list["Job"]:
        """Store a job for each domain that the targets name: all of them, or none."""
        listed = [targets] if isinstance(targets, str) else targets
        return self._store(self._prepare(listed, options))

    def job(self, id: str) -> "Job":
        self._records([id])
        return Job(self, id)

    def jobs(self, limit: int = 20, *, before: str | None = None) -> list["Job"]:
        """The newest jobs, or the newest of those older than the job `before`."""
        with self._servers.use() as (database, _):
            records = database.run(job_views.newest, max(limit, 0), before, self._organisation)
        return [Job(self, record.id) for record in records]

    def statuses(self, jobs: Sequence["Job"]) -> list[JobSummary]:
        return self._progress(jobs).summaries

    def watch(
        self, jobs: Sequence["Job"], timeout: float | None = None
    ) -> Iterator[list[JobSummary]]:
        """Yield the jobs' summaries several times a second, until all have ended."""
        started = reached_at = served_at = time.monotonic()
        patience = 0
        while True:
            try:
                summaries, unserved, fault = self._progress(jobs)
                if fault:
                    with self._servers.use():
                        raise fault
            except Unavailable:
                if time.monotonic() - reached_at >= patience:
                    raise
                served_at = time.monotonic()
            else:
                reached_at, patience = time.monotonic(), _OUTAGE_SECONDS
                served_at = served_at if unserved else reached_at
                yield summaries
                if all(summary.status.ended for summary in summaries):
                    return
                if reached_at - served_at >= _NO_WORKER_SECONDS:
                    raise NoWorker(
                        f"No worker has served the {min(unserved)} engine for "
                        f"{_NO_WORKER_SECONDS} s. The job is stored: start one with `bee worker`."
                    )
            if timeout is not None and time.monotonic() - started >= timeout:
                raise WaitTimeout(f"The job has not ended after {timeout:g} s. It goes on.")
            time.sleep(_POLL_SECONDS)

    def dead_letters(
        self, job: str | None = None, *, limit: int = 100, before: int | None = None
    ) -> list[DeadLetter]:
        """The newest tasks that ran out of retries: all, or those of the job with this id."""
        if job is not None:
            self.job(job)
        with self._servers.use() as (database, _):
            return database.run(
                dead_letters.newest, self._organisation, limit=limit, job_id=job, before=before
            )

    def dead_letter(self, id: int) -> DeadLetter:
        with self._servers.use() as (database, _):
            found = database.run(
                dead_letters.newest,
                self._organisation,
                limit=1,
                letter_id=id if 0 < id < 2**63 else 0,
            )
        if not found:
            raise NotFound(f"There is no dead letter {id}: it may have been retried or purged.")
        return found[0]

    def retry_dead_letter(self, id: int) -> "Job":
        """Run its task again. Returns its job, which is reopened if it had ended."""
        job = Job(self, self.dead_letter(id).job_id)
        job._change(partial(dead_letters.retry, letter_id=id))
        return job

    def fleet(self) -> FleetStatus:
        """Workers, tiers, the last scaling decision and waits, across all organisations."""
        with self._servers.use() as (_, frontier):
            return read_fleet(frontier.store, self._servers.settings.tier_weights)

    def close(self) -> None:
        """Close the connections. Jobs go on."""
        self._servers.close()

    def _prepare(
        self, targets: Iterable[str | os.PathLike[str]], keywords: dict[str, Any]
    ) -> Submission:
        # A path object is a file, whatever its name looks like.
        named = [os.path.abspath(t) if isinstance(t, os.PathLike) else t for t in targets]  # noqa: PTH100
        if not all(isinstance(target, str) for target in named):
            raise InvalidInput(
                "A target is a string or a path. For several, use warm_many.", "target"
            )
        options = parse_options(keywords)
        return Submission(named, options, self._servers.settings, is_local=self._is_local)

    def _store(self, submission: Submission) -> list["Job"]:
        with self._servers.use() as (database, frontier):
            ids = submission.store(database, frontier, self._organisation or OPERATOR)
        return [Job(self, job_id) for job_id in ids]

    def _records(self, ids: Sequence[str]) -> list[JobRecord]:
        well_formed = [job_id for job_id in ids if re.fullmatch("[0-9a-f]+", job_id)]
        with self._servers.use() as (database, _):
            found = database.run(job_views.by_ids, well_formed, self._organisation)
        by_id = {record.id: record for record in found}
        for job_id in ids:
            if job_id not in by_id:
                raise NotFound(f"There is no job {job_id[:40]!r}: `bee status` lists recent ones.")
        return [by_id[job_id] for job_id in ids]

    def _progress(self, jobs: Sequence["Job"]) -> Progress:
        records = self._records([job.id for job in jobs])
        return read_progress(self._servers.unchecked().frontier, records)


class Job:
    """One run over one domain. Get one from a `Bee`."""

    def __init__(self, bee: Bee, id: str) -> None:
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
        return self._change(partial(dead_letters.retry, letter_id=None))[0]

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
