"""Asking the origin before a copy is dropped. `bee.cache.trust` has the rules."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from bee.cache import causes, expectations, probes, replacements
from bee.cache.attempts import Evidence, Probe
from bee.cache.headers import read_cache
from bee.cache.trust import Candidate, Move, Trust
from bee.cache.verdicts import is_from_a_store
from bee.discovery.found import Kind
from bee.discovery.robots import Robots
from bee.discovery.sitemaps import sniff
from bee.http.failures import Failure
from bee.http.messages import FetchError, Response
from bee.jobs import retry, trusts
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.limits import MAX_BODY_BYTES, MAX_PARSED_BYTES
from bee.scheduler.feedback import Feedback, Signal
from bee.scheduler.store import RedisStore
from bee.urls import domain_of, is_home, url_key
from bee.worker import answers, links
from bee.worker.context import JobContext
from bee.worker.fetcher import Fetcher
from bee.worker.inspection import Head, Inspection
from bee.worker.not_yet import NotYet, wait, with_progress

_T = TypeVar("_T")
_POLL = 0.05
_PUT_OFF_SECONDS = 1
_SITEMAP_BACKOFF = 2


class _Seen(NamedTuple):
    answer: Response | FetchError
    feedback: Feedback
    fault: Failure | None
    body: bytes
    checksum: int

    @property
    def is_stored(self) -> bool:
        return is_stored(self.answer)

    @property
    def status(self) -> int | None:
        return self.answer.status if isinstance(self.answer, Response) else None


@dataclass(frozen=True, slots=True)
class Guard:
    fetcher: Fetcher
    store: RedisStore

    def objection(self, job: JobContext, work: Work) -> NotYet | Work | None:
        """Call with a lane. None means that the copy may be dropped, and is now at risk.

        A source may come back as work, to be read from the cache as it is.
        """
        page, evidence = _candidate(job, work), work.probe.evidence
        if evidence == Evidence.BROKEN:
            return work
        if work.probe.validator:
            return self._compare_with_copy(job, work)
        move, fault = self._update(
            job, lambda t: (t.next_move(page, evidence, time.time(), job.longest_request), t.fault)
        )
        if move == Move.WAIT:
            return wait(work, _POLL, stall=_POLL)
        if move == Move.PROBE:
            return self._probe(job, work)
        if move == Move.LOOK and page.is_source:
            self._update(job, lambda trust: trust.probing.pop(page.url_key, None))
            return work
        if move in (Move.LOOK, Move.PUT_OFF):
            return self._look(job, work, puts_off=move == Move.PUT_OFF)
        return None if move == Move.REPLACE else self._leave_unproven(job, work, fault)

    def note_answer(
        self,
        job: JobContext,
        work: Work,
        answer: Response | FetchError,
        body: Inspection,
        *,
        is_new: bool,
    ) -> None:
        page, fault = _candidate(job, work), _fault_of(job, work, answer, body)
        target = probes.temporary_target(work.next_url, answer)
        hop = answers.next_hop(work, answer) if isinstance(answer, Response) else None
        fault = hop if isinstance(hop, Failure) else fault
        leads_on = is_new and not fault and _leads_on(job, work, answer)

        is_revalidated = bool(work.replacement and work.replacement.outdated == body.checksum)

        def note(trust: Trust) -> None:
            is_shared = target and page.copy_key in trust.at_risk and trust.redirects_again(target)
            shared = _redirect_fault(answer, target) if is_shared else None
            if leads_on and not shared:
                trust.note_redirect(page, time.time())
            else:
                trust.note_answer(page, fault or shared, time.time(), is_new=is_new)
            if is_revalidated:
                trust.keep_probing()

        self._update(job, note)

    def remember_bad_copy(
        self, job: JobContext, work: Work, answer: Response | FetchError, body: Inspection
    ) -> None:
        """The cache may keep a bad answer. A kept job's retry has the header, but needs a purge."""
        may_purge = job.spec.keep and job.spec.purge and not work.kind.is_source
        if may_purge and _fault_of(job, work, answer, body):
            self._remember_old_copy(job, work)

    def admit_more(self, job: JobContext, work: Work, urls: Sequence[str]) -> list[str]:
        """Those of the URLs that may be purged together with this one, which are now at risk."""
        others = [url for url in urls if not is_home(url) and url != work.next_url]
        keys = [_copy_key(job, url, work.variant) for url in others]
        count = self._update(job, lambda t: t.admit_more(keys, time.time(), job.longest_request))
        return others[:count]

    def withdraw(self, job: JobContext, work: Work, urls: Sequence[str]) -> None:
        keys = [_copy_key(job, url, work.variant) for url in urls]
        self._update(job, lambda trust: trust.withdraw(keys))

    def sample(self, job: JobContext, work: Work, robots: Robots | str) -> Feedback:
        """Make the leader's test of whether the origin is up."""
        url = probes.url_for(work.url, secrets.token_hex(8))
        # Only its owner can replace a site's pages, and may ask it for more than a robot may.
        is_allowed = job.can_replace or (isinstance(robots, Robots) and robots.allows(url))
        seen = self._fetch(job, work, url if is_allowed else work.url)
        if seen.feedback.signal != Signal.OK:
            return seen.feedback
        if seen.is_stored:
            return Feedback(Signal.CACHED)
        if job.can_replace and not seen.fault and not probes.target(url, seen.answer):
            self._update(job, Trust.note_good_sample)
        return Feedback(Signal.UP)

    def _probe(self, job: JobContext, work: Work) -> NotYet | Work:
        seen = self._fetch(job, work, probes.url_for(work.next_url, secrets.token_hex(8)))
        if seen.is_stored:
            is_good_copy = (seen.status or 0) < 300
            probe = Probe(Evidence.GOOD_COPY if is_good_copy else Evidence.NO_GOOD_COPY)
        elif seen.fault and (seen.fault.retryable or (seen.status or 0) < 400):
            self._note_fault(job, work, seen.fault)
            return self._leave(job, work, seen.fault, seen.feedback)
        elif (
            seen.fault
            or probes.is_diverted(work.next_url, seen.answer)
            or _leads_on(job, work, seen.answer)
        ):
            target = probes.temporary_target(work.next_url, seen.answer)
            fault = seen.fault or (target and _redirect_fault(seen.answer, target))
            probe = Probe(Evidence.UNCLEAR, fault.reason if fault else None, seen.status)
        else:
            probe = Probe(Evidence.GOOD)
            if not work.kind.is_source:
                self._update(job, Trust.note_good_probe)
                if validator := probes.validator_of(seen.answer):
                    probe = Probe(Evidence.GOOD, validator=validator, checksum=seen.checksum)
        return _go_on(work, probe, seen.feedback)

    def _compare_with_copy(self, job: JobContext, work: Work) -> NotYet:
        """If new bytes come under the old ETag, a cache that revalidates keeps the old ones."""
        seen, probe = self._fetch(job, work, work.next_url), work.probe
        is_outdated = (
            seen.is_stored
            and probes.validator_of(seen.answer) == probe.validator
            and seen.checksum != probe.checksum
        )
        outdated = seen.checksum if is_outdated else None
        return _go_on(work, Probe(Evidence.GOOD, checksum=outdated), seen.feedback)

    def _look(self, job: JobContext, work: Work, *, puts_off: bool) -> NotYet:
        seen = self._fetch(job, work, work.next_url, is_probe=False)
        if seen.fault and not seen.is_stored:
            self._note_fault(job, work, seen.fault, is_doubtful=False)
            self._remember_old_copy(job, work)
            return NotYet(answers.failed(job, work, seen.fault), seen.feedback)
        if not isinstance(seen.answer, Response) or seen.answer.status >= 300:
            return _go_on(work, Probe(Evidence.NO_GOOD_COPY), seen.feedback)
        if not seen.is_stored:
            return _go_on(work, Probe(Evidence.GOOD), seen.feedback)
        if not puts_off:
            return _go_on(work, work.probe._replace(evidence=Evidence.GOOD_COPY), seen.feedback)
        # The old copy's links are read, as a crawl has no other page to try first.
        later = with_progress(work, probe=work.probe._replace(evidence=Evidence.PUT_OFF)).progress
        result = Result(
            TaskStatus.WAITING, progress=later, attempted=False, retry_in=_PUT_OFF_SECONDS
        )
        is_crawl = work.kind == Kind.CRAWL
        found = links.discoveries_in(job, work, seen.answer, seen.body) if is_crawl else None
        return NotYet(result, seen.feedback, found)

    def _leave_unproven(self, job: JobContext, work: Work, latest: Failure | None) -> NotYet | Work:
        """The job may risk no more copies."""
        reason, status = work.probe.fault, work.probe.http_status
        latest = latest or Failure("no answer", retryable=True)
        fault = Failure(reason, False, status) if reason else latest
        self._note_fault(job, work, fault)
        if not reason:
            fault = Failure(f"not tried, as other pages failed ({fault.reason})", fault.retryable)
        if work.failures or fault.retryable or work.renewal or work.kind.is_source:
            return self._leave(job, work, fault)
        # It goes to the back of the queue: by then, good pages may have earned it a place.
        self._remember_old_copy(job, work)
        deferred = replace(fault, reason=fault.reason + causes.LEFT_ALONE, retryable=True)
        return NotYet(retry.after_failure(work, deferred, 0, job.seconds_left(), time.time()))

    def _leave(
        self, job: JobContext, work: Work, fault: Failure, feedback: Feedback | None = None
    ) -> NotYet | Work:
        spent = feedback or Feedback(Signal.UNUSED)
        if not work.kind.is_source:
            self._remember_old_copy(job, work)
            # A kept job tries again soon, whatever the fault: its copy is about to expire.
            may_pass = fault.retryable or bool(work.renewal)
            page = _candidate(job, work)
            is_lost = self._update(
                job, lambda t: not {page.copy_key, *page.led_by}.isdisjoint(t.lost)
            )
            reason = fault.reason if is_lost else fault.reason + causes.LEFT_ALONE
            left = replace(fault, reason=reason, retryable=may_pass)
            return NotYet(answers.failed(job, work, left), spent)
        # Some sites answer 500 to any unknown path.
        is_absent = work.kind == Kind.GUESS and fault.http_status == 500
        if fault.retryable and not work.failures and not is_absent:
            result = answers.failed(job, work, fault, min(job.spec.retry_backoff, _SITEMAP_BACKOFF))
            if result.retry_in is not None:
                return NotYet(result, spent)
        return _go_on(work, Probe(Evidence.BROKEN, fault.reason), spent)

    def _remember_old_copy(self, job: JobContext, work: Work) -> None:
        """Or a kept job would leave an old or bad copy in the cache until it expires."""
        if job.spec.keep and work.number and not job.renews(work):
            self.fetcher.database.run(replacements.mark_changed, job.id, work.number)

    def _note_fault(
        self, job: JobContext, work: Work, fault: Failure, *, is_doubtful: bool = True
    ) -> None:
        page = _candidate(job, work)
        is_doubtful &= not page.is_guess
        self._update(job, lambda t: t.note_fault(page, fault, time.time(), is_doubtful=is_doubtful))

    def _fetch(self, job: JobContext, work: Work, url: str, *, is_probe: bool = True) -> _Seen:
        plain = with_progress(work, replacement=None)
        make = job.probe_request if is_probe else job.request_for
        request = replace(make(plain, MAX_BODY_BYTES), url=url)
        body, inspection = Head(MAX_PARSED_BYTES), Inspection(job.spec, plain, needs_checksum=True)
        keeps_body = work.kind.is_source or (work.kind == Kind.CRAWL and is_home(url))
        answer, feedback = self.fetcher.fetch(
            request,
            lambda status, headers: inspection.sink(status, headers, body if keeps_body else None),
            engine=job.spec.engine,
            is_repeat=work.failures > 0,
        )
        self.fetcher.remember_pause(job.id, url, feedback)
        job.learn_from(url, answer)
        fault = _fault_of(job, work, answer, inspection)
        body.seek(0)
        is_whole = isinstance(answer, Response) and answer.status < 300
        if work.kind.is_source and is_whole and not fault and not sniff(body):
            as_a_page = _fault_of(job, replace(work, kind=Kind.PAGE), answer, inspection)
            fault = as_a_page if work.kind == Kind.PROBE else Failure("it is no sitemap", False)
        return _Seen(answer, feedback, fault, body.getvalue(), inspection.checksum)

    def _update(self, job: JobContext, change: Callable[[Trust], _T]) -> _T:
        return trusts.update(self.store, job.id, change)


