"""Making a sample's requests, one on each lane. `bee.cache.sampling` has the rules."""

import time
from dataclasses import replace

from bee.cache import probes
from bee.cache.attempts import Sighting
from bee.cache.headers import maker_of
from bee.cache.sampling import Ask, Shares, look_of
from bee.cache.states import Verdict
from bee.discovery.found import Kind
from bee.discovery.robots import Robots
from bee.http.messages import FetchError, Response
from bee.jobs.requests import Requests
from bee.jobs.sections import PAGE
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.jobs.variants import named
from bee.urls import origin_of, target_of
from bee.worker.context import JobContext


def sighting_of(job: Requests, work: Work, response: Response, result: Result) -> Sighting:
    look = look_of(response, time.time())
    path, mark, _ = target_of(work.url).partition("?")
    folder, _, below = path[1:].partition("/")
    if result.redirects:
        content = "redirect"
    elif work.kind != Kind.ASSET:
        content = PAGE
    else:
        destination = work.use.destination if work.use else ""
        content = destination if destination in ("image", "font") else "file"
    node = named(job.spec.variants, work.variant).node or ""
    # With no Age, a replaced copy cannot be told from another visitor's old one of the same bytes.
    stands_out = result.cache == Verdict.WARMED and (not result.replaced or bool(look.stored_at))
    return Sighting(
        f"{content} {node} {result.vary or ''}"[:200],
        f"{origin_of(work.url)}/{folder if below else ''}{mark}"[:200],
        look,
        stands_out and job.spec.profile_count == 1,
        work.use,
        bool(work.progress and work.progress.asks_akamai),
        maker_of(response.headers),
    )


def next_step(job: JobContext, work: Work, robots: Robots) -> Ask | Result:
    """The next request, or the task's result with all that the sample found."""
    sample = work.sample
    assert sample
    # Only its owner can replace a site's pages, and may ask it for more than a robot may.
    may_add_query = job.can_replace or robots.allows(probes.url_for(work.next_url, sample.nonce))
    since = work.renewal.changed_at if work.renewal else None
    began_at = time.time() - job.seconds_since(since) if sample.judgement.replaced else None
    step = job.experiment(work, sample, may_add_query=may_add_query, began_at=began_at).next_step()
    if not isinstance(step, Shares):
        return step
    return Result(
        TaskStatus.COMPLETED,
        **vars(sample.judgement),
        attempted=False,
        copy=sample.copy,
        sighting=sample.sighting,
        shares=step,
        is_restated=sample.is_late,
    )


def with_answer(work: Work, answer: Response | FetchError, checksum: int) -> Work:
    assert work.progress
    assert work.sample
    looks = (*work.sample.looks, look_of(answer, time.time(), checksum))
    return replace(work, progress=replace(work.progress, sample=replace(work.sample, looks=looks)))


def wait_left(work: Work, ask: Ask) -> float:
    """The time that the request is to wait after the last answer."""
    assert work.sample
    last = (work.sample.sighting.look, *work.sample.looks)[-1]
    return min(max(last.at + ask.delay - time.time(), 0), ask.delay)
