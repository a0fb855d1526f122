"""The one API behind Python, the command line and HTTP."""

import copy
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from bee.db import dead_letters, job_views, schedules
from bee.db.job_views import JobRecord
from bee.engines.browser.availability import require_chromium
from bee.errors import InvalidInput, NotFound, NoWorker, Unavailable, Unusable, WaitTimeout
from bee.job import Job
from bee.local import stack
from bee.local.home import log_of
from bee.model.dead_letter import DeadLetter
from bee.model.draft import Draft
from bee.model.options import Options, parse_options
from bee.model.schedule import Schedule
from bee.model.states import Engine
from bee.model.summary import JobSummary
from bee.policy.recurrence import Recurrence
from bee.reports.fleet import FleetStatus, read_fleet
from bee.reports.progress import Progress, read_progress
from bee.reports.waits import worker_command
from bee.servers import Servers
from bee.service.drafts import draft_jobs
from bee.service.schedules import add as add_schedule
from bee.service.submission import Submitter
from bee.settings import load_settings

_POLL_SECONDS = 0.2
_NO_WORKER_SECONDS = 10
_OUTAGE_SECONDS = 30
"""How long a wait that was under way rides out a server's restart."""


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
        self._organisation = organisation or settings.organisation
        self._is_local = True

    @classmethod
    def _for_request(cls, servers: Servers, organisation: str | None) -> Self:
        """A client for someone on the network, who gets no local file and no private address."""
        bee = cls.__new__(cls)
        bee._servers, bee._organisation, bee._is_local = servers, organisation, False
        return bee

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def mode(self) -> str:
        """Which servers it uses, as a phrase."""
        return self._servers.mode

    def warm(self, target: str | os.PathLike[str] | None = None, **options: Any) -> Job:
        """Store one job and return at once. The keywords are the options of `bee warm`."""
        draft, checked = self._draft_one(target, options)
        return self._submit([draft], checked)[0]

    def warm_many(self, targets: Iterable[str | os.PathLike[str]], **options: Any) -> list[Job]:
        """Store a job for each domain that the targets name: all of them, or none."""
        listed = [targets] if isinstance(targets, str) else targets
        return self._submit(*self._draft(listed, options))

    def job(self, id: str) -> Job:
        self._records([id])
        return Job(self, id)

    def jobs(self, limit: int = 20, *, before: str | None = None) -> list[Job]:
        """The newest jobs, or the newest of those older than the job `before`."""
        with self._servers.use() as (database, _):
            records = database.run(job_views.newest, max(limit, 0), before, self._organisation)
        return [Job(self, record.id) for record in records]

    def statuses(self, jobs: Sequence[Job]) -> list[JobSummary]:
        return self._progress(jobs).summaries

    def watch(
        self, jobs: Sequence[Job], timeout: float | None = None
    ) -> Iterator[list[JobSummary]]:
        """Yield the jobs' summaries several times a second, until all have ended."""
        started = reached_at = served_at = time.monotonic()
        patience = 0
        follower = copy.copy(self)
        follower._servers = self._servers.until_down()
        while True:
            try:
                summaries, unserved, has_workers, fault = follower._progress(jobs)
                if fault:
                    with follower._servers.use():
                        raise fault
            except Unavailable as error:
                if isinstance(error, Unusable) or time.monotonic() - reached_at >= patience:
                    raise
                served_at = time.monotonic()
            else:
                reached_at, patience = time.monotonic(), _OUTAGE_SECONDS
                served_at = served_at if unserved else reached_at
                yield summaries
                if all(summary.status.ended for summary in summaries):
                    return
                if failure := self._servers.failures().get("worker"):
                    raise NoWorker(f"{failure} The job is stored.")
                # Workers may be restarting, but those that run will not grow a browser.
                hopeless = has_workers and unserved - {Engine.HTTP}
                if hopeless or reached_at - served_at >= _NO_WORKER_SECONDS:
                    raise NoWorker(self._how_to_serve(min(unserved)))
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
                dead_letters.newest,
                self._organisation,
                limit=max(limit, 0),
                job_id=job,
                before=before,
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

    def retry_dead_letter(self, id: int) -> Job:
        """Run its task again. Returns its job, which is reopened if it had ended."""
        job = Job(self, self.dead_letter(id).job_id)
        job._retry(id)
        return job

    def add_schedule(
        self,
        target: str | os.PathLike[str] | None = None,
        *,
        every: float | None = None,
        cron: str | None = None,
        timezone: str = "UTC",
        **options: Any,
    ) -> Schedule:
        """Make a job every so many seconds, or by cron. A file is read now, and only now."""
        draft, checked = self._draft_one(target, options)
        for option in ("at", "idempotency_key"):
            if getattr(checked, option) is not None:
                raise InvalidInput(f"Option {option}: a schedule cannot have it.", option)
        with self._servers.use() as connections:
            submitter = Submitter(*connections, self._servers.settings)
            return add_schedule(
                submitter, draft, self._organisation, Recurrence(every, cron, timezone)
            )

    def schedules(self, limit: int = 100, *, before: int | None = None) -> list[Schedule]:
        with self._servers.use() as (database, _):
            return database.run(schedules.newest, self._organisation, max(limit, 0), before)

    def remove_schedule(self, id: int) -> None:
        """A job that it has already made goes on."""
        with self._servers.use() as (database, _):
            if not database.run(schedules.delete, self._organisation, id):
                raise NotFound(f"There is no schedule {id}: `bee schedule list` lists them.")

    def fleet(self) -> FleetStatus:
        """Workers, tiers, the last scaling decision and waits, across all organisations."""
        with self._servers.use() as (_, frontier):
            return read_fleet(frontier.store, self._servers.settings.tier_weights)

    def close(self) -> None:
        """Close the connections. Jobs go on."""
        self._servers.close()

    def _draft(
        self, targets: Iterable[str | os.PathLike[str]], keywords: dict[str, Any]
    ) -> tuple[list[Draft], Options]:
        # A path object is a file, whatever its name looks like.
        named = [os.path.abspath(t) if isinstance(t, os.PathLike) else t for t in targets]  # noqa: PTH100
        if not all(isinstance(target, str) for target in named):
            raise InvalidInput(
                "A target is a string or a path. For several, use warm_many.", "target"
            )
        options = parse_options(keywords)
        if options.engine != Engine.HTTP and self._is_local and self._servers.settings.is_embedded:
            require_chromium(self._servers.settings)
        return draft_jobs(named, options, self._servers.settings, is_local=self._is_local), options

    def _draft_one(
        self, target: str | os.PathLike[str] | None, keywords: dict[str, Any]
    ) -> tuple[Draft, Options]:
        drafts, options = self._draft([] if target is None else [target], keywords)
        if len(drafts) > 1:
            raise InvalidInput(
                f"That names {len(drafts)} domains, and a job has one: submit each by itself, "
                "or use warm_many.",
                "target",
            )
        return drafts[0], options

    def _submit(self, drafts: list[Draft], options: Options) -> list[Job]:
        with self._servers.use() as connections:
            ids = Submitter(*connections, self._servers.settings).submit(
                drafts, self._organisation, at=options.at, key=options.idempotency_key
            )
        return [Job(self, job_id) for job_id in ids]

    def _how_to_serve(self, engine: Engine) -> str:
        remedy = f"start one with `{worker_command(engine)}`"
        if self._servers.settings.is_embedded:
            log = log_of(stack.home_of(self._servers.settings))
            remedy = f"see {log}, run `bee down`, and go on with `bee wait`"
        return f"No worker serves the {engine} engine. The job is stored: {remedy}."

    def _records(self, ids: Sequence[str]) -> list[JobRecord]:
        well_formed = [job_id for job_id in ids if re.fullmatch("[0-9a-f]+", job_id)]
        with self._servers.use() as (database, _):
            found = database.run(job_views.by_ids, well_formed, self._organisation)
        by_id = {record.id: record for record in found}
        for job_id in ids:
            if job_id not in by_id:
                raise NotFound(f"There is no job {job_id[:40]!r}: `bee status` lists recent ones.")
        return [by_id[job_id] for job_id in ids]

    def _progress(self, jobs: Sequence[Job]) -> Progress:
        records = self._records([job.id for job in jobs])
        return read_progress(self._servers.unchecked().frontier, records)
