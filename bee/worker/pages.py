"""The HTTP engine: one GET for each grant."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from bee.cache.attempts import Look, Sighting
from bee.cache.sampling import Ask
from bee.cache.states import HELD
from bee.cache.verdicts import CheckAgain
from bee.discovery.robots import Robots
from bee.discovery.scripts import is_script
from bee.http.client import Sink, Writable
from bee.http.messages import FetchError, Request, Response
from bee.jobs.grants import Completion, FrontierClient, Grant
from bee.jobs.sections import COLD
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.limits import MAX_BODY_BYTES, MAX_PARSED_BYTES
from bee.scheduler.client import UNUSED, Lease
from bee.scheduler.feedback import Feedback, Signal
from bee.urls import domain_of
from bee.worker import answers, last_look, sampler
from bee.worker.context import JobContext
from bee.worker.fetcher import Fetcher, with_signs_of_load
from bee.worker.hosts import lane_for
from bee.worker.inspection import Head, Inspection
from bee.worker.links import (
    discoveries_in,
    links_wanted_in,
    reads_scripts,
    unless_unlisted,
    wants_outline,
    with_outline,
)
from bee.worker.not_yet import NotYet
from bee.worker.replacer import Replacer

_POLL = 0.2


class HttpEngine:
    def __init__(self, fetcher: Fetcher, frontier: FrontierClient) -> None:
        self._fetcher = fetcher
        self._frontier = frontier
        self._replacer = Replacer(fetcher, frontier)

    def run(self, job: JobContext, grant: Grant) -> Completion:
        work = grant.work
        robots = job.robots.of(work.next_url)
        if robots is None:
            cooldown = Feedback(Signal.UNUSED, job.robots.cooldown_left)
            return Completion(cooldown, again=work, again_in=_POLL, is_stalled=True)
        if skip := answers.reason_to_skip(job, work, robots):
            return answers.completion_of(grant, skip)
        if work.is_health_check:
            return Completion(self._replacer.guard.sample(job, work, robots))
        if work.sample:
            assert isinstance(robots, Robots)
            return self._sample(job, grant, robots)
        if work.failure:
            return self._look_last(job, grant, work.failure)
        prepared = self._replacer.prepare(job, work)
        if isinstance(prepared, NotYet):
            return _settled(job, work, prepared.completion(grant))
        work, body = prepared, Head(MAX_PARSED_BYTES)
        inspection = Inspection(job.spec, work)

        def sink(status: int, headers: Mapping[str, str]) -> Writable | None:
            is_wanted = self.wants_body(job, work, status, headers)
            return inspection.sink(status, headers, body if is_wanted else None)

        fetched = self._fetch(job, grant, job.request_for(work, MAX_BODY_BYTES), sink)
        if isinstance(fetched, Completion):
            return fetched._replace(again=work)
        answer, feedback = fetched
        if job.spec.finds_pace and isinstance(answer, Response):
            feedback = with_signs_of_load(feedback, answer, work)
        if feedback.pause or body.tell() or work.replacement:
            # The lane does not wait for parsing, or for the database.
            self._frontier.free_lane(grant.lease, feedback)
            self._fetcher.remember_pause(job.id, work.next_url, feedback)
            feedback = UNUSED
        work = self._replacer.share(job, work, answer, inspection)
        decision = answers.decide(job, work, answer, inspection)
        completion = self.conclude(job, grant, decision, answer, body.getvalue())
        page = (answer, body.getvalue()) if isinstance(answer, Response) else None
        return _settled(job, work, completion._replace(feedback=feedback), page)

    def _sample(self, job: JobContext, grant: Grant, robots: Robots) -> Completion:
        work, feedback = grant.work, UNUSED
        step = sampler.next_step(job, work, robots)
        if isinstance(step, Ask) and not sampler.wait_left(work, step):
            inspection = Inspection(job.spec, work)
            request = job.sample_request(work, step, MAX_BODY_BYTES)
            fetched = self._fetch(job, grant, request, partial(inspection.sink, file=None))
            if isinstance(fetched, Completion):
                return fetched
            answer, feedback = fetched
            self._fetcher.remember_pause(job.id, request.url, feedback)
            work = sampler.with_answer(work, answer, inspection.checksum)
            step = sampler.next_step(job, work, robots)
        if isinstance(step, Ask):
            return Completion(feedback, again=work, again_in=sampler.wait_left(work, step))
        return answers.completion_of(grant, step)._replace(feedback=feedback)

    def _look_last(self, job: JobContext, grant: Grant, failure: Result) -> Completion:
        fetched = self._fetch(job, grant, job.probe_request(grant.work, MAX_BODY_BYTES), None)
        if isinstance(fetched, Completion):
            return fetched
        answer, feedback = fetched
        self._fetcher.remember_pause(job.id, grant.work.next_url, feedback)
        result = _not_warm(job, grant.work, last_look.result_of(grant.work, failure, answer))
        found = with_outline(job, grant.work, None, failure)
        return answers.completion_of(grant, result, found)._replace(feedback=feedback)

    def _fetch(
        self, job: JobContext, grant: Grant, request: Request, sink: Sink | None
    ) -> tuple[Response | FetchError, Feedback] | Completion:
        """A completion if the URL's domain has no free lane."""
        lane = lane_for(self._frontier, grant)
        if not isinstance(lane, Lease):
            return Completion(again=grant.work, again_in=lane or _POLL, is_stalled=True)
        feedback = Feedback(Signal.NEUTRAL)
        try:
            answer, feedback = self._fetcher.fetch(
                request, sink, engine=job.spec.engine, is_repeat=grant.work.failures > 0
            )
        finally:
            if lane is not grant.lease:
                # Told each time, as nothing else restores another domain's delay to Redis.
                delay = domain_of(request.url), job.robots.crawl_delay_at(request.url)
                self._frontier.return_lane(lane, feedback, delay)
        return answer, feedback

    def wants_body(
        self, job: JobContext, work: Work, status: int, headers: Mapping[str, str]
    ) -> bool:
        return (
            status < 300
            and work.reads_links
            and (
                links_wanted_in(job, work, headers)
                or wants_outline(job, work)
                or (reads_scripts(job) and is_script(headers.get("content-type", "")))
            )
        )

    def conclude(
        self,
        job: JobContext,
        grant: Grant,
        decision: Result | CheckAgain,
        answer: Response | FetchError,
        body: bytes,
    ) -> Completion:
        discoveries = None
        if body and isinstance(answer, Response) and isinstance(decision, Result):
            discoveries = discoveries_in(job, grant.work, answer, body)
        return answers.completion_of(grant, decision, discoveries)


def _settled(
    job: JobContext, work: Work, completion: Completion, page: tuple[Response, bytes] | None = None
) -> Completion:
    if not (outcome := completion.outcome):
        return completion
    if last_look.is_needed(work, outcome.result) and not outcome.discoveries:
        return Completion(completion.feedback, again=last_look.prepared(work, outcome.result))
    found = with_outline(job, work, outcome.discoveries, outcome.result, page)
    result = (
        outcome.result if outcome.result.cache in HELD else _not_warm(job, work, outcome.result)
    )
    if found is outcome.discoveries and result is outcome.result:
        return completion
    return completion._replace(outcome=replace(outcome, result=result, discoveries=found))


def _not_warm(job: JobContext, work: Work, result: Result) -> Result:
    result = unless_unlisted(job, work, result)
    is_final = result.status not in (TaskStatus.PENDING, TaskStatus.WAITING)
    if is_final and job.is_sampled(work.variant) and job.replaces(replace(work, progress=None)):
        return replace(result, sighting=Sighting(COLD, "", Look(0, 0), is_untouched=False))
    return result
