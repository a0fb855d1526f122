"""What a source adds to its job. Every write is made under the source's claim."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import sqlalchemy as sa

from bee.cache.verdicts import CheckAgain
from bee.db.database import Database
from bee.discovery.found import Found, Kind, LeftOut, Omission
from bee.discovery.priority import HOME_PRIORITY, sitemap_priority
from bee.discovery.robots import Robots
from bee.errors import Locked
from bee.findings import Finding, FindingKind
from bee.http.messages import FetchError, Response
from bee.jobs import (
    admission,
    claims,
    counters,
    domains,
    endings,
    job_rows,
    quarantine,
    transitions,
)
from bee.jobs import robots as further_robots
from bee.jobs.counters import JobCounters
from bee.jobs.frontier import Frontier
from bee.jobs.grants import Completion, Grant
from bee.jobs.states import JobStatus, TaskStatus
from bee.jobs.tasks import Discoveries, EarlyResult, Outcome, Result
from bee.keep import rescans
from bee.leader import recording
from bee.scheduler import metrics
from bee.scheduler.queues import Claim
from bee.text import storable
from bee.tiers import Engine
from bee.urls import BadUrl, canonical, domain_of
from bee.worker import answers, links
from bee.worker.context import JobContext
from bee.worker.inspection import Inspection

_USUAL_PLACES = ("/sitemap.xml", "/sitemap_index.xml", "/wp-sitemap.xml")

Write = Callable[[sa.Connection, JobCounters], object]
Fetched = tuple[Response | FetchError, bytes, Inspection]


@dataclass(frozen=True, slots=True)
class SourceWriter:
    database: Database
    frontier: Frontier
    job: JobContext
    grant: Grant

    @property
    def page_kind(self) -> Kind:
        return Kind.CRAWL if self.job.spec.follow_links else Kind.PAGE

    @property
    def is_first_contact(self) -> bool:
        return self.grant.work.url == f"{self.job.spec.origin}/robots.txt"

    def write_if_claimed(self, write: Write) -> JobCounters | None:
        """Return the job's counters after the write, or None if the source is no longer ours."""
        job_id, work = self.job.id, self.grant.work

        def guarded(connection: sa.Connection) -> JobCounters | None:
            with counters.locked(connection, [job_id]) as locked:
                counts = locked.get(job_id)
                claim = Claim(self.grant.lease.job_queue, work.number, work.claim)
                if not counts or counts.ended or not claims.is_claimed(connection, claim):
                    return None
                write(connection, counts)
                endings.settle(connection, [counts])
            return counts

        return self.change(guarded)

    def change(self, step: Callable[..., JobCounters | None], *args: object) -> JobCounters | None:
        """Run a transaction on the job, and tell the leader."""
        job_id = self.job.id
        try:
            counts = self.database.run(step, *args)
        except Locked as error:
            # Or its sources would keep waiting on the connections that all jobs share.
            quarantine.add(self.frontier.store, self.database, job_id, error)
            raise
        self.frontier.mark_changed(job_id)
        if counts and counts.finished:
            metrics.count_pages(self.frontier.store, [(counts.queue, counts.finished)])
        return counts

    def settle(
        self,
        write: Write | None = None,
        status: TaskStatus = TaskStatus.COMPLETED,
        reason: str | None = None,
    ) -> Completion:
        self._close_if_claimed(write, Result(status, reason))
        return Completion()

    def _close_if_claimed(self, write: Write | None, result: Result) -> bool:
        """Close the source, and in the same transaction open whatever comes after it."""
        work = self.grant.work
        outcome = Outcome(self.grant.lease.job_queue, work.number, work.claim, result)

        def close(connection: sa.Connection, counts: JobCounters) -> None:
            if write:
                write(connection, counts)
            recording.record_if_claimed(connection, {counts.id: counts}, [outcome])
            if self.job.spec.whole_site and not (counts.open_sources or counts.listed):
                self._look_elsewhere(connection, counts)

        return self.write_if_claimed(close) is not None

    def settle_robots(self, read: Robots | None) -> Completion:
        """`read` is None for an unreadable file that the job was told to ignore."""
        spec, robots, work = self.job.spec, read or Robots(""), self.grant.work

        def write(connection: sa.Connection, counts: JobCounters) -> None:
            if read and domain_of(work.url) == self.job.domain:
                delay = domains.learn_crawl_delay(
                    connection,
                    self.job.domain,
                    counts.id,
                    robots.crawl_delay or 0,
                    is_anew=counts.is_kept and self.is_first_contact,
                )
                # Under the domain's row lock, so that two jobs tell Redis in the right order.
                self.frontier.set_crawl_delay(self.job.domain, delay)
            if not self.is_first_contact:
                further_robots.store(connection, counts.id, work.number, robots.text)
                return
            if counts.is_kept:
                rescans.note_robots(connection, counts, robots.text)
            job_rows.store_robots(connection, counts.id, robots.text)
            counts.robots_read = True
            sitemaps = list(spec.sitemaps)
            for named in robots.sitemaps if spec.whole_site else ():
                try:
                    sitemaps.append(canonical(named, work.next_url))
                except BadUrl as error:
                    counts.note_unread(Finding(FindingKind.SITEMAP_MISNAMED, named, str(error)))
            admission.add_sources(connection, counts, spec.probes, Kind.PROBE)
            admission.add_sources(connection, counts, sitemaps, Kind.SITEMAP)
            if spec.whole_site and spec.follow_links:
                self._admit_home(connection, counts)

        is_stored = self._close_if_claimed(write, Result(TaskStatus.COMPLETED))
        if is_stored and self.is_first_contact and not self.job.robots.knows_first:
            self.job.robots.learn_first(robots.text)  # Or this worker would read the job again.
        return Completion()

    def settle_unread(self, cause: str, *, even_for_a_guess: bool = False) -> Completion:
        work = self.grant.work

        def write(_: sa.Connection, counts: JobCounters) -> None:
            if even_for_a_guess or work.kind != Kind.GUESS:
                counts.note_unread(Finding(FindingKind.SITEMAP_UNREAD, work.url, cause))

        return self.settle(write, TaskStatus.FAILED)

    def settle_as_page(self, fetched: Fetched | None = None) -> Completion:
        """A probe turned out to be a page. Its answer stands as that page's first."""
        job = self.job
        url = self.grant.work.url
        page = Found(url, sitemap_priority(url, None), self.page_kind)
        discoveries = Discoveries([page])
        if job.scope.refusal(url):
            discoveries = Discoveries(omissions=[Omission(url, LeftOut.EXCLUDED)])
        elif fetched and not job.spec.dry_run and not job.replaces(self.grant.work):
            self._add_early_result(discoveries, page, fetched)

        def write(connection: sa.Connection, counts: JobCounters) -> None:
            recording.add_discoveries(connection, counts, discoveries)

        return self.settle(write)

    def fail_job(self, reason: str) -> Completion:
        job_id = self.job.id
        if self.grant.work.renewal:  # A kept job goes on by what it has read before.
            finding = Finding(FindingKind.NOT_RESCANNED, cause=reason)
            return self.settle(lambda _, counts: counts.note(finding), TaskStatus.FAILED)

        def write(connection: sa.Connection, _: JobCounters) -> None:
            transitions.end(connection, [job_id], JobStatus.FAILED, storable(reason))

        self.write_if_claimed(write)
        return Completion()

    def _add_early_result(self, discoveries: Discoveries, page: Found, fetched: Fetched) -> None:
        job, (answer, body, inspection) = self.job, fetched
        work = replace(self.grant.work, kind=page.kind, priority=page.priority)
        decision = answers.decide(job, work, answer, inspection)
        if isinstance(decision, CheckAgain):
            decision = Result(TaskStatus.PENDING, progress=decision.progress, attempted=False)
        elif job.spec.engine != Engine.HTTP:
            return  # A browser has yet to render it.
        elif isinstance(answer, Response) and links.links_wanted_in(job, work, answer.headers):
            linked = links.discoveries_in(job, work, answer, body) or Discoveries()
            discoveries.pages.extend(linked.pages)
            discoveries.omissions.extend(linked.omissions)
            discoveries.script_loads.extend(linked.script_loads)
        discoveries.early_results.append(EarlyResult(page.url, 0, decision))

    def _look_elsewhere(self, connection: sa.Connection, counts: JobCounters) -> None:
        """No sitemap has named a page: try the next usual place, and last of all the home page."""
        for path in _USUAL_PLACES:
            if admission.add_sources(connection, counts, [self.job.spec.origin + path], Kind.GUESS):
                return
        if self.job.spec.follow_links is None and (counts.visits is not None or counts.keep):
            rescans.note_crawl(connection, counts.id)
        self._admit_home(connection, counts)

    def _admit_home(self, connection: sa.Connection, counts: JobCounters) -> None:
        """--include does not apply: the pages that it picks are found from here."""
        spec = self.job.spec
        kind = Kind.PAGE if spec.follow_links is False else Kind.CRAWL
        home = Found(f"{spec.origin}/", HOME_PRIORITY, kind)
        last_number = counts.last_number
        admission.admit_listed(connection, counts, admission.keyed([home]))
        rescans.note_joined(connection, counts, last_number)
