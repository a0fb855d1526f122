"""Purging or refreshing a URL once, however many of a job's tasks lead to it."""

import math
import time
from dataclasses import dataclass, replace
from hashlib import sha256

from bee.cache import purge_apis, replacements, replacing
from bee.cache.attempts import Judgement, NextRequest, Replacement
from bee.cache.purges import Purge
from bee.cache.replacements import JobNode
from bee.cache.verdicts import CheckAgain
from bee.discovery.robots import Robots
from bee.findings import FindingKind
from bee.http.failures import Failure
from bee.http.messages import FetchError, Response
from bee.jobs import counters, endings
from bee.jobs.grants import FrontierClient
from bee.jobs.tasks import Work
from bee.jobs.variants import browser_of, named
from bee.limits import MAX_PARSED_BYTES
from bee.scheduler import buckets
from bee.scheduler.feedback import Feedback, Signal
from bee.scheduler.queues import JobQueue
from bee.text import storable
from bee.tiers import Engine
from bee.urls import domain_of
from bee.worker import answers
from bee.worker.context import JobContext
from bee.worker.fetcher import Fetcher
from bee.worker.guard import Guard, is_stored
from bee.worker.inspection import Inspection
from bee.worker.not_yet import NotYet, wait, with_progress

_POLL = 0.2
_SPREADS_IN = 0.3
"""Twice the time that the vendors give for a purge to reach their edges."""
_HEAD_START = 2
"""Seconds that a URL's other tasks wait for the one that purged it to fetch it."""
_SPARE_SECONDS = 10
_WAITS_AT_RISK = 3
"""After so many, a purge is taken to have dropped nothing, and another page may go."""


