"""What a source adds to its job. Every write is made under the source's claim."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import sqlalchemy as sa

from bee.db import admission, claims, domains, jobs, outcomes, tallies
from bee.db.database import Database
from bee.db.tallies import Tally
from bee.discovery.robots import Robots
from bee.engines import pages, visits
from bee.model.http import FetchError, Response
from bee.model.states import Engine, JobStatus, LeftOut, TaskStatus
from bee.model.urls import BadUrl, canonical
from bee.model.work import Finds, Found, Kind, Omission, Outcome, Result, Sighting
from bee.policy.priority import HOME_PRIORITY, sitemap_priority
from bee.policy.retry import storable
from bee.policy.verdicts import CheckAgain
from bee.scheduling import meter
from bee.scheduling.briefings import Briefing
from bee.scheduling.frontier import Frontier
from bee.scheduling.lanes import Grant, Report

_USUAL_PLACES = ("/sitemap.xml", "/sitemap_index.xml", "/wp-sitemap.xml")

Write = Callable[[sa.Connection, Tally], object]


@dataclass(frozen=True, slots=True)
class SourceLedger:
    database: Database
    frontier: Frontier
    briefing: Briefing
    grant: Grant

    @property
    def page_kind(self) -> Kind:
        return Kind.CRAWL if self.briefing.plan.follow_links else Kind.PAGE

    def write_if_claimed(self, write: Write) -> Tally | None:
        """Return the job's tally after the write, or None if the source is no longer ours."""
        job_id, work = self.briefing.job_id, self.grant.work

        def guarded(connection: sa.Connection) -> Tally | None:
            with tallies.locked(connection, [job_id]) as locked:
                tally = locked.get(job_id)
                claim = claims.Claim(self.grant.ticket.stream, work.number, work.claim)
                if not tally or tally.ended or not claims.is_held(connection, claim):
                    return None
                write(connection, tally)
            return tally

        tally = self.database.run(guarded)
        self.frontier.touch(job_id)
        if tally and tally.finished:
            meter.count_pages(self.frontier.store.redis, [tally])
        return tally

    def settle(
        self, write: Write | None = None, status: TaskStatus = TaskStatus.COMPLETED
    ) -> Report:
        """Close the source, and in the same transaction open whatever comes after it."""
        work = self.grant.work
        outcome = Outcome(self.grant.ticket.stream, work.number, work.claim, Result(status))

        def close(connection: sa.Connection, tally: Tally) -> None:
            if write:
                write(connection, tally)
            outcomes.record_if_claimed(connection, {tally.id: tally}, [outcome])
            if self.briefing.plan.whole_site and not (tally.open_sources or tally.listed):
                self._look_elsewhere(connection, tally)

        self.write_if_claimed(close)
        return Report()

    def settle_robots(self, text: str | None) -> Report:
        """`text` is None for an unreadable file that the job was told to ignore."""
        plan, robots = self.briefing.plan, Robots(text or "")

        def write(connection: sa.Connection, tally: Tally) -> None:
            jobs.store_robots(connection, tally.id, text or "")
            tally.robots_read = True
            if text is not None:
                delay = domains.learn_crawl_delay(connection, tally.id, robots.crawl_delay or 0)
                # Under the domain's row lock, so that two jobs tell Redis in the right order.
                self.frontier.set_crawl_delay(self.briefing.domain, delay)
            sitemaps = list(plan.sitemaps)
            for named in robots.sitemaps if plan.whole_site else ():
                try:
                    sitemaps.append(canonical(named, self.grant.work.next_url))
                except BadUrl as error:
                    tally.note(f"robots.txt names a sitemap that cannot be read, {named}: {error}.")
            admission.add_sources(connection, tally, plan.probes, Kind.PROBE)
            admission.add_sources(connection, tally, sitemaps, Kind.SITEMAP)
            if plan.whole_site and plan.follow_links:
                self._admit_home(connection, tally)

        return self.settle(write)

    def settle_unread(self, cause: str, *, even_for_a_guess: bool = False) -> Report:
        work = self.grant.work

        def write(_: sa.Connection, tally: Tally) -> None:
            if even_for_a_guess or work.kind != Kind.GUESS:
                tally.note(f"The sitemap {work.url} was not read: {cause}.")

        return self.settle(write, TaskStatus.FAILED)

    def settle_as_page(self, answer: Response | FetchError | None, body: bytes) -> Report:
        """A probe turned out to be a page. Its answer stands as that page's first."""
        briefing = self.briefing
        url = self.grant.work.url
        page = Found(url, sitemap_priority(url, None), self.page_kind)
        finds = Finds([page])
        if briefing.scope.refusal(url):
            finds = Finds(omissions=[Omission(url, LeftOut.EXCLUDED)])
        elif answer is not None and not briefing.plan.dry_run:
            self._add_sighting(finds, page, answer, body)

        def write(connection: sa.Connection, tally: Tally) -> None:
            outcomes.add_finds(connection, tally, finds)

        return self.settle(write)

    def fail_job(self, reason: str) -> Report:
        job_id = self.briefing.job_id

        def write(connection: sa.Connection, _: Tally) -> None:
            jobs.end_unless_ended(connection, job_id, JobStatus.FAILED, storable(reason))

        self.write_if_claimed(write)
        return Report()

    def _add_sighting(
        self, finds: Finds, page: Found, answer: Response | FetchError, body: bytes
    ) -> None:
        briefing = self.briefing
        work = replace(self.grant.work, kind=page.kind, priority=page.priority)
        decision = visits.decide(briefing, work, answer)
        if isinstance(decision, CheckAgain):
            decision = Result(TaskStatus.PENDING, progress=decision.progress, attempted=False)
        elif briefing.engine != Engine.HTTP:
            return  # A browser has yet to render it.
        elif isinstance(answer, Response) and pages.links_wanted_in(briefing, work, answer.headers):
            linked = pages.finds_in(briefing, work, decision, answer, body) or Finds()
            finds.pages.extend(linked.pages)
            finds.omissions.extend(linked.omissions)
        finds.sightings.append(Sighting(page.url, 0, decision))

    def _look_elsewhere(self, connection: sa.Connection, tally: Tally) -> None:
        """No sitemap has named a page: try the next usual place, and last of all the home page."""
        for path in _USUAL_PLACES:
            if admission.add_sources(
                connection, tally, [self.briefing.plan.origin + path], Kind.GUESS
            ):
                return
        self._admit_home(connection, tally)

    def _admit_home(self, connection: sa.Connection, tally: Tally) -> None:
        """--include does not apply: the pages that it picks are found from here."""
        plan = self.briefing.plan
        kind = Kind.PAGE if plan.follow_links is False else Kind.CRAWL
        home = Found(f"{plan.origin}/", HOME_PRIORITY, kind)
        admission.admit_listed(connection, tally, admission.keyed([home]))
