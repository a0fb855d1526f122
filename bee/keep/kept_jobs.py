"""A kept job's own state, which is read and stored while its counters are locked."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic_core import to_json

from bee.jobs import counters, job_views
from bee.jobs.counters import JobCounters
from bee.jobs.job_views import QueuedJob
from bee.jobs.specification import JobSpec
from bee.keep.state import KeepStats


@dataclass(frozen=True, slots=True, kw_only=True)
class KeptView(QueuedJob):
    """What the periodic work needs of a job. `keeping` is None for a job that is not kept."""

    keeping: KeepStats | None
    verdicts: dict[str, int]
    started_at: datetime | None
    read_at: datetime | None
    now: datetime
    """PostgreSQL's clock, the only one that a job's times may be compared with."""


@dataclass(slots=True)
class KeptJob:
    counts: JobCounters
    stats: KeepStats
    spec: JobSpec


@dataclass(frozen=True, slots=True)
class _StoredState:
    id: str
    keeping: KeepStats
    spec: JobSpec


@contextmanager
def among(
    connection: sa.Connection, jobs: Mapping[str, JobCounters]
) -> Iterator[dict[str, KeptJob]]:
    """Yield the kept ones of these locked jobs, and afterwards store their statistics."""
    ids = [counts.id for counts in jobs.values() if counts.keep and not counts.ended]
    stored = job_views.by_ids(connection, _StoredState, ids) if ids else []
    kept = {job.id: KeptJob(jobs[job.id], job.keeping, job.spec) for job in stored}
    yield kept
    if kept:
        stats = to_json({job_id: job.stats for job_id, job in kept.items()}).decode()
        statement = "UPDATE jobs SET keeping = CAST(:stats AS jsonb) -> id WHERE id = ANY(:ids)"
        connection.execute(sa.text(statement), {"stats": stats, "ids": ids})


@contextmanager
def locked(connection: sa.Connection, job_ids: Iterable[str]) -> Iterator[dict[str, KeptJob]]:
    """Lock the jobs, and yield those that are kept and have not ended."""
    with counters.locked(connection, job_ids) as jobs, among(connection, jobs) as kept:
        yield kept
