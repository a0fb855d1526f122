"""The one API behind Python, the command line and HTTP."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self, Unpack

from bee import urls
from bee.client.job import Job
from bee.client.preparing import Target, prepare_many, prepare_one
from bee.client.servers import Servers
from bee.client.session import InSession, Session
from bee.deadlines import off_the_loop
from bee.errors import InvalidInput, NotFound
from bee.jobs import dead_letters, job_views
from bee.jobs.dead_letters import DeadLetter
from bee.jobs.options import Options
from bee.jobs.results import Filter
from bee.jobs.specification import NewJob
from bee.jobs.states import JobStatus
from bee.jobs.typed_options import WarmOptions
from bee.refresh import calls
from bee.reports.fleet import FleetStatus, read_fleet
from bee.reports.summary import JobSummary, ResultRow
from bee.reports.task_rows import Position, rows_after
from bee.settings import load_settings
from bee.sites import history, listing, schedule_rows
from bee.sites.recurrence import Recurrence
from bee.sites.schedule_rows import Schedule
from bee.sites.status import SiteStatus
from bee.tenants.organisations import OPERATOR
from bee.text import storable
from bee.tiers import Engine
from bee.worker.browser.availability import require_chromium

_NewJobs = tuple[list[NewJob], Options]


class Bee(InSession):
    """A client. It connects on first use, and may be shared between threads and across a fork.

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
        organisation = organisation or settings.organisation
        super().__init__(Session(Servers(settings), organisation, is_local=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def mode(self) -> str:
        """Which servers it uses, as a phrase."""
        return self._session.servers.mode

    def warm(self, target: Target | None = None, **options: Unpack[WarmOptions]) -> Job:
        """Store one job and return at once. The keywords are the options of `bee warm`."""
        return self._submit(*self._prepare(prepare_one, target, options))[0]

    async def warm_async(self, target: Target | None = None, **options: Unpack[WarmOptions]) -> Job:
        """As `warm`, off the event loop. If it is cancelled, the job may still be stored."""
        return await off_the_loop(lambda: self.warm(target, **options))

    def warm_many(self, targets: Iterable[Target], **options: Unpack[WarmOptions]) -> list[Job]:
        """Store a job for each domain that the targets name: all of them, or none."""
        return self._submit(*self._prepare(prepare_many, targets, options))

    def refresh(self, page: str | Sequence[str], *, site: str | None = None) -> Job:
        """These pages were edited: replace them, and the pages that show them. Returns at once.

        The options and secrets are the site's own. With `site`, a path will do for a URL.
        """
        pages, owner = calls.checked(page), self._session.organisation or OPERATOR
        with self._session.submitter() as submitter:
            job_id = submitter.database.run(calls.request, owner, pages, site)
            submitter.announce([job_id])
        return Job(self, job_id)

    async def refresh_async(self, page: str | Sequence[str], *, site: str | None = None) -> Job:
        return await off_the_loop(lambda: self.refresh(page, site=site))

    def job(self, id: str) -> Job:
        self._session.find([id])
        return Job(self, id)

    def jobs(
        self,
        limit: int = 20,
        *,
        before: str | None = None,
        domain: str | None = None,
        status: JobStatus | str | None = None,
    ) -> list[Job]:
        """The newest jobs, or the newest of those older than the job `before`."""
        if status is not None and status not in list(JobStatus):
            raise InvalidInput(f"Option status: choose from {', '.join(JobStatus)}.", "status")
        try:
            domain = domain and urls.domain_of(urls.canonical(urls.with_scheme(domain)))
        except urls.BadUrl:
            raise InvalidInput("Option domain: must be one like example.com.", "domain") from None
        limit, owner = min(max(limit, 0), 2**62), self._session.organisation
        ids = self._session.run(job_views.newest, limit, before, owner, domain, status)
        return [Job(self, job_id) for job_id in ids]

    def statuses(self, jobs: Sequence[Job]) -> list[JobSummary]:
        return self._session.snapshot([job.id for job in jobs]).summaries

    def watch(
        self, jobs: Sequence[Job], timeout: float | None = None
    ) -> Iterator[list[JobSummary]]:
        """Yield the jobs' summaries several times a second, until all have ended."""
        return self._session.watch([job.id for job in jobs], timeout)

    def dead_letters(
        self, job: str | None = None, *, limit: int = 100, before: int | None = None
    ) -> list[DeadLetter]:
        """The newest tasks that ran out of retries: all, or those of the job with this id."""
        if job is not None:
            self.job(job)
        return self._session.run(
            dead_letters.newest,
            self._session.organisation,
            limit=max(limit, 0),
            job_id=job,
            before=before,
        )

    def dead_letter(self, id: int) -> DeadLetter:
        found = self._session.run(
            dead_letters.newest,
            self._session.organisation,
            limit=1,
            letter_id=id if 0 < id < 2**63 else 0,
        )
        if not found:
            raise NotFound(f"There is no dead letter {id}: it may have been retried or purged.")
        return found[0]

    def retry_dead_letter(self, id: int) -> Job:
        """Run its task again. Returns its job, which is reopened if it had ended."""
        job_id = self.dead_letter(id).job_id
        self._session.retry_dead_letters(job_id, id)
        return Job(self, job_id)

    def add_schedule(
        self,
        target: Target | None = None,
        *,
        every: float | None = None,
        cron: str | None = None,
        timezone: str = "UTC",
        **options: Unpack[WarmOptions],
    ) -> Schedule:
        """Make a job every so many seconds, or by cron. A file is read now, and only now."""
        from bee.sites.schedules import add  # With a worker's part, which is slow to import.

        [new_job], checked = self._prepare(prepare_one, target, options)
        for option in ("at", "idempotency_key", "keep"):
            if getattr(checked, option):
                raise InvalidInput(f"Option {option}: a schedule cannot have it.", option)
        with self._session.submitter() as submitter:
            return add(
                submitter, new_job, self._session.organisation, Recurrence(every, cron, timezone)
            )

    def schedules(self, limit: int = 100, *, before: int | None = None) -> list[Schedule]:
        return self._session.run(
            schedule_rows.newest, self._session.organisation, max(limit, 0), before
        )

    def remove_schedule(self, id: int) -> None:
        """A job that it has already made goes on."""
        if not self._session.run(schedule_rows.delete, self._session.organisation, id):
            raise NotFound(f"There is no schedule {id}: `bee schedule list` lists them.")

    def sites(self, name: str | None = None) -> list[SiteStatus]:
        """Named sites, kept jobs and schedules, the worst first.

        With a name or a domain, only that site, and with its history.
        """
        wanted = name and storable(name)
        with self._session.servers.use() as (database, frontier):
            found = database.run(listing.read, frontier, self._session.organisation, name=wanted)
        if name is None:
            return [site.status for site in found]
        if not found:
            raise NotFound(f"There is no site {name[:100]!r}: `bee sites` lists them.")
        run = self._session.run
        return [
            replace(one.status, history=run(history.periods, one.row.key, one.row.mode))
            for one in found
        ]

    def fleet(self) -> FleetStatus:
        """Workers, tiers, the last scaling decision and waits, across all organisations."""
        with self._session.servers.use() as (_, frontier):
            return read_fleet(frontier.store, self._session.servers.settings.tier_weights)

    def close(self) -> None:
        """Close the connections. Jobs go on."""
        self._session.servers.close()

    def _prepare(
        self, prepare: Callable[..., _NewJobs], target: object, keywords: WarmOptions
    ) -> _NewJobs:
        settings, is_local = self._session.servers.settings, self._session.is_local
        new_jobs, options = prepare(target, keywords, settings, is_local)
        if options.engine != Engine.HTTP and is_local and settings.is_embedded:
            require_chromium(settings)
        return new_jobs, options

    def _submit(self, new_jobs: list[NewJob], options: Options) -> list[Job]:
        with self._session.submitter() as submitter:
            ids = submitter.submit(
                new_jobs, self._session.organisation, at=options.at, key=options.idempotency_key
            )
        return [Job(self, job_id) for job_id in ids]


class RemoteBee(Bee):
    """The client for callers on the network, who get no local file or private address."""

    def __init__(self, servers: Servers, organisation: str | None) -> None:
        InSession.__init__(self, Session(servers, organisation, is_local=False))

    def page_of_results(
        self, job_id: str, after: Position, limit: int, only: Filter | None
    ) -> list[tuple[Position, ResultRow]]:
        self._session.find([job_id])
        return self._session.run(rows_after, job_id, after, limit, only)
