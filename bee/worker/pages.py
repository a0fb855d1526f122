"""The HTTP engine: one GET for each grant."""

from collections.abc import Mapping

from bee.cache.verdicts import CheckAgain
from bee.discovery.scripts import is_script
from bee.http.client import Writable
from bee.http.messages import FetchError, Response
from bee.jobs.grants import Completion, FrontierClient, Grant
from bee.jobs.tasks import Result, Work
from bee.limits import MAX_BODY_BYTES, MAX_PARSED_BYTES
from bee.scheduler.client import UNUSED, Lease
from bee.scheduler.feedback import Feedback, Signal
from bee.urls import domain_of
from bee.worker import answers
from bee.worker.context import JobContext
from bee.worker.fetcher import Fetcher, with_signs_of_load
from bee.worker.hosts import lane_for
from bee.worker.inspection import Head, Inspection
from bee.worker.links import discoveries_in, links_wanted_in, reads_scripts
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
        if work.is_sample:
            return Completion(self._replacer.guard.sample(job, work, robots))
        prepared = self._replacer.prepare(job, work)
        if isinstance(prepared, NotYet):
            return prepared.completion(grant)
        work, body = prepared, Head(MAX_PARSED_BYTES)
        inspection = Inspection(job.spec, work)

        def sink(status: int, headers: Mapping[str, str]) -> Writable | None:
            is_wanted = self.wants_body(job, work, status, headers)
            return inspection.sink(status, headers, body if is_wanted else None)

        request = job.request_for(work, MAX_BODY_BYTES)
        lane = lane_for(self._frontier, grant)
        if not isinstance(lane, Lease):
            return Completion(again=work, again_in=lane or _POLL, is_stalled=True)
        feedback = Feedback(Signal.NEUTRAL)
        try:
            answer, feedback = self._fetcher.fetch(
                request, sink, engine=job.spec.engine, is_repeat=work.failures > 0
            )
        finally:
            if lane is not grant.lease:
                # Told each time, as nothing else restores another domain's delay to Redis.
                delay = domain_of(request.url), job.robots.crawl_delay_at(request.url)
                self._frontier.return_lane(lane, feedback, delay)
        if job.spec.finds_pace and isinstance(answer, Response):
            feedback = with_signs_of_load(feedback, answer, work)
        if feedback.pause or body.tell() or work.replacement:
            # The lane does not wait for parsing, or for the database.
            self._frontier.free_lane(grant.lease, feedback)
            self._fetcher.remember_pause(job.id, request.url, feedback)
            feedback = UNUSED
        work = self._replacer.share(job, work, answer, inspection)
        decision = answers.decide(job, work, answer, inspection)
        completion = self.conclude(job, grant, decision, answer, body.getvalue())
        return completion._replace(feedback=feedback)

    def wants_body(
        self, job: JobContext, work: Work, status: int, headers: Mapping[str, str]
    ) -> bool:
        return (
            status < 300
            and work.reads_links
            and (
                links_wanted_in(job, work, headers)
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
