"""What every engine does with a page's answer: follow, check again, retry or conclude."""

import random
import time
import traceback
from dataclasses import replace
from typing import Protocol

from bee.cache import causes, expectations, replacing
from bee.cache.attempts import Answer, AttemptState, Copy, Judgement
from bee.cache.challenges import BLOCKED, is_challenge
from bee.cache.headers import read_cache
from bee.cache.states import HELD, WARM, CacheState, Verdict
from bee.cache.verdicts import CheckAgain, is_from_a_store, judge
from bee.discovery.found import Kind, LeftOut
from bee.discovery.robots import Robots
from bee.http.failures import Failure, fetch_failure, status_failure
from bee.http.messages import FetchError, Response
from bee.jobs import retry
from bee.jobs.ending_reasons import DRY_RUN, ROBOTS
from bee.jobs.grants import Completion, Grant
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Discoveries, Outcome, Result, Work
from bee.limits import MAX_REDIRECTS
from bee.urls import BadUrl, canonical
from bee.worker.context import JobContext
from bee.worker.inspection import Inspection
from bee.worker.links import refusal_of
from bee.worker.sampler import sighting_of

_REDIRECTS = {301, 302, 303, 307, 308}
_FROM_THE_ORIGIN = (CacheState.MISS, CacheState.PASS, CacheState.REVALIDATED)
_WITHHELD = "secrets for an https site are not sent over http"
_NEEDS_A_COOKIE = (
    "it sets a cookie and redirects to itself, so it probably needs a cookie, which Bee does not "
    "keep; pass one with --header 'Cookie: NAME=VALUE'"
)


class TaskRunner(Protocol):
    """An engine, or the reader of sources: makes the request that a grant allows."""

    def run(self, job: JobContext, grant: Grant) -> Completion: ...


def reason_to_skip(job: JobContext, work: Work, robots: Robots | str) -> Result | None:
    if isinstance(robots, str):
        return failed(job, work, Failure(robots, retryable=False))
    if not robots.allows(work.next_url):
        reason = ROBOTS
    elif job.spec.dry_run:
        reason = DRY_RUN
    else:
        return None
    hops = work.progress.redirects if work.progress else ()
    return Result(TaskStatus.SKIPPED, reason, redirects=hops or None, attempted=bool(hops))


def failure_of(answer: Response | FetchError) -> Failure | None:
    if isinstance(answer, FetchError):
        return fetch_failure(answer, "".join(traceback.format_exception(answer)))
    if is_challenge(answer):
        return Failure(BLOCKED, retryable=False, http_status=answer.status)
    return status_failure(answer.status) if answer.status >= 400 else None


def next_hop(work: Work, response: Response) -> AttemptState | Failure | None:
    """The attempt's progress with a redirect added, or None if this is no redirect."""
    if response.status not in _REDIRECTS:
        return None
    try:
        target = canonical(response.headers["location"], work.next_url)
    except (KeyError, BadUrl):
        return Failure("a redirect without a usable Location", False, response.status)
    progress = work.progress or AttemptState()
    if "set-cookie" in response.headers:
        progress = replace(progress, was_set_a_cookie=True)
    if target == work.url or target in progress.redirects:
        reason = _NEEDS_A_COOKIE if progress.was_set_a_cookie else "a redirect loop"
        return Failure(reason, False, response.status)
    if len(progress.redirects) >= MAX_REDIRECTS:
        return Failure(f"more than {MAX_REDIRECTS} redirects", False, response.status)
    # What another URL answered proves nothing of this one.
    hops = (*progress.redirects, target)
    return replace(progress, redirects=hops, answers=(), replacement=None, probe=None)


def failed(job: JobContext, work: Work, failure: Failure, base: float | None = None) -> Result:
    spec = job.spec
    delay = None
    if work.failures < spec.retries and (not work.renewal or work.renewal.is_first):
        base = spec.retry_backoff if base is None else base
        delay = retry.backoff(base, work.failures, random.random())
    return retry.after_failure(work, failure, delay, job.seconds_left(), time.time())


def decide(
    job: JobContext, work: Work, answer: Response | FetchError, body: Inspection
) -> Result | CheckAgain:
    job.learn_from(work.next_url, answer)
    decision = _decide(job, work, answer, body)
    if isinstance(decision, Result) and decision.cache in HELD and job.is_sampled(work.variant):
        assert isinstance(answer, Response)
        decision = replace(decision, sighting=sighting_of(job, work, answer, decision))
    if not job.spec.keep or not isinstance(answer, Response):
        return decision
    now, before = time.time(), work.progress or AttemptState()
    reading = read_cache(answer.headers)
    missed_at = before.missed_at if is_from_a_store(answer, reading) else now
    if isinstance(decision, CheckAgain):
        is_hop = decision.progress.redirects != before.redirects
        progress = replace(decision.progress, missed_at=None if is_hop else missed_at)
        return decision._replace(progress=progress)
    if decision.cache not in HELD:
        return decision
    forced = work.replacement
    fetched_at = missed_at or (forced.done_at if forced else None)
    return replace(
        decision, copy=Copy(now, reading.true_age, reading.lifetime, fetched_at, bool(forced))
    )


