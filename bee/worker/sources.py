"""Fetching a job's sources: robots.txt first, then sitemaps, each through a lane."""

import re
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from typing import IO

from bee.cache.attempts import AttemptState, Evidence, Judgement
from bee.cache.verdicts import CheckAgain
from bee.discovery.found import Kind
from bee.discovery.robots import Robots, robots_text
from bee.discovery.sitemaps import sniff
from bee.findings import Finding, FindingKind
from bee.http.failures import Failure, status_failure
from bee.http.messages import Fault, FetchError, Response
from bee.jobs import retry
from bee.jobs.grants import Completion, FrontierClient, Grant
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.limits import MAX_PARSED_BYTES, MAX_ROBOTS_BYTES, MAX_SITEMAP_BYTES
from bee.scheduler.client import UNUSED, Lease
from bee.scheduler.queues import DISCOVERY
from bee.text import storable
from bee.urls import domain_of, target_of
from bee.worker import answers, dry_runs
from bee.worker.context import JobContext
from bee.worker.fetcher import Fetcher
from bee.worker.guard import is_stored
from bee.worker.hosts import lane_for
from bee.worker.inspection import Head, Inspection
from bee.worker.not_yet import NotYet, with_progress
from bee.worker.replacer import Replacer
from bee.worker.sitemaps import load_sitemap
from bee.worker.source_writer import SourceWriter

_IN_MEMORY = 2**20
_SITEMAP_BACKOFF = 2
"""Shorter than a page's, because the pages that a sitemap lists are waiting for it."""
_SITEMAP_NAME = re.compile(
    r"sitemap|(?<![a-z])(feeds?|rss|atom){1,2}(?![a-z])|\.(xml|gz|txt)\b", re.IGNORECASE
)
_ADVICE = {
    Fault.DNS: "Check the spelling of the host.",
    Fault.CERTIFICATE: "Pass --ca-bundle with its authority's certificate, or --insecure.",
    Fault.TLS: "If the site has no TLS, write its URL with http://.",
    Fault.PROXY: "Check --proxy.",
    Fault.FORBIDDEN_ADDRESS: "The operator can allow it with BEE_ALLOW_NETWORKS.",
}