def is_stored(answer: Response | FetchError) -> bool:
    return isinstance(answer, Response) and is_from_a_store(answer, read_cache(answer.headers))


def _fault_of(
    job: JobContext, work: Work, answer: Response | FetchError, body: Inspection
) -> Failure | None:
    if isinstance(answer, Response) and answer.status < 300 and not answers.failure_of(answer):
        is_page = work.kind in (Kind.PAGE, Kind.CRAWL)
        if mismatch := expectations.wrong_type(work.use, answer):
            return Failure(mismatch, False, answer.status)
        return probes.flaw_of(job.spec, answer, body.found()) if is_page else None
    is_gone_for_good = isinstance(answer, Response) and answer.status == 410
    return None if is_gone_for_good else answers.failure_of(answer)


def _leads_on(job: JobContext, work: Work, answer: Response | FetchError) -> bool:
    """Whether it is a page's redirect to another page of the site."""
    target = probes.target(work.next_url, answer)
    return bool(target and domain_of(target) == job.domain and not work.kind.is_source)


def _redirect_fault(answer: Response | FetchError, target: str | None) -> Failure:
    assert isinstance(answer, Response)
    return Failure(f"HTTP {answer.status}, to {target}", False, answer.status)


def _go_on(work: Work, probe: Probe, feedback: Feedback) -> NotYet:
    return wait(with_progress(work, probe=probe), 0)._replace(feedback=feedback)


def _candidate(job: JobContext, work: Work) -> Candidate:
    url, is_source = work.next_url, work.kind.is_source
    hops = (work.url, *work.progress.redirects) if work.progress else ()
    return Candidate(
        str(url_key(url)),
        _copy_key(job, url, work.variant),
        work.number,
        is_source=is_source,
        is_guess=work.kind == Kind.GUESS,
        # Another profile's copy of it follows a replacement that has just been judged.
        is_home=is_home(url) and work.kind in (Kind.PAGE, Kind.CRAWL) and not work.replacement,
        is_kept=job.spec.keep,
        has_failed=work.has_failed,
        is_refused=(work.probe.http_status or 0) >= 400,
        is_named=not job.spec.whole_site,
        led_by=tuple(_copy_key(job, hop, work.variant) for hop in hops[:-1]),
    )


def _copy_key(job: JobContext, url: str, variant: int) -> str:
    return f"{url_key(url)}/{'' if job.spec.purges_every_copy else variant}"
