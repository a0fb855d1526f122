"""The frontier in terms of jobs, tasks and results. To the scheduler, those are only text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bee.jobs import encoding
from bee.jobs.job_views import JobCounts, QueuedJob
from bee.jobs.states import JobStatus
from bee.jobs.tasks import Outcome, Work
from bee.scheduler.client import UNUSED, Done, Intent, Lease, SchedulerClient
from bee.scheduler.feedback import Feedback
from bee.scheduler.queues import DISCOVERY, SLOW_TWINS, Stream, WaitReason, queue_of
from bee.scheduler.streams import Scheduler


class Refill(NamedTuple):
    stream: Stream
    items: Sequence[Work]
    depth: int
    """Its buffer asks for more when half of this is left."""
    drained: bool


class Grant(NamedTuple):
    lease: Lease
    work: Work
    waited: float
    waited_for: WaitReason


class Completion(NamedTuple):
    """What became of a grant: an outcome, or more to do, or neither if it is already stored."""

    feedback: Feedback = UNUSED
    outcome: Outcome | None = None
    again: Work | None = None
    again_in: float = 0
    is_stalled: bool = False
    """No request could be made. The stream rests a moment, or all its items would come to poll."""


class Step(NamedTuple):
    grant: Grant | None
    countdown: float | None
    """With no grant: when to come back, or None to retire."""
    awaited: str | None = None
    """The domain that can be asked then."""


class Frontier(Scheduler):
    def sync(
        self, jobs: Iterable[QueuedJob], *, is_news: bool = True, rebuild: str | None = None
    ) -> None:
        """Open, pause or close the jobs' streams. News sends the leader to look for new rows."""
        orders = [order for job in jobs for order in _orders(job, is_news, bool(rebuild))]
        self.order(orders, rebuild)

    def fill(self, epoch: str, refills: Sequence[Refill]) -> None:
        encoded = [
            (stream, b"\n".join(map(encoding.encode_work, items)), depth, drained)
            for stream, items, depth, drained in refills
        ]
        self.fill_buffers(epoch, encoded)

    def put_first(self, stream: Stream, work: Work) -> None:
        self.put_item_first(stream, encoding.encode_work(work))


class FrontierClient(Frontier, SchedulerClient):
    """Shared by a worker's threads."""

    def step(
        self,
        queue: str,
        consumer: str,
        intent: Intent,
        last: tuple[Lease, Completion] | None = None,
    ) -> Step:
        """Complete the last grant, and take the next if the intent is to."""
        taken, countdown, awaited = self.exchange(queue, consumer, intent, last and _done(*last))
        if not taken:
            return Step(None, countdown, awaited)
        lease, item, waited, reason = taken
        return Step(Grant(lease, encoding.decode_work(item), waited, reason), countdown, awaited)


def _done(lease: Lease, completion: Completion) -> Done:
    feedback, outcome, again, again_in, is_stalled = completion
    result = encoding.encode_outcome(outcome) if outcome else b""
    item = encoding.encode_work(again) if again else b""
    return Done(lease, feedback, result, item, again_in, is_stalled)


def streams_of(job: JobCounts) -> list[Stream]:
    return [Stream(job.id), Stream(job.id, True)] if job.open_sources else [Stream(job.id)]


def _orders(job: QueuedJob, is_news: bool, rest_first: bool) -> Iterator[dict[str, object]]:
    if job.status == JobStatus.PENDING:
        return
    state = "closed" if job.status.ended else "paused" if job.status == JobStatus.PAUSED else "open"
    may_start = job.robots_read and not job.awaits_sitemap
    shared = {
        "revision": job.revision,
        "is_news": is_news,
        "org": str(job.organisation_id),
        "domain": job.domain,
        "pace": f"{job.lanes}/{job.rest}/{job.obeys_robots}/{job.finds_pace}",
        "lanes": job.lanes,
        "rest": job.rest * 1000,
        "finds_pace": int(job.finds_pace),
        "polite": int(job.obeys_robots),
        "delay": None if job.crawl_delay is None else job.crawl_delay * 1000,
        "paused_for": job.domain_paused_for * 1000,
    }
    yield shared | {
        "stream": job.id,
        "state": state,
        "home": queue_of(job.engine, job.tier),
        "has_twin": int(queue_of(job.engine, job.tier) in SLOW_TWINS),
        "claimable": job.open_tasks - job.waiting if may_start else 0,
        "rest_first": rest_first,
    }
    yield shared | {
        "stream": str(Stream(job.id, of_sources=True)),
        "state": state if job.open_sources else "closed",
        "home": queue_of(DISCOVERY, job.tier),
        "has_twin": 1,
        "claimable": job.open_sources - job.waiting_sources,
    }