@dataclass(frozen=True, slots=True)
class SourceReader:
    fetcher: Fetcher
    frontier: FrontierClient
    stopping: threading.Event

    def run(self, job: JobContext, grant: Grant) -> Completion:
        writer = SourceWriter(self.fetcher.database, self.frontier, job, grant)
        completion = self._read(writer)
        if job.spec.dry_run and job.robots.knows_first and completion == Completion():
            if grant.lease.domain:
                self.frontier.free_lane(grant.lease, UNUSED)
            dry_runs.skip_pending(writer, self.stopping)
        return completion

    def _read(self, writer: SourceWriter) -> Completion:
        job, grant, work = writer.job, writer.grant, writer.grant.work
        if work.kind == Kind.PROBE and not self._may_probe(job, work):
            return writer.settle_as_page()
        if refusal := self._unless_allowed(writer):
            return refusal
        # An old sitemap would lack the new release's pages.
        replacer = Replacer(self.fetcher, self.frontier)
        prepared = work if work.kind == Kind.ROBOTS else replacer.prepare(job, work)
        if isinstance(prepared, NotYet):
            return prepared.completion(grant)
        work, inspection = prepared, Inspection(job.spec, prepared)
        lane = lane_for(self.frontier, grant)
        if not isinstance(lane, Lease):
            return Completion(again=work, again_in=min(lane or 1, 1), is_stalled=True)
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
            body: IO[bytes] = Head(MAX_ROBOTS_BYTES + 1) if work.kind == Kind.ROBOTS else spool
            answer, robots = self._fetch(job, grant._replace(work=work), lane, body, inspection)
            work = replacer.share(job, work, answer, inspection)
            if again := _unless_new(writer, work, answer, inspection):
                return again
            body.seek(0)
            hop = answers.next_hop(work, answer) if isinstance(answer, Response) else None
            if isinstance(hop, AttemptState) and self._may_follow(job, work, hop):
                return answers.completion_of(grant, CheckAgain(hop, 0))
            failure = hop if isinstance(hop, Failure) else answers.failure_of(answer)
            if work.kind == Kind.ROBOTS:
                return (
                    writer.settle_robots(robots)
                    if robots
                    else self._no_robots(writer, answer, failure)
                )
            if not failure and not hop and sniff(body):
                if work.probe.evidence == Evidence.UNCLEAR and is_stored(answer):
                    probe = work.probe._replace(evidence=Evidence.GOOD_COPY)
                    return Completion(again=with_progress(work, probe=probe))
                if work.probe.evidence == Evidence.BROKEN and is_stored(answer):
                    _note_old_copy(writer, work)
                return load_sitemap(writer, body, self.stopping)
            # Only its name can say what a URL would have been, had it answered.
            unanswered = failure and failure.retryable and _is_named_like_a_sitemap(work)
            if work.kind == Kind.PROBE and not unanswered:
                return writer.settle_as_page((answer, body.read(MAX_PARSED_BYTES), inspection))
            return self._unread_sitemap(writer, failure)

    def _may_probe(self, job: JobContext, work: Work) -> bool:
        """Where no page may be requested, only a name that suggests a sitemap earns a look."""
        if job.spec.dry_run or job.scope.refusal(work.url):
            return _is_named_like_a_sitemap(work)
        return True

    def _unless_allowed(self, writer: SourceWriter) -> Completion | None:
        job, work = writer.job, writer.grant.work
        if work.kind == Kind.ROBOTS or domain_of(work.next_url) != job.domain:
            return None
        robots = job.robots.of(work.next_url)
        if robots is None:
            # It waits in PostgreSQL, as its place in the frontier may be the one robots.txt needs.
            wait = Result(TaskStatus.WAITING, attempted=False, retry_in=0.2)
            return answers.completion_of(writer.grant, wait)
        if isinstance(robots, Robots) and robots.allows(work.next_url):
            return None
        if work.kind == Kind.PROBE:
            return writer.settle_as_page()
        return writer.settle_unread(robots if isinstance(robots, str) else "robots.txt forbids it")

    def _may_follow(self, job: JobContext, work: Work, hop: AttemptState) -> bool:
        """A site may keep robots.txt and sitemaps elsewhere. What may be a page stays at home."""
        return work.kind != Kind.PROBE or domain_of(hop.redirects[-1]) == job.domain

    def _fetch(
        self, job: JobContext, grant: Grant, lane: Lease, body: IO[bytes], inspection: Inspection
    ) -> tuple[Response | FetchError, Robots | None]:
        """Only robots.txt is parsed on its lane: its Crawl-delay must hold for the next request."""
        work = grant.work
        request = job.request_for(work, MAX_SITEMAP_BYTES)
        if work.kind == Kind.ROBOTS:
            request = replace(request, timeout=min(request.timeout, retry.FIRST_CONTACT_SECONDS))
        feedback, robots = UNUSED, None
        try:
            answer, feedback = self.fetcher.fetch(
                request,
                lambda status, head: inspection.sink(status, head, body if status < 300 else None),
                engine=DISCOVERY,
                is_repeat=bool(work.failures or (work.progress and work.progress.tries)),
            )
            if work.kind == Kind.ROBOTS:
                robots = _robots_in(answer, body)
        finally:
            crawl_delay = (domain_of(work.url), robots.crawl_delay or 0) if robots else None
            free = self.frontier.free_lane if lane is grant.lease else self.frontier.return_lane
            free(lane, feedback, crawl_delay)
        self.fetcher.remember_pause(job.id, request.url, feedback)
        job.learn_from(request.url, answer)
        return answer, robots

    def _no_robots(
        self, writer: SourceWriter, answer: Response | FetchError, failure: Failure | None
    ) -> Completion:
        """By RFC 9309, an unreadable file allows nothing, and one that leads nowhere is missing."""
        job, work = writer.job, writer.grant.work
        if failure is None or (isinstance(answer, Response) and answer.status < 400):
            return writer.settle_robots(Robots(""))
        if isinstance(answer, Response) and job.spec.ignore_robots and writer.is_first_contact:
            return writer.settle_robots(None)
        progress, now = work.progress or AttemptState(), time.time()
        first_try_at = progress.first_try_at or now
        if isinstance(answer, FetchError) and answer.fault == Fault.TIMEOUT and not progress.tries:
            first_try_at -= min(job.spec.request_timeout, retry.FIRST_CONTACT_SECONDS)
        waits = writer.is_first_contact and job.seconds_left() is not None
        delay = retry.first_contact_delay(progress.tries, now - first_try_at, has_deadline=waits)
        if failure.retryable and delay is not None:
            if waits and not progress.tries:
                # The deadline may end the job between two tries, and knows no cause.
                finding = Finding(FindingKind.WAITED_FOR_SITE, work.url, failure.reason)
                writer.write_if_claimed(lambda _, counts: counts.note(finding))
            progress = replace(progress, tries=progress.tries + 1, first_try_at=first_try_at)
            return answers.completion_of(writer.grant, CheckAgain(progress, delay))
        if not writer.is_first_contact:
            return writer.settle(reason=storable(failure.reason))
        if isinstance(answer, FetchError):
            advice = _ADVICE.get(answer.fault, "Check the address, and that the site is up.")
            return writer.fail_job(f"Cannot reach {job.spec.origin}: {failure.reason}. {advice}")
        return writer.fail_job(
            f"{work.url} answers {failure.reason}, which allows no request. "
            "Mend it, or pass --ignore-robots."
        )

    def _unread_sitemap(self, writer: SourceWriter, failure: Failure | None) -> Completion:
        job, work = writer.job, writer.grant.work
        if failure is None:
            return writer.settle_unread("it is empty, or not a sitemap")
        # Some sites answer 500 to any unknown path.
        if failure.retryable and not (work.kind == Kind.GUESS and failure.http_status == 500):
            base = min(job.spec.retry_backoff, _SITEMAP_BACKOFF)
            result = answers.failed(job, work, failure, base)
            if result.retry_in is not None:
                return answers.completion_of(writer.grant, result)
        missing = failure.http_status in (404, 410, 500)
        return writer.settle_unread(failure.reason, even_for_a_guess=not missing)


