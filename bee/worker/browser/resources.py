"""Fetching what an open page asks for: each hop in scope, allowed, and on a lane."""

import asyncio
import io
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from bee.cache.attempts import AttemptState
from bee.cache.verdicts import CheckAgain
from bee.discovery.found import Kind
from bee.discovery.robots import Robots
from bee.http.messages import Fault, FetchError, Response, Use
from bee.jobs.grants import FrontierClient
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.limits import MAX_PARSED_BYTES
from bee.scheduler.client import UNUSED, Lease
from bee.scheduler.feedback import Feedback, Signal
from bee.scheduler.queues import JobQueue
from bee.urls import domain_of
from bee.worker import answers
from bee.worker.context import JobContext
from bee.worker.fetcher import Fetcher
from bee.worker.inspection import Inspection
from bee.worker.not_yet import NotYet
from bee.worker.replacer import Replacer

_T = TypeVar("_T")
_KEPT_BYTES = 32 * 2**20
_KEPT_ANSWERS = 2000
_KEPT_SECONDS = 120
_LONGEST_NAP = 0.5


class Interrupted(Exception):
    """The job was paused, cancelled or preempted, or its worker is stopping."""


class Wanted(NamedTuple):
    url: str
    variant: int
    method: str
    use: Use


@dataclass(frozen=True, slots=True)
class Resource:
    result: Result
    """The result, taken as the first answer to the resource's own task."""
    response: Response | None = None
    body: bytes = b""


