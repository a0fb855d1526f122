"""Requesting one page as each kind of visitor, one request at a time, by a job's own rules."""

import re
import secrets
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bee.cache import causes, probes
from bee.cache.attempts import AttemptState, Look, Sample
from bee.cache.headers import maker_of, read_cache
from bee.cache.sampling import Ask, Shares, look_of
from bee.cache.states import WARM, Verdict
from bee.cache.verdicts import CheckAgain, judge
from bee.cache.visitors import Sharing, Visitor, worst
from bee.check import fixes
from bee.discovery.actions import is_action
from bee.discovery.found import Kind
from bee.discovery.robots import Robots, robots_text
from bee.errors import BeeError, InvalidInput
from bee.http.client import HttpClient, Sink
from bee.http.failures import Failure
from bee.http.messages import FetchError, Request, Response
from bee.jobs.options import parse_options
from bee.jobs.preparing import prepare_jobs
from bee.jobs.requests import Requests
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.limits import DEFAULT_COOLDOWN, DEFAULT_LANES, MAX_BODY_BYTES, MAX_ROBOTS_BYTES
from bee.settings import load_settings
from bee.urls import domain_of, origin_of, target_of
from bee.worker import answers, sampler
from bee.worker.inspection import Head, Inspection

_is_personal = re.compile(
    r"/(?:cart|basket|bag|checkout|warenkorb|panier|kasse|(?:my-?)?account|profile|orders?|admin"
    r"|dashboard|(?:log|sign)[-_]?(?:in|on|up)|register|search|feed|rss|atom)(?:[/.?]|$)"
    r"|[?&](?:s|q|feed|preview)=",
    re.IGNORECASE,
).search
_is_feed = re.compile(r"(?:rss|atom)\+xml|feed\+json").search


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    url: str
    """After redirects."""
    cache: str | None = None
    verdict: Verdict | None = None
    """Chrome's. None if the page failed."""
    reason: str | None
    visitors: dict[Visitor, Sharing]
    fix: str | None = None
    lifetime: int | None = None
    """Seconds, where the headers tell."""
    vary: list[str]
    shares: Shares | None = None
    is_deliberate: bool = False
    """Whether the page looks like one that is kept out of the cache on purpose."""
    redirected_from: str | None = None
    is_slow: bool = False

    @property
    def is_good(self) -> bool:
        known = set(self.visitors.values())
        is_for_all = known <= {Sharing.SHARED, Sharing.OWN_COPY} or self.shares is None
        return self.verdict in WARM and is_for_all


def check(url: str, options: dict[str, Any]) -> Report:
    parsed = parse_options(options | {"page": [url]})
    [new_job] = prepare_jobs([], parsed, load_settings(), is_local=True)
    if len(new_job.spec.variants) > 1:
        raise InvalidInput("`bee check` asks one cache node, as one profile: name only one.")
    checker = _Checker(Requests(new_job.spec, new_job.secrets))
    try:
        return checker.run(Work(0, 0, 0, new_job.pages[0][0], Kind.PAGE, 0, 0, 0, 0))
    finally:
        checker.http.close()


