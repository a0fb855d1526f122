"""Each queue's load, for health and metrics."""

from dataclasses import dataclass

from bee.frontier import metrics
from bee.frontier.store import RedisStore
from bee.model.allocation import Allocation
from bee.model.queues import TIER_QUEUES
from bee.model.states import TaskStatus, Verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueStatus:
    waiting: int
    active: int
    messages: int
    completed_last_hour: int
    failed_last_hour: int
    mean_processing_ms: float | None


def read_queues(store: RedisStore, allocation: Allocation | None) -> dict[str, QueueStatus]:
    hour = metrics.last_hour(store)
    pipeline = store.redis.pipeline(transaction=False)
    for queue in TIER_QUEUES:
        pipeline.zcard(f"bee:active:{queue}").llen(queue)
    counts = pipeline.execute()
    statuses = {}
    for queue, active, messages in zip(TIER_QUEUES, counts[::2], counts[1::2], strict=True):
        requests = sum(metrics.bucket_counts(hour, "processing", queue))
        seconds = hour.get(("processing", queue, metrics.SUM), 0)
        statuses[queue] = QueueStatus(
            waiting=max((allocation.backlog.get(queue, 0) if allocation else 0) - active, 0),
            active=active,
            messages=messages,
            completed_last_hour=round(sum(hour.get(("pages", queue, v), 0) for v in Verdict)),
            failed_last_hour=round(hour.get(("pages", queue, TaskStatus.FAILED), 0)),
            mean_processing_ms=round(1000 * seconds / requests, 1) if requests else None,
        )
    return statuses