class Resources:
    """Shared by a worker's pages, on Chromium's loop.

    Each page has a fresh context and so an empty cache. Answers are kept here for a while, or
    every page would cost the site all of its scripts again.
    """

    def __init__(
        self, fetcher: Fetcher, frontier: FrontierClient, is_stopping: Callable[[], bool]
    ) -> None:
        self._fetcher = fetcher
        self._frontier = frontier
        self._replacer = Replacer(fetcher, frontier)
        self.is_stopping = is_stopping
        self._threads = ThreadPoolExecutor(32, "bee-resource")
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        self._kept: OrderedDict[tuple[str, Wanted], tuple[float, Resource]] = OrderedDict()
        self._kept_bytes = 0

    async def get(self, job: JobContext, wanted: Wanted, on_wait: Callable[[], None]) -> Resource:
        """`on_wait` is called now and then for as long as it waits for a lane."""
        key = (job.id, wanted)
        self._forget_old()
        async with self._queue_for(key, on_wait):
            if key in self._kept:
                return self._kept[key][1]
            resource = await self._follow(job, wanted, on_wait)
            if resource.response and resource.result.failed_at is None:
                self._kept[key] = time.monotonic(), resource
                self._kept_bytes += len(resource.body)
            return resource

    async def _follow(
        self, job: JobContext, wanted: Wanted, on_wait: Callable[[], None]
    ) -> Resource:
        """Chromium would follow a redirect by itself, unseen, so it gets only the last answer."""
        progress = AttemptState(use=wanted.use)
        work = Work(0, 0, wanted.variant, wanted.url, Kind.ASSET, 0, 0, 0, 0, progress)
        decision: Result | CheckAgain | None = None
        while True:
            if job.warms_assets_at(work.next_url):
                robots = await self._robots(job, work.next_url, on_wait)
                if skip := answers.reason_to_skip(job, work, robots):
                    return Resource(decision if isinstance(decision, Result) else skip)
            lease = await self._lane(job, domain_of(work.next_url), on_wait)
            # Shielded, so that the lane is freed by the request even if its page has closed.
            judged, answer, body = await asyncio.shield(
                self._in_thread(partial(self._fetch, job, work, wanted.method, lease))
            )
            if isinstance(judged, CheckAgain) and _is_still_replacing(judged.progress, answer):
                # A page that ran an old script would ask for the old release's resources.
                work = replace(work, progress=judged.progress)
                await self._sleep(judged.delay, on_wait)
                continue
            # Once a redirect has left the site, what follows is no part of its task.
            if not isinstance(decision, Result):
                decision = judged
            hop = answers.next_hop(work, answer) if isinstance(answer, Response) else None
            if isinstance(hop, AttemptState) and job.may_load(hop.redirects[-1]):
                work = replace(work, progress=hop)
                continue
            if isinstance(answer, FetchError) and answer.fault == Fault.TOO_LARGE:
                # Too large to hand to a page, but perhaps not to warm.
                return Resource(Result(TaskStatus.PENDING, attempted=False))
            if isinstance(decision, CheckAgain):
                decision = Result(TaskStatus.PENDING, progress=decision.progress, attempted=False)
            if hop or not isinstance(answer, Response):
                return Resource(decision)
            return Resource(decision, answer, body)

    async def _sleep(self, seconds: float, on_wait: Callable[[], None]) -> None:
        wakes_at = time.monotonic() + seconds
        while (left := wakes_at - time.monotonic()) > 0:
            on_wait()
            await asyncio.sleep(min(left, _LONGEST_NAP))

    async def _robots(self, job: JobContext, url: str, on_wait: Callable[[], None]) -> Robots | str:
        while (robots := await self._in_thread(partial(job.robots.of, url))) is None:
            # Asking for a lane is how an open page learns that its job has stopped.
            self._frontier.return_lane(await self._lane(job, job.domain, on_wait), UNUSED)
            on_wait()
            await asyncio.sleep(_LONGEST_NAP)
        return robots

    async def _lane(self, job: JobContext, domain: str, on_wait: Callable[[], None]) -> Lease:
        """An open page waits in place: the one exception to rescheduling."""
        job_queue = JobQueue(job.id)
        async with self._queue_for((job_queue, domain), on_wait):
            while True:
                # On the loop itself: a lane that is granted must not be lost to a cancellation.
                lane = None if self.is_stopping() else self._frontier.take_lane(job_queue, domain)
                if lane is None:
                    raise Interrupted
                if isinstance(lane, Lease):
                    return lane
                on_wait()
                await asyncio.sleep(min(lane, _LONGEST_NAP))

    def _fetch(
        self, job: JobContext, work: Work, method: str, lease: Lease
    ) -> tuple[Result | CheckAgain, Response | FetchError | None, bytes]:
        """There is no answer if the lane went to a purge, or to waiting for one."""
        body, feedback = io.BytesIO(), Feedback(Signal.NEUTRAL)
        try:
            prepared = self._replacer.prepare(job, work) if method == "GET" else work
            if isinstance(prepared, NotYet):
                feedback = prepared.feedback
                return prepared.decision, None, b""
            request = replace(job.request_for(prepared, MAX_PARSED_BYTES * 2), method=method)
            inspection = Inspection(job.spec, prepared)
            answer, feedback = self._fetcher.fetch(
                request,
                partial(inspection.sink, file=body),
                engine=job.spec.engine,
                is_repeat=False,
            )
        finally:
            self._frontier.return_lane(lease, feedback)
        self._fetcher.remember_pause(job.id, request.url, feedback)
        work = self._replacer.share(job, prepared, answer, inspection)
        return answers.decide(job, work, answer, inspection), answer, body.getvalue()

    def _in_thread(self, work: Callable[[], _T]) -> asyncio.Future[_T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)

    @asynccontextmanager
    async def _queue_for(self, key: object, on_wait: Callable[[], None]) -> AsyncIterator[None]:
        lock = self._locks.setdefault(key, asyncio.Lock())
        turn = asyncio.ensure_future(lock.acquire())
        try:
            while not (await asyncio.wait([turn], timeout=_LONGEST_NAP))[0]:
                on_wait()
            yield
        finally:
            if not turn.cancel():
                lock.release()

    def _forget_old(self) -> None:
        while self._kept:
            kept_at, resource = next(iter(self._kept.values()))
            is_full = self._kept_bytes > _KEPT_BYTES or len(self._kept) > _KEPT_ANSWERS
            if not is_full and time.monotonic() - kept_at < _KEPT_SECONDS:
                return
            self._kept.popitem(last=False)
            self._kept_bytes -= len(resource.body)


def _is_still_replacing(progress: AttemptState, answer: Response | FetchError | None) -> bool:
    if not isinstance(answer, Response):
        return True
    state = progress.replacement
    return state is not None and (not state.is_new or answer.status >= 300)
