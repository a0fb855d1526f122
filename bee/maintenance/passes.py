"""Maintenance jobs. Each is one bounded pass, safe beside its twin, and returns a sentence."""

import time
from dataclasses import dataclass

from bee.db.database import Database
from bee.db.tables import metadata
from bee.errors import Unavailable
from bee.jobs import dead_letters, job_views
from bee.jobs.frontier import Frontier, job_queues_of
from bee.leader import recorder, recovery
from bee.leader.active_jobs import ActiveJob
from bee.maintenance import upkeep
from bee.maintenance.timetable import Idle, unless_idle
from bee.refresh import outline_rows
from bee.scheduler import due_timer
from bee.settings import Settings
from bee.sites import history, listing, receivers, sampling
from bee.sites.alerts import queue_alerts

_BATCH = 5000
_MOST_BATCHES = 100
_LONGEST_REINDEX = 6 * 3600


@dataclass(frozen=True, slots=True)
class Maintenance:
    database: Database
    frontier: Frontier
    settings: Settings

    def recover(self) -> str:
        lease = recovery.claim_lease(self.settings.lease_seconds)
        renewed, freed, ended = recovery.recover(self.frontier, self.database, lease)
        sentence = (
            f"Expired claims freed: {freed}; renewed: {renewed}. Overdue jobs ended: {ended}."
        )
        return unless_idle(freed or ended, sentence)

    def rebuild(self) -> str:
        """The leader then refills their buffers and allocates. Requests in flight are untouched."""
        unended, known = (
            self.database.run(job_views.unended, ActiveJob),
            set(self.frontier.job_queues()),
        )
        started = [job for job in unended if job.started_at]
        missing = [job for job in started if not known.issuperset(job_queues_of(job))]
        self.frontier.sync(missing)
        if started:
            self.frontier.mark_changed(*(job.id for job in missing or started[:1]))
        return unless_idle(missing, f"Jobs put back in the frontier: {len(missing)}.")

    def flush_priorities(self) -> str:
        count = recorder.write_priorities(self.frontier.store, self.database)
        return unless_idle(count, f"Priority updates written: {count}.")

    def alerts(self) -> str:
        if queued := self.database.run(queue_alerts, self.frontier, self.settings.alert_seconds):
            due_timer.set_due(self.frontier.store)
        return unless_idle(queued, f"Alerts queued: {queued}.")

    def sample(self) -> str:
        sites = self.database.run(listing.read, self.frontier)
        self.database.run(sampling.sample, sites)
        return Idle(f"Sites sampled: {len(sites)}.")

    def vacuum(self) -> str:
        tables = self.database.run(upkeep.tables_worth_vacuuming)
        for table in tables:
            with self.database.outside_transaction() as connection:
                upkeep.vacuum(connection, table)
        return f"Vacuumed: {', '.join(tables)}." if tables else Idle("No table needs a vacuum.")

    def vacuum_full(self, lock_timeout: float) -> str:
        """Never run by beat: nothing can use a table while it is rewritten."""
        with self.database.outside_transaction() as connection:
            for table in metadata.tables:
                give_up_at = time.monotonic() + lock_timeout
                while not upkeep.vacuum_full_unless_locked(connection, table):
                    if time.monotonic() >= give_up_at:
                        raise Unavailable(
                            f"The table {table} stayed in use for {lock_timeout:g} s: "
                            "pause the running jobs and try again."
                        )
                    time.sleep(0.05)
        return f"Tables rewritten: {len(metadata.tables)}."

    def reindex(self) -> str:
        if not self.database.run(upkeep.take_lease, "reindex", _LONGEST_REINDEX):
            return Idle("Another reindex is under way.")
        try:
            with self.database.outside_transaction() as connection:
                for index in upkeep.CHURNED_INDEXES:
                    upkeep.reindex(connection, index)
        finally:
            self.database.run(upkeep.end_lease, "reindex")
        return f"Indexes rebuilt: {len(upkeep.CHURNED_INDEXES)}."

    def purge(self) -> str:
        purged = 0
        for _ in range(_MOST_BATCHES):
            days = self.settings.dead_letter_days
            purged += (count := self.database.run(dead_letters.purge_older_than, days, _BATCH))
            if count < _BATCH:
                break
        for step in (dead_letters.erase_unneeded_secrets, history.delete_old, receivers.forget_old):
            self.database.run(step)
        for _ in range(_MOST_BATCHES):
            if self.database.run(outline_rows.delete_unused, _BATCH) < _BATCH:
                break
        return unless_idle(purged, f"Dead letters purged: {purged}.")

    def retention(self) -> str:
        days = self.settings.retention_days
        if days is None:
            return Idle("Jobs are kept for ever. Set BEE_RETENTION_DAYS to delete old ones.")
        deleted, passed_over = 0, set[str]()
        for _ in range(10 * _MOST_BATCHES):
            finished = self.database.run(
                upkeep.delete_part_of_an_old_job, days, _BATCH, passed_over
            )
            if finished is None:
                break
            deleted += finished
        return unless_idle(deleted, f"Old jobs deleted: {deleted}.")