def _unless_new(
    writer: SourceWriter, work: Work, answer: Response | FetchError, inspection: Inspection
) -> Completion | None:
    """Ask again while the cache gives an old copy. In the end, that is read, with a note."""
    if not work.replacement or not isinstance(answer, Response):
        return None
    reviewed = answers.review(writer.job, work, answer, inspection)
    if isinstance(reviewed, CheckAgain):
        state = reviewed.progress.replacement
        return None if state and state.is_new else answers.completion_of(writer.grant, reviewed)
    if isinstance(reviewed, Judgement) and reviewed.reason and work.kind != Kind.PROBE:
        finding = Finding(FindingKind.SITEMAP_OLD, work.url, reviewed.reason)
        writer.write_if_claimed(lambda _, counts: counts.note(finding))
    return None


def _note_old_copy(writer: SourceWriter, work: Work) -> None:
    finding = Finding(FindingKind.SITEMAP_BROKEN, work.url, work.probe.fault or "")
    writer.write_if_claimed(lambda _, counts: counts.note_unread(finding))


def _robots_in(answer: Response | FetchError, body: IO[bytes]) -> Robots | None:
    """By RFC 9309, a missing file allows everything. None if this answer does not settle it."""
    if isinstance(answer, FetchError):
        return None
    failure = answers.failure_of(answer)
    if answer.status < 300 and not failure:
        body.seek(0)
        text = robots_text(body.read())
        body.truncate(0)  # Large files queue to be parsed, and each would wait with two copies.
        return Robots(text)
    return Robots("") if failure and not status_failure(answer.status).retryable else None


def _is_named_like_a_sitemap(work: Work) -> bool:
    return bool(_SITEMAP_NAME.search(target_of(work.url)))
