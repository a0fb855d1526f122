"""Fetching a job's sources: robots.txt first, then sitemaps, each through a lane."""

import re
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from typing import IO

from bee.discovery.loading import load_sitemap
from bee.discovery.robots import Robots, robots_text
from bee.discovery.sitemaps import sniff
from bee.discovery.source_ledger import SourceLedger
from bee.engines import visits
from bee.engines.exchange import Exchange
from bee.engines.pages import Head
from bee.model.http import Fault, FetchError, Response
from bee.model.limits import MAX_PARSED_BYTES, MAX_ROBOTS_BYTES, MAX_SITEMAP_BYTES
from bee.model.queues import DISCOVERY
from bee.model.urls import domain_of, target_of
from bee.model.work import Kind, Progress, Work
from bee.policy import retry
from bee.policy.retry import Failure
from bee.policy.verdicts import CheckAgain
from bee.scheduling.briefings import Briefing
from bee.scheduling.frontier import Frontier
from bee.scheduling.lanes import UNUSED, Grant, Lanes, Report, Ticket

_IN_MEMORY = 2**20
_SITEMAP_BACKOFF = 2
"""Shorter than a page's, because the pages that a sitemap lists are waiting for it."""
_SITEMAP_NAME = re.compile(r"sitemap|feed|rss|atom|\.(xml|gz|txt)\b", re.IGNORECASE)
_ADVICE = {
    Fault.DNS: "Check the spelling of the host.",
    Fault.CERTIFICATE: "Pass --ca-bundle with its authority's certificate, or --insecure.",
    Fault.TLS: "If the site has no TLS, write its URL with http://.",
    Fault.PROXY: "Check --proxy.",
    Fault.FORBIDDEN_ADDRESS: "The operator can allow it with BEE_ALLOW_NETWORKS.",
}


