"""One request on a lane, and telling the frontier what its answer says of the site."""

import time
from dataclasses import dataclass

from bee.cache.headers import read_cache
from bee.cache.states import CacheState
from bee.cache.verdicts import is_from_a_store
from bee.db.database import Database
from bee.discovery.found import Kind
from bee.errors import Unavailable
from bee.http.client import HttpClient, Sink
from bee.http.messages import FetchError, Request, Response
from bee.jobs import domains
from bee.jobs.tasks import Work
from bee.scheduler.feedback import Feedback, feedback_of
from bee.scheduler.metrics import Metrics
from bee.urls import domain_of


@dataclass(frozen=True, slots=True)
class Fetcher:
    http: HttpClient
    database: Database
    metrics: Metrics

    def fetch(
        self, request: Request, sink: Sink | None, *, engine: str, is_repeat: bool
    ) -> tuple[Response | FetchError, Feedback]:
        answer: Response | FetchError
        started = time.monotonic()
        try:
            answer = self.http.fetch(request, sink)
            self.metrics.observe(answer.total_ms / 1000, "request_duration", engine)
            if answer.status >= 400:
                self.metrics.count("errors", engine, f"http_{min(answer.status // 100, 5)}xx")
        except FetchError as error:
            answer = error
            self.metrics.count("errors", engine, error.fault)
        ms = (time.monotonic() - started) * 1000
        return answer, feedback_of(answer, is_repeat, ms, time.time())

    def remember_pause(self, job_id: str, url: str, feedback: Feedback) -> None:
        """Call once the lane is free. Redis has the pause already; this lets it outlive a flush."""
        if feedback.pause:
            try:
                self.database.run(domains.pause, domain_of(url), job_id, feedback.pause)
            except Unavailable:
                self.metrics.count("errors", "http", "pause_not_stored")


def with_signs_of_load(feedback: Feedback, response: Response, work: Work) -> Feedback:
    """Add what `--concurrency auto` goes by.

    An error, a redirect or an asset is quick even on an origin that is overloaded.
    """
    reading, is_check = read_cache(response.headers), work.progress and work.progress.answers
    if reading.state in (CacheState.STALE, CacheState.DOUBTFUL) and not is_check:
        return feedback._replace(is_stale=True)
    may_be_an_unsigned_hit = is_check and reading.state == CacheState.NO_SIGN
    if response.status >= 300 or work.kind == Kind.ASSET or may_be_an_unsigned_hit:
        return feedback
    if is_from_a_store(response, reading):
        return feedback
    return feedback._replace(miss_ms=response.ttfb_ms)
