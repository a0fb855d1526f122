"""Recording a batch of results, with the pages that they link to, in one transaction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from bee.jobs import admission, counters, endings, further_tasks, outcomes
from bee.jobs.counters import JobCounters
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Discoveries, Outcome
from bee.keep import renewals, rescans
from bee.refresh import recording as refreshes
from bee.scheduler.queues import PriorityUpdate


class Recorded(NamedTuple):
    changed_jobs: set[str]
    """Jobs that have ended, have retries waiting, or have rows newly free to claim."""
    updates: list[PriorityUpdate]
    counters: list[JobCounters]


def record(connection: sa.Connection, batch: Sequence[Outcome]) -> Recorded:
    """Write a batch of results. Each job's counters move once."""
    with counters.locked(connection, (one.job_queue.job_id for one in batch)) as jobs:
        recorded = record_if_claimed(connection, jobs, batch)
        endings.settle(connection, jobs.values(), leaves_large=True)
    recorded.changed_jobs.update(
        job.id
        for job in jobs.values()
        if job.ended or job.nothing_open or job.waiting or job.waiting_sources or job.keep
    )
    return recorded


def record_if_claimed(
    connection: sa.Connection, jobs: Mapping[str, JobCounters], batch: Sequence[Outcome]
) -> Recorded:
    recorded = Recorded(set(), [], list(jobs.values()))
    discoveries: dict[str, Discoveries] = defaultdict(Discoveries)
    # An ended job is fixed, or its gate could flip after the command has exited.
    unended = {counts.id for counts in jobs.values() if not counts.ended}
    batch = [o for o in batch if o.job_queue.job_id in unended]
    batch = list(further_tasks.order_samples(connection, jobs, batch))
    written = outcomes.write(connection, jobs, renewals.schedule(connection, jobs, batch))
    recorded.changed_jobs.update(further_tasks.add(connection, jobs, written))
    recorded.changed_jobs.update(refreshes.record(connection, jobs, written))
    for outcome in written:
        job_id = outcome.job_queue.job_id
        if outcome.result.status == TaskStatus.PENDING:
            recorded.changed_jobs.add(job_id)
        if outcome.discoveries:
            discoveries[job_id].pages.extend(outcome.discoveries.pages)
            discoveries[job_id].omissions.extend(outcome.discoveries.omissions)
            discoveries[job_id].early_results.extend(outcome.discoveries.early_results)
            discoveries[job_id].script_loads.extend(outcome.discoveries.script_loads)
    for job_id, found in discoveries.items():
        recorded.updates.extend(add_discoveries(connection, jobs[job_id], found))
        recorded.changed_jobs.add(job_id)
    return recorded


def add_discoveries(
    connection: sa.Connection, counts: JobCounters, discoveries: Discoveries
) -> list[PriorityUpdate]:
    last_number = counts.last_number
    updates = admission.admit_linked(connection, counts, discoveries.pages)
    if counts.keep:
        rescans.note_joined(connection, counts, last_number)
        rescans.note_linked(connection, counts, admission.keyed(discoveries.pages))
    admission.omit(connection, counts, discoveries.omissions)
    admission.note_unseen(connection, counts, discoveries.script_loads)
    if discoveries.early_results:
        early = outcomes.claim_untouched(connection, counts.id, discoveries.early_results)
        record_if_claimed(connection, {counts.id: counts}, early)
    return updates
