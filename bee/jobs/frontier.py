"""The frontier in terms of jobs, tasks and results. To the scheduler, those are only text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bee.jobs import encoding
from bee.jobs.job_views import JobCounts, QueuedJob
from bee.jobs.states import JobStatus
from bee.jobs.tasks import Work
from bee.scheduler.job_queues import Scheduler
from bee.scheduler.queues import DISCOVERY, SLOW_TWINS, JobQueue, queue_of


class Refill(NamedTuple):
    job_queue: JobQueue
    items: Sequence[Work]
    depth: int
    """The buffer's size. It asks for more items when half are left."""
    drained: bool


class Frontier(Scheduler):
    def sync(
        self, jobs: Iterable[QueuedJob], *, is_news: bool = True, rebuild: str | None = None
    ) -> None:
        """Open, pause or close the jobs' job queues. News sends the leader to look for new rows."""
        orders = [order for job in jobs for order in _orders(job, is_news, bool(rebuild))]
        self.order(orders, rebuild)

    def fill(self, epoch: str, refills: Sequence[Refill]) -> None:
        encoded = [
            (job_queue, b"\n".join(map(encoding.encode_work, items)), depth, drained)
            for job_queue, items, depth, drained in refills
        ]
        self.fill_buffers(epoch, encoded)

    def put_first(self, job_queue: JobQueue, work: Work) -> None:
        self.put_item_first(job_queue, encoding.encode_work(work))


def job_queues_of(job: JobCounts) -> list[JobQueue]:
    return [JobQueue(job.id), JobQueue(job.id, True)] if job.open_sources else [JobQueue(job.id)]


def _orders(job: QueuedJob, is_news: bool, rest_first: bool) -> Iterator[dict[str, object]]:
    if job.status == JobStatus.PENDING:
        return
    state = "closed" if job.status.ended else "open" if job.status.is_working else "paused"
    may_start = job.robots_read and not job.awaits_sitemap
    shared = {
        "state_version": job.state_version,
        "is_news": is_news,
        "org": str(job.organisation_id),
        "domain": job.domain,
        "pace": f"{job.lanes}/{job.cooldown}/{job.obeys_robots}/{job.finds_pace}",
        "lanes": job.lanes,
        "cooldown": job.cooldown * 1000,
        "finds_pace": int(job.finds_pace),
        "polite": int(job.obeys_robots),
        "delay": None if job.crawl_delay is None else job.crawl_delay * 1000,
        "paused_for": job.domain_paused_for * 1000,
    }
    yield shared | {
        "job_queue": job.id,
        "state": state,
        "home": queue_of(job.engine, job.tier),
        "has_twin": int(queue_of(job.engine, job.tier) in SLOW_TWINS),
        "claimable": job.open_tasks - job.waiting if may_start else 0,
        "rest_first": rest_first,
        "is_endless": int(job.kept_since is not None),
    }
    yield shared | {
        "job_queue": str(JobQueue(job.id, of_sources=True)),
        "state": state if job.open_sources else "closed",
        "home": queue_of(DISCOVERY, job.tier),
        "has_twin": 1,
        "is_endless": 0,
        "claimable": job.open_sources - job.waiting_sources,
    }
