"""Storing the paces that jobs have found, so that their summaries still know when they end."""

import time
from collections.abc import Mapping

from bee.db.database import Database
from bee.jobs import job_rows
from bee.scheduler.job_queue_state import JobQueueState, Pace
from bee.scheduler.queues import JobQueue

_EVERY = 0.5


class Paces:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._stored: dict[str, Pace] = {}
        self._stored_at = 0.0

    def store(self, states: Mapping[JobQueue, JobQueueState]) -> None:
        # A job's last few pages cannot fill its lanes, and so say nothing of its pace.
        found = {
            job_queue.job_id: state.pace
            for job_queue, state in states.items()
            if state.pace and (state.buffered or job_queue.job_id not in self._stored)
        }
        news = {job: pace for job, pace in found.items() if pace != self._stored.get(job)}
        if news and time.monotonic() - self._stored_at >= _EVERY:
            self._database.run(job_rows.store_paces, news)
            self._stored = {j: p for j, p in self._stored.items() if JobQueue(j) in states} | news
            self._stored_at = time.monotonic()