def _decide(
    job: JobContext, work: Work, answer: Response | FetchError, body: Inspection
) -> Result | CheckAgain:
    if work.replacement and isinstance(answer, Response):
        reviewed = review(job, work, answer, body)
        if isinstance(reviewed, CheckAgain):
            return reviewed
        if isinstance(reviewed, Judgement):
            return _unless_flawed(job, work, answer, body, reviewed)
        work = replace(work, progress=reviewed)
    if failure := failure_of(answer):
        is_refusal = failure.http_status in (401, 403)
        if is_refusal and job.withholds_secrets_from(work.next_url, work.variant):
            failure = replace(failure, reason=f"{failure.reason}; {_WITHHELD}")
        return failed(job, work, failure)
    assert isinstance(answer, Response)
    hop = next_hop(work, answer)
    if hop is None:
        decision = judge(answer, work.progress, job.spec.verify)
        if isinstance(decision, CheckAgain):
            return decision
        if work.replacement and decision.cache in WARM:
            decision = replace(decision, cache=Verdict.WARMED, replaced=True)
        if work.progress and work.progress.is_redirect_cold and decision.cache in WARM:
            decision = replace(decision, cache=Verdict.REDIRECTED, reason=causes.COLD_REDIRECT)
        return _unless_flawed(job, work, answer, body, decision)
    if isinstance(hop, Failure):
        return failed(job, work, hop)
    refusal = refusal_of(job, hop.redirects[-1], work.kind == Kind.ASSET)
    if refusal in (LeftOut.OUT_OF_SCOPE, LeftOut.ASSET_HOST):
        reason = f"redirects to another site ({hop.redirects[-1].split('/')[2]})"
    elif job.scope.excludes(hop.redirects[-1]):
        reason = "redirects to an excluded URL"
    else:
        return CheckAgain(after_a_redirect(work, answer, hop, verify=job.spec.verify), 0)
    return Result(TaskStatus.SKIPPED, reason, answer.status, redirects=hop.redirects)


def after_a_redirect(
    work: Work, response: Response, hop: AttemptState, *, verify: bool
) -> AttemptState:
    """A redirect that missed is asked for again, to learn whether the cache keeps it."""
    reading, before = read_cache(response.headers), work.progress or AttemptState()
    # Varnish calls its own redirects misses too, and gives only those no Age.
    is_varnishs_own = "x-varnish" in response.headers and reading.age is None
    if reading.state not in _FROM_THE_ORIGIN or reading.inner_hit or is_varnishs_own:
        return hop
    if before.answers or reading.state == CacheState.PASS:
        return replace(hop, is_redirect_cold=True)
    if not verify:
        return hop
    return replace(before, answers=(Answer(reading.state, reading.age, 0),))


def review(
    job: JobContext, work: Work, response: Response, body: Inspection
) -> AttemptState | CheckAgain | Judgement:
    assert work.progress
    assert work.replacement
    moment = replacing.Moment(time.time(), job.seconds_since(work.replacement.since))
    return replacing.review(response, body.checksum, work.progress, job.spec, moment)


def _unless_flawed(
    job: JobContext, work: Work, response: Response, body: Inspection, judged: Judgement
) -> Result:
    """Warm means that a visitor gets the right page."""
    result, flaw = Result(TaskStatus.COMPLETED, **vars(judged)), None
    if response.is_blank and response.status == 200 and result.cache in HELD:
        flaw = causes.BLANK
    elif work.kind == Kind.ASSET:
        flaw = expectations.wrong_type(work.use, response)
    elif response.status < 300:
        saw_it_fetched = result.cache == Verdict.WARMED
        flaw = next(expectations.unmet(job.spec, response, body.found(), saw_it_fetched), None)
    if not flaw:
        return _with_hint(job, work, result, response)
    if (result.reason or "").startswith(causes.OLD):
        flaw = f"{result.reason}; {flaw}"
    return failed(job, work, Failure(flaw, retryable=False, http_status=response.status))


def _with_hint(job: JobContext, work: Work, result: Result, response: Response) -> Result:
    # A vendor's purge drops all the copies that Vary makes, and so does Varnish.
    drops_all = job.spec.purges_every_copy or "x-varnish" in response.headers
    if result.reason == causes.VARY_USER_AGENT and work.replacement and not drops_all:
        return replace(result, reason=result.reason + causes.OUT_OF_REACH)
    if result.cache != Verdict.NOT_WARMING:
        return result
    if result.reason == causes.HEADER_IGNORED and job.is_unsafe_for_secrets(work.next_url):
        return replace(result, reason=f"{result.reason}; {_WITHHELD}")
    sent = {name.lower() for name in job.site_headers(work.next_url, work.variant)}
    hint = "many caches pass on a request with a password or a cookie"
    is_personal = not sent.isdisjoint({"authorization", "cookie"})
    return replace(result, reason=f"{result.reason}; {hint}") if is_personal else result


def completion_of(
    grant: Grant, decision: Result | CheckAgain, discoveries: Discoveries | None = None
) -> Completion:
    work = grant.work
    if isinstance(decision, CheckAgain):
        return Completion(again=replace(work, progress=decision.progress), again_in=decision.delay)
    job_queue, renewal = grant.lease.job_queue, work.renewal
    return Completion(
        outcome=Outcome(job_queue, work.number, work.claim, decision, discoveries, renewal)
    )
