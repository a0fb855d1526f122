"""Counts and timings. Each worker adds its own to Redis, so that they are the fleet's.

bee:metrics           hash  `<name>|<label>|...` -> total. A histogram's last label is its bucket
bee:metrics:<minute>  hash  the same for one minute, kept for an hour
"""

import bisect
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from bee.db.tallies import Tally
from bee.scheduling.store import Store

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
"""Upper bounds in seconds. One more bucket holds the rest."""
SUM = "sum"
_HOUR_IN_MINUTES = 60

Totals = dict[tuple[str, ...], float]


class Meter:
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

    def flush(self, store: Store) -> None:
        with self._lock:
            unsent, self._unsent = self._unsent, defaultdict(float)
        if not unsent:
            return
        pipeline = store.redis.pipeline(transaction=False)
        _add(pipeline, unsent)
        pipeline.execute()


def count_pages(pipeline: Any, tallies: Iterable[Tally]) -> None:
    """Pages are counted as they are recorded, and so exactly once."""
    pages: Totals = defaultdict(float)
    for tally in tallies:
        for outcome, count in tally.finished.items():
            pages["pages", tally.queue, outcome] += count
    _add(pipeline, pages)


def _add(pipeline: Any, amounts: Totals) -> None:
    this_minute = f"bee:metrics:{int(time.time() // 60)}"
    for key, amount in amounts.items():
        pipeline.hincrbyfloat("bee:metrics", "|".join(key), amount)
        pipeline.hincrbyfloat(this_minute, "|".join(key), amount)
    pipeline.expire(this_minute, 60 * (_HOUR_IN_MINUTES + 1))


def totals(store: Store) -> Totals:
    return _summed([store.redis.hgetall("bee:metrics")])


def last_hour(store: Store) -> Totals:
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