class _Checker:
    def __init__(self, requests: Requests) -> None:
        self.http = HttpClient()
        self._requests = requests
        self._robots: dict[str, Robots] = {}
        self._cooldown = DEFAULT_COOLDOWN / DEFAULT_LANES
        self._answered_at = 0.0

    def run(self, work: Work) -> Report:
        delay = 0.0
        while True:
            self._require_allowed(work)
            answer = self._fetch(self._requests.request_for(work, MAX_BODY_BYTES), delay)
            if isinstance(answer, FetchError):
                raise BeeError(f"Cannot reach {work.next_url}: {answer}.")
            decision = self._decide(work, answer)
            if not isinstance(decision, CheckAgain):
                return self._report(work, answer, decision)
            work, delay = replace(work, progress=decision.progress), decision.delay

    def _decide(self, work: Work, response: Response) -> Result | CheckAgain:
        hop = answers.failure_of(response) or answers.next_hop(work, response)
        if isinstance(hop, Failure):
            return Result(TaskStatus.FAILED, hop.reason)
        if hop and domain_of(hop.redirects[-1]) != self._requests.domain:
            return Result(TaskStatus.SKIPPED, f"it redirects to another site, {hop.redirects[-1]}")
        if hop:
            return CheckAgain(answers.after_a_redirect(work, response, hop, verify=True), 0)
        judged = judge(response, work.progress, verify=True)
        if isinstance(judged, CheckAgain):
            return judged
        if response.is_blank and judged.cache in WARM:
            return Result(TaskStatus.FAILED, causes.BLANK)
        return Result(TaskStatus.COMPLETED, **vars(judged))

    def _report(self, work: Work, response: Response, result: Result) -> Report:
        reading, url = read_cache(response.headers), work.next_url
        is_warm, maker = result.cache in WARM, maker_of(response.headers)
        is_cold = result.cache in (Verdict.UNCACHEABLE, Verdict.NOT_WARMING)
        is_sampled = is_warm and self._requests.is_sampled(0)
        shares = self._sample(work, response, result) if is_sampled else None
        if shares and shares.is_by_agent:
            result = replace(result, cache=Verdict.UNCACHEABLE, reason=causes.KEYED_BY_AGENT)
            shares, is_warm, is_cold = None, False, True
        found = (
            shares.visitors if shares else dict.fromkeys(Visitor, Sharing.MISS) if is_cold else {}
        )
        is_deliberate = bool(
            _is_personal(target_of(url))
            or is_action(url)
            or _is_feed(response.headers.get("content-type", ""))
        )
        fix = None
        if shares:
            fix = fixes.for_visitors(maker, shares, reading.vary)
        elif result.cache == Verdict.UNKNOWN:
            fix = fixes.for_a_status_header(maker)
        elif is_cold and not is_deliberate:
            fix = fixes.for_a_cold_page(maker, result.reason or "", reading.vary)
        is_moved = is_warm and bool(work.progress and work.progress.is_redirect_cold)
        return Report(
            url=url,
            cache=maker if result.cache and result.cache != Verdict.UNKNOWN else None,
            verdict=Verdict.REDIRECTED if is_moved else result.cache,
            reason=causes.COLD_REDIRECT if is_moved else result.reason,
            visitors=worst([found]),
            fix=fix,
            lifetime=reading.lifetime if is_warm else None,
            vary=reading.vary,
            shares=shares,
            is_deliberate=is_cold and is_deliberate,
            redirected_from=work.url if work.url != url else None,
            is_slow=(result.warm_ms or 0) >= max(500, (result.cold_ms or 2000) / 2),
        )

    def _sample(self, work: Work, response: Response, result: Result) -> Shares:
        sighting = sampler.sighting_of(self._requests, work, response, result)
        sample = Sample(result.judgement, None, sighting, secrets.token_hex(6), asks_others=True)
        progress = replace(work.progress or AttemptState(), sample=sample)
        work = replace(work, progress=progress)
        may_add_query = self._robots_of(work).allows(probes.url_for(work.next_url, sample.nonce))
        steps = self._requests.experiment(work, sample, may_add_query=may_add_query).steps()
        try:
            ask = next(steps)
            while True:
                ask = steps.send(self._look(work, ask))
        except StopIteration as end:
            shares: Shares = end.value
            return shares

    def _look(self, work: Work, ask: Ask) -> Look:
        inspection = Inspection(self._requests.spec, work)
        request = self._requests.sample_request(work, ask, MAX_BODY_BYTES)
        answer = self._fetch(request, ask.delay, partial(inspection.sink, file=None))
        if isinstance(answer, Response) and answer.status == 429:
            raise BeeError(f"{origin_of(ask.url)} answers HTTP 429, so Bee asks no more of it.")
        return look_of(answer, time.time(), inspection.checksum)

    def _require_allowed(self, work: Work) -> None:
        if not self._robots_of(work).allows(work.next_url):
            raise BeeError(
                f"robots.txt forbids {work.next_url}. If the site is yours, pass --ignore-robots."
            )

    def _robots_of(self, work: Work) -> Robots:
        origin = origin_of(work.next_url)
        if origin not in self._robots:
            is_ignored = self._requests.spec.ignore_robots
            self._robots[origin] = robots = Robots("" if is_ignored else self._read_robots(origin))
            self._cooldown = max(self._cooldown, robots.crawl_delay or 0)
        return self._robots[origin]

    def _read_robots(self, origin: str) -> str:
        """One that is missing or unreadable is no reason to refuse a person's single page."""
        work = Work(0, 0, 0, f"{origin}/robots.txt", Kind.ROBOTS, 0, 0, 0, 0)
        while True:
            body = Head(MAX_ROBOTS_BYTES + 1)
            request = self._requests.request_for(work, MAX_BODY_BYTES)
            answer = self._fetch(request, 0, partial(_into, body))
            if isinstance(answer, FetchError):
                raise BeeError(f"Cannot reach {origin}: {answer}.")
            hop = answers.next_hop(work, answer)
            if not isinstance(hop, AttemptState):
                return robots_text(body.getvalue())
            work = replace(work, progress=hop)

    def _fetch(
        self, request: Request, delay: float, sink: Sink | None = None
    ) -> Response | FetchError:
        time.sleep(max(self._answered_at + max(delay, self._cooldown) - time.monotonic(), 0))
        answer: Response | FetchError
        try:
            answer = self.http.fetch(request, sink)
        except FetchError as error:
            answer = error
        self._answered_at = time.monotonic()
        self._requests.learn_from(request.url, answer)
        return answer


def _into(body: Head, status: int, _: object) -> Head | None:
    return body if status < 300 else None
