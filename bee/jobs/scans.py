"""Steps that read all of a job's tasks, kept out of the leader's round if the job is large.

The round feeds every job, and their buffers last two seconds. A million rows take longer to read.
"""

from collections.abc import Callable, Collection

import sqlalchemy as sa

from bee.db.database import Database
from bee.jobs import outbox, quarantine
from bee.jobs.frontier import Frontier
from bee.jobs.job_views import JobCounts
from bee.jobs.states import is_large

CAUSE = "Bee is going through all of its pages"
Scan = Callable[[sa.Connection, set[str]], None]


class Scans:
    def __init__(self, frontier: Frontier, database: Database) -> None:
        self._frontier = frontier
        self._database = database
        self._postponed: dict[str, Scan] = {}

    def run(self, scan: Scan, jobs: Collection[JobCounts]) -> set[str]:
        """For the round. Return the small jobs, which are done. The rest wait for `catch_up`."""
        for job in jobs:
            if is_large(job.total):
                self._postponed.setdefault(job.id, scan)
        small = {job.id for job in jobs if not is_large(job.total)}
        quarantine.transact(self._frontier.store, self._database, small, scan)
        return small

    def catch_up(self, database: Database) -> None:
        """For another thread. The job is quarantined, so that the round waits for no lock."""
        store = self._frontier.store
        for job_id, scan in self._postponed.copy().items():
            try:
                if outbox.quarantine(store, job_id, CAUSE):
                    with quarantine.on_failure(store, database, job_id):
                        database.run(scan, {job_id})
            finally:
                del self._postponed[job_id]