@dataclass(frozen=True, slots=True)
class SourceReader:
    exchange: Exchange
    lanes: Lanes
    frontier: Frontier
    stopping: threading.Event

    def visit(self, briefing: Briefing, grant: Grant) -> Report:
        work = grant.work
        ledger = SourceLedger(self.exchange.database, self.frontier, briefing, grant)
        if work.kind == Kind.PROBE and not self._may_probe(briefing, work):
            return ledger.settle_as_page(None, b"")
        if work.kind != Kind.ROBOTS and not self._may_read(briefing, work):
            return ledger.settle_unread("robots.txt forbids it")
        lane = self._lane_for(briefing, grant)
        if not isinstance(lane, Ticket):
            return Report(again=work, again_in=min(lane or 1, 1))
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
            body: IO[bytes] = Head(MAX_ROBOTS_BYTES + 1) if work.kind == Kind.ROBOTS else spool
            answer = self._fetch(briefing, grant, lane, body)
            body.seek(0)
            hop = visits.next_hop(work, answer) if isinstance(answer, Response) else None
            if isinstance(hop, Progress) and self._may_follow(briefing, work, hop):
                return visits.report_of(grant, CheckAgain(hop, 0))
            failure = hop if isinstance(hop, Failure) else visits.failure_of(answer)
            if work.kind == Kind.ROBOTS:
                return self._robots(ledger, answer, failure, body)
            if not failure and not hop and sniff(body):
                return load_sitemap(ledger, body, self.stopping)
            # Only its name can say what a URL would have been, had it answered.
            unanswered = failure and failure.retryable and _is_named_like_a_sitemap(work)
            if work.kind == Kind.PROBE and not unanswered:
                return ledger.settle_as_page(answer, body.read(MAX_PARSED_BYTES))
            return self._unread_sitemap(ledger, failure)

    def _may_probe(self, briefing: Briefing, work: Work) -> bool:
        """Where no page may be requested, only a name that suggests a sitemap earns a look."""
        if briefing.plan.dry_run or briefing.scope.refusal(work.url):
            return _is_named_like_a_sitemap(work) and self._may_read(briefing, work)
        return self._may_read(briefing, work)

    def _may_read(self, briefing: Briefing, work: Work) -> bool:
        url = work.next_url
        return domain_of(url) != briefing.domain or briefing.robots.allows(url)

    def _may_follow(self, briefing: Briefing, work: Work, hop: Progress) -> bool:
        """A site may keep robots.txt and sitemaps elsewhere. What may be a page stays at home."""
        return work.kind != Kind.PROBE or domain_of(hop.redirects[-1]) == briefing.domain

    def _lane_for(self, briefing: Briefing, grant: Grant) -> Ticket | float | None:
        domain = domain_of(grant.work.next_url)
        if domain == briefing.domain:
            return grant.ticket
        self.lanes.free_lane(grant.ticket, UNUSED)
        return self.lanes.take_lane(grant.ticket.stream, domain)

    def _fetch(
        self, briefing: Briefing, grant: Grant, lane: Ticket, body: IO[bytes]
    ) -> Response | FetchError:
        """The body is spooled and the lane freed before any of it is parsed."""
        work = grant.work
        request = briefing.request_for(work, MAX_SITEMAP_BYTES)
        if work.kind == Kind.ROBOTS:
            request = replace(request, timeout=min(request.timeout, retry.FIRST_CONTACT_SECONDS))
        feedback, crawl_delay = UNUSED, None
        try:
            answer, feedback = self.exchange.make(
                request,
                lambda status, _: body if status < 300 else None,
                engine=DISCOVERY,
                is_repeat=bool(work.failures or (work.progress and work.progress.tries)),
            )
            if work.kind == Kind.ROBOTS and _settles_robots(answer):
                body.seek(0)
                crawl_delay = briefing.domain, Robots(robots_text(body.read())).crawl_delay or 0
        finally:
            free = self.lanes.free_lane if lane is grant.ticket else self.lanes.return_lane
            free(lane, feedback, crawl_delay)
        self.exchange.remember_pause(request.url, feedback)
        return answer

    def _robots(
        self,
        ledger: SourceLedger,
        answer: Response | FetchError,
        failure: Failure | None,
        body: IO[bytes],
    ) -> Report:
        """By RFC 9309, a missing file allows everything and an unreadable one allows nothing."""
        briefing, work = ledger.briefing, ledger.grant.work
        if failure is None:
            return ledger.settle_robots(robots_text(body.read()))
        if isinstance(answer, Response):
            if not retry.status_failure(answer.status).retryable:
                return ledger.settle_robots("")
            if briefing.plan.ignore_robots:
                return ledger.settle_robots(None)
        progress, now = work.progress or Progress(), time.time()
        first_try_at = progress.first_try_at or now
        if isinstance(answer, FetchError) and answer.fault == Fault.TIMEOUT and not progress.tries:
            first_try_at -= min(briefing.plan.request_timeout, retry.FIRST_CONTACT_SECONDS)
        delay = retry.first_contact_delay(progress.tries, now - first_try_at)
        if failure.retryable and delay is not None:
            progress = replace(progress, tries=progress.tries + 1, first_try_at=first_try_at)
            return visits.report_of(ledger.grant, CheckAgain(progress, delay))
        if isinstance(answer, FetchError):
            advice = _ADVICE.get(answer.fault, "Check the address, and that the site is up.")
            return ledger.fail_job(
                f"Cannot reach {briefing.plan.origin}: {failure.reason}. {advice}"
            )
        return ledger.fail_job(
            f"{work.url} answers {failure.reason}, which allows no request. "
            "Mend it, or pass --ignore-robots."
        )

    def _unread_sitemap(self, ledger: SourceLedger, failure: Failure | None) -> Report:
        briefing, work = ledger.briefing, ledger.grant.work
        if failure is None:
            return ledger.settle_unread("it is empty, or not a sitemap")
        # Some sites answer 500 to any unknown path.
        if failure.retryable and not (work.kind == Kind.GUESS and failure.http_status == 500):
            base = min(briefing.plan.retry_backoff, _SITEMAP_BACKOFF)
            result = visits.failed(briefing, work, failure, base)
            if result.retry_in is not None:
                return visits.report_of(ledger.grant, result)
        missing = failure.http_status in (404, 410, 500)
        return ledger.settle_unread(failure.reason, even_for_a_guess=not missing)


def _settles_robots(answer: Response | FetchError) -> bool:
    if isinstance(answer, FetchError):
        return False
    return answer.status < 300 or (
        answer.status >= 400 and not retry.status_failure(answer.status).retryable
    )


def _is_named_like_a_sitemap(work: Work) -> bool:
    return bool(_SITEMAP_NAME.search(target_of(work.url)))
