"""Reading jobs' summaries from both servers."""

from collections.abc import Sequence
from typing import NamedTuple

import redis

from bee.db.job_views import JobRecord
from bee.model.states import Engine, JobStatus
from bee.model.stream_state import StreamState
from bee.model.summary import JobSummary
from bee.model.work import Stream
from bee.reports.summaries import summarise
from bee.scheduling import roster
from bee.scheduling.frontier import Frontier, streams_of


class Progress(NamedTuple):
    summaries: list[JobSummary]
    unserved: set[Engine]
    """Engines that a job needs now and that no live worker serves."""
    has_workers: bool
    fault: redis.RedisError | None
    """Without Redis the counts are still true, but not the reasons for waiting."""


def read_progress(frontier: Frontier, jobs: Sequence[JobRecord]) -> Progress:
    unended = [job for job in jobs if not job.status.ended]
    states: dict[Stream, StreamState] = {}
    served: set[Engine] | None = None
    fault = None
    if unended:
        try:
            states = frontier.survey([stream for job in unended for stream in streams_of(job)])
            served = roster.engines_served(roster.live_workers(frontier.store))
        except redis.RedisError as error:
            fault = error
    needed = {job.engine for job in unended if job.status != JobStatus.PAUSED}
    unserved = set() if served is None else needed - served
    return Progress([summarise(job, states, served) for job in jobs], unserved, bool(served), fault)