@dataclass(frozen=True, slots=True)
class Replacer:
    fetcher: Fetcher
    frontier: FrontierClient

    @property
    def guard(self) -> Guard:
        return Guard(self.fetcher, self.frontier.store)

    def prepare(self, job: JobContext, work: Work) -> Work | NotYet:
        """Call with a lane. Returns the work as it is to be requested on that lane."""
        state = work.replacement
        if not state and job.renews(work):
            since = time.time() - replacing.EARLIEST_START
            state = Replacement(
                NextRequest.REFRESH, has_refreshed=True, since=since, awaits_others_until=0
            )
            return self.guard.objection(job, work) or _with(work, state)
        if not state:
            return self._join(job, work) if job.replaces(work) else work
        if state.awaits_others_until == replacing.NOT_YET_WAITING:
            until = time.time() + replacing.LONGEST_WAIT_FOR_OTHERS
            work = _with(work, state := replace(state, awaits_others_until=until))
        if (state.awaits_others_until or 0) > time.time():
            place, task = _place(job, work), (work.number, work.variant)
            if not self.fetcher.database.run(replacements.mark_ready, place, work.next_url, *task):
                return wait(work, _POLL)
            return _with(work, replace(state, awaits_others_until=0))
        if state.step == NextRequest.CHECK:
            return work
        if job.purge_account:
            return self._ask_the_vendor_again(
                job, _with(work, replace(state, step=NextRequest.CHECK))
            )
        objection = self.guard.objection(job, work)
        if isinstance(objection, Work):
            return with_progress(objection, replacement=None)
        return objection or self._drop(job, _with(work, state))

    def share(
        self, job: JobContext, work: Work, answer: Response | FetchError, body: Inspection
    ) -> Work:
        """Tell the guard and the URL's other tasks what the origin gave, or learn it from them."""
        self.guard.remember_bad_copy(job, work, answer, body)
        if not work.replacement:
            return work
        if not job.renews(work):
            work = self._exchange_checksums(job, work, answer, body.checksum)
        assert work.replacement
        if not work.replacement.is_judged:
            is_new = _is_new(job, work, answer, body)
            if is_new is not None:
                self.guard.note_answer(job, work, answer, body, is_new=is_new)
                return _with(work, replace(work.replacement, is_judged=True))
        return work

    def _exchange_checksums(
        self, job: JobContext, work: Work, answer: Response | FetchError, checksum: int
    ) -> Work:
        state = work.replacement
        assert state
        run, place, url = self.fetcher.database.run, _place(job, work), work.next_url
        if isinstance(answer, Response) and checksum not in state.fresh:
            if not is_stored(answer) and checksum != state.outdated:
                run(replacements.finish, place, [url], [checksum])
                return work
            if record := run(replacements.read, place, url):
                known = {*state.fresh, *record.fresh}
                if checksum not in known:
                    known |= run(replacements.newer_copies, url, job.seconds_since(state.since))
                work = _with(work, replace(state, fresh=(*known,)))
        if state.step == NextRequest.REFRESH:
            run(replacements.finish, place, [url])
        return work

    def _join(self, job: JobContext, work: Work) -> Work | NotYet:
        """The first task to come purges or refreshes. The others wait for it, and then look."""
        since = work.renewal.changed_at if work.renewal else None
        too_young = replacing.EARLIEST_START - job.seconds_since(since)
        if too_young > 0 and not job.spec.is_signed:
            return wait(work, too_young, stall=too_young)
        run, place, url = self.fetcher.database.run, _place(job, work), work.next_url
        if (
            job.spec.purge
            and work.has_failed
            and not (work.progress and work.progress.purges_again)
        ):
            # The cache may have stored the failure.
            run(replacements.forget, place, url)
            work = with_progress(work, purges_again=True)
        record = run(replacements.read, place, url)
        # Few caches join two misses into one, so the task that purged fetches first.
        head_start = (
            _HEAD_START if record and job.spec.purge == Purge.HTTP and not record.fresh else 0
        )
        if record and record.seconds_since is not None and record.seconds_since >= head_start:
            done_at = time.time() - record.seconds_since
            return _with(work, Replacement(fresh=tuple(record.fresh), since=since, done_at=done_at))
        if record:
            return wait(work, _POLL)
        if objection := self.guard.objection(job, work):
            return objection
        if job.purge_account:
            return self._ask_the_vendor(job, work)
        if not run(replacements.claim_if_free, place, url, [], job.longest_request):
            self.guard.withdraw(job, work, [url])
            return wait(work, _POLL)
        step = NextRequest.REFRESH if job.spec.refreshes else NextRequest.PURGE
        state = Replacement(step, has_refreshed=job.spec.refreshes, since=since)
        return self._drop(job, _with(work, state))

    def _drop(self, job: JobContext, work: Work) -> Work | NotYet:
        """The guard has agreed. A refresh is the page's own request, and a purge is sent here."""
        assert work.replacement
        work = _with(work, replace(work.replacement, is_judged=False))
        return work if job.spec.refreshes else self._send_purge(job, work)

    def _send_purge(self, job: JobContext, work: Work) -> NotYet:
        assert work.replacement
        request = replace(job.request_for(work, MAX_PARSED_BYTES), method="PURGE")
        answer, feedback = self.fetcher.fetch(
            request, None, engine=job.spec.engine, is_repeat=work.failures > 0
        )
        self.fetcher.remember_pause(job.id, request.url, feedback)
        if feedback.signal == Signal.OK:  # The cache answered, which says nothing of the origin.
            feedback = Feedback(Signal.NEUTRAL)
        run, place = self.fetcher.database.run, _place(job, work)
        if isinstance(answer, Response) and not replacing.has_failed(answer.status):
            run(replacements.finish, place, [request.url])
            purged = _with(work, replace(work.replacement, step=NextRequest.CHECK))
            return wait(purged, 0)._replace(feedback=feedback)
        run(replacements.release, place, [request.url])
        self.guard.withdraw(job, work, [request.url])
        failure = answers.failure_of(answer)
        assert failure
        if isinstance(answer, Response) and replacing.is_a_refusal(answer.status):
            reason = (
                f"The cache refused to purge {request.url} ({failure.reason}). "
                "Have it accept PURGE from the workers' addresses."
            )
            return self._fail_job(job, work, reason)._replace(feedback=feedback)
        failure = replace(failure, reason=f"the purge failed: {failure.reason}")
        return NotYet(answers.failed(job, work, failure), feedback)

    def _ask_the_vendor(self, job: JobContext, work: Work, most: int | None = None) -> NotYet:
        kind, account, store = job.spec.purge, job.purge_account, self.frontier.store
        assert kind
        assert account
        vendor = purge_apis.VENDORS[kind]
        bucket = f"{kind}:{sha256(account.token.encode()).hexdigest()[:16]}"
        if seconds := buckets.take(store, bucket, 1, vendor.calls_a_second, 1):
            self.guard.withdraw(job, work, [work.next_url])
            # It polls, as pages that are purged already must go on being warmed.
            return wait(work, min(seconds, 1), stall=min(seconds, _POLL))
        run, place = self.fetcher.database.run, _place(job, work)
        has_assets = job.spec.assets or job.spec.engine != Engine.HTTP
        # In a kept job, the pages that are next in line have not changed.
        most = most or (1 if work.renewal else vendor.urls_a_call // (1 + has_assets))
        others = self.guard.admit_more(job, work, self._next_pages(job, place, most))
        lease = purge_apis.LONGEST_CALL + _SPARE_SECONDS
        urls = run(replacements.claim_if_free, place, work.next_url, others, lease)
        if taken := [url for url in (work.next_url, *others) if url not in urls]:
            self.guard.withdraw(job, work, taken)
        if not urls:
            return wait(work, _POLL)
        try:
            purge_apis.purge(kind, account, urls, has_assets=has_assets)
        except purge_apis.PurgeError as error:
            if isinstance(error, purge_apis.Throttled):
                buckets.close_for(store, bucket, error.seconds)
            run(replacements.release, place, urls)
            self.guard.withdraw(job, work, urls)
            if isinstance(error, purge_apis.Refused):
                return self._fail_job(job, work, str(error))
            if isinstance(error, purge_apis.Throttled):
                run(counters.set_finding, job.id, FindingKind.PURGES_THROTTLED, vendor.name)
                return wait(work, _POLL)
            return NotYet(answers.failed(job, work, Failure(str(error), retryable=True)))
        run(replacements.finish, place, urls)
        return wait(work, _SPREADS_IN)

    def _ask_the_vendor_again(self, job: JobContext, work: Work) -> NotYet:
        assert work.replacement
        if browser_of(work.variant):  # The page's own task has its proof, which this would undo.
            return wait(work, 0)
        self.fetcher.database.run(replacements.forget, _place(job, work), work.next_url)
        asked = self._ask_the_vendor(job, work, most=1)
        if not self.fetcher.database.run(replacements.read, _place(job, work), work.next_url):
            is_put_off = isinstance(asked.decision, CheckAgain)
            again = _with(work, replace(work.replacement, step=NextRequest.PURGE))
            return wait(again, _POLL) if is_put_off else asked
        return wait(_with(work, replace(work.replacement, done_at=time.time())), _SPREADS_IN)

    def _next_pages(self, job: JobContext, place: JobNode, most: int) -> list[str]:
        """About a second of the job's work, so that little of the site is ever cold."""
        lanes, each = 1 if job.robots.first_delay else job.spec.lanes, job.cooldown + 0.05
        if job.spec.finds_pace:
            state = self.frontier.survey([JobQueue(job.id)]).get(JobQueue(job.id))
            lanes = state.lanes if state else 1
            each = max(each, job.cooldown + ((state and state.latency) or 0.25))
        requests_a_second = lanes / each if job.spec.engine == Engine.HTTP else 0
        count = min(math.ceil(requests_a_second / (2 * len(job.spec.variants))), most) - 1
        urls = (
            self.fetcher.database.run(replacements.next_in_line, place, count) if count > 0 else []
        )
        return [
            url
            for url in urls
            if domain_of(url) == job.domain
            and isinstance(robots := job.robots.of(url), Robots)
            and robots.allows(url)
        ]

    def _fail_job(self, job: JobContext, work: Work, reason: str) -> NotYet:
        if work.renewal:  # A kept job goes on keeping what it can.
            return NotYet(answers.failed(job, work, Failure(reason, retryable=True)))
        self.fetcher.database.run(endings.fail, [job.id], storable(reason))
        self.frontier.mark_changed(job.id)
        return NotYet(answers.failed(job, work, Failure(reason, retryable=False)))


def _place(job: JobContext, work: Work) -> JobNode:
    node = named(job.spec.variants, work.variant).node
    return JobNode(job.id, node if node and not job.spec.purges_every_copy else "")


def _with(work: Work, replacement: Replacement) -> Work:
    """A probe's evidence is for one purge or refresh, and ends here."""
    outdated = replacement.outdated or work.probe.checksum
    return with_progress(work, replacement=replace(replacement, outdated=outdated), probe=None)


def _is_new(
    job: JobContext, work: Work, answer: Response | FetchError, body: Inspection
) -> bool | None:
    """Whether the answer is what the origin gives now. None while a purge may yet take effect."""
    if work.replacement and body.checksum == work.replacement.outdated:
        return False
    if not isinstance(answer, Response) or not is_stored(answer):
        return True
    reviewed = answers.review(job, work, answer, body)
    if isinstance(reviewed, Judgement):
        return False
    state = (reviewed.progress if isinstance(reviewed, CheckAgain) else reviewed).replacement
    assert state
    may_change = (
        not state.is_new and state.step == NextRequest.CHECK and state.waits <= _WAITS_AT_RISK
    )
    return None if may_change else state.is_new
