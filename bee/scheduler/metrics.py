"""Counts and timings. Each worker adds its own to Redis, so that they are the fleet's.

bee:metrics           hash  `<name>|<label>|...` -> total. A histogram's last label is its bucket
bee:metrics:<minute>  hash  the same for one minute, kept for an hour
"""

import bisect
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from bee.scheduler.store import RedisStore

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
"""Upper bounds in seconds. One more bucket holds the rest."""
SUM = "sum"
_HOUR_IN_MINUTES = 60

Totals = dict[tuple[str, ...], float]


class Metrics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unsent: Totals = defaultdict(float)

    def count(self, *name_and_labels: str) -> None:
        with self._lock:
            self._unsent[name_and_labels] += 1

    def observe(self, seconds: float, *name_and_labels: str) -> None:
        bucket = str(bisect.bisect_left(BUCKETS, seconds))
        with self._lock:
            self._unsent[(*name_and_labels, bucket)] += 1
            self._unsent[(*name_and_labels, SUM)] += seconds

    def flush(self, store: RedisStore) -> None:
        with self._lock:
            unsent, self._unsent = self._unsent, defaultdict(float)
        _add(store, unsent)


def count_pages(store: RedisStore, finished: Iterable[tuple[str, Mapping[str, int]]]) -> None:
    """Takes each job's queue, and its tasks by outcome as they are recorded: so exactly once."""
    pages: Totals = defaultdict(float)
    for queue, outcomes in finished:
        for outcome, count in outcomes.items():
            pages["pages", queue, outcome] += count
    _add(store, pages)


def _add(store: RedisStore, amounts: Totals) -> None:
    if not amounts:
        return
    this_minute = f"bee:metrics:{int(time.time() // 60)}"
    pipeline = store.redis.pipeline(transaction=False)
    for key, amount in amounts.items():
        pipeline.hincrbyfloat("bee:metrics", "|".join(key), amount)
        pipeline.hincrbyfloat(this_minute, "|".join(key), amount)
    pipeline.expire(this_minute, 60 * (_HOUR_IN_MINUTES + 1)).execute()


def totals(store: RedisStore) -> Totals:
    return _summed([store.redis.hgetall("bee:metrics")])


def last_hour(store: RedisStore) -> Totals:
    minute = int(time.time() // 60)
    pipeline = store.redis.pipeline(transaction=False)
    for ago in range(_HOUR_IN_MINUTES):
        pipeline.hgetall(f"bee:metrics:{minute - ago}")
    return _summed(pipeline.execute())


def bucket_counts(counts: Totals, *name_and_labels: str) -> list[float]:
    return [counts.get((*name_and_labels, str(index)), 0) for index in range(len(BUCKETS) + 1)]


def quantile(buckets: list[float], fraction: float) -> float:
    """Estimated as Prometheus does: linearly, within the bucket that holds it."""
    rank, below, lower = fraction * sum(buckets), 0.0, 0.0
    for upper, count in zip(BUCKETS, buckets, strict=False):
        if count and below + count >= rank:
            return lower + (upper - lower) * (rank - below) / count
        below, lower = below + count, upper
    return lower


def _summed(hashes: list[Mapping[str, str]]) -> Totals:
    summed: Totals = defaultdict(float)
    for fields in hashes:
        for field, amount in fields.items():
            summed[tuple(field.split("|"))] += float(amount)
    return dict(summed)
