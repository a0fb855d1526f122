"""Adding schedules, and firing those that are due."""

from contextlib import suppress

import redis
import sqlalchemy as sa

from bee.db import open_jobs, organisations, schedules
from bee.errors import NotAllowed, RateLimited
from bee.frontier import due_timer
from bee.model.draft import Draft
from bee.model.schedule import Schedule
from bee.policy.bounds import require_room
from bee.policy.recurrence import Recurrence
from bee.service.submission import Submitter, store

_MOST_FOR_ONE = 1000
_MOST_A_PASS = 200


def add(submitter: Submitter, draft: Draft, organisation: str | None, when: Recurrence) -> Schedule:
    with submitter.database.transaction() as connection:
        owner = organisations.named(connection, organisation or organisations.OPERATOR)
        if organisation:
            existing = schedules.newest(connection, organisation, _MOST_FOR_ONE, None)
            if len(existing) == _MOST_FOR_ONE:
                raise NotAllowed(f"{organisation} has {_MOST_FOR_ONE} schedules: remove one first.")
            submitter.charge(owner, [draft])
        schedule_id = schedules.insert(connection, owner.id, bool(organisation), draft, when)
        [schedule] = schedules.newest(connection, None, 1, schedule_id + 1)
    with suppress(redis.RedisError):
        due_timer.set_due(submitter.frontier.store)
    return schedule


def fire_due(submitter: Submitter) -> int:
    """Each in a transaction of its own. Return how many jobs were made."""
    made = 0
    for _ in range(_MOST_A_PASS):
        fired = submitter.database.run(_fire_one, submitter)
        if fired is None:
            break
        draft, job_id = fired
        if job_id:
            submitter.announce([job_id], draft, starts_now=True)
            made += 1
    return made


def _fire_one(connection: sa.Connection, submitter: Submitter) -> tuple[Draft, str | None] | None:
    due = schedules.lock_one_due(connection)
    if due is None:
        return None
    job_id, skipped_because = None, "Its last job had not ended." if due.overlaps else None
    if not due.overlaps:
        try:
            with connection.begin_nested():
                job_id = _make_job(connection, submitter, due.draft, due.owner)
        except (NotAllowed, RateLimited) as refusal:
            skipped_because = str(refusal)
    schedules.advance(connection, due, job_id, skipped_because)
    return due.draft, job_id


def _make_job(
    connection: sa.Connection, submitter: Submitter, draft: Draft, organisation: str | None
) -> str:
    owner = organisations.named(connection, organisation or organisations.OPERATOR)
    if organisation:
        require_room(owner, open_jobs.count(connection, owner) + 1)
        [draft] = submitter.charge(owner, [draft])
    job_id, _ = store(connection, draft, owner)
    if organisation:
        open_jobs.require_within_bound(connection, owner)
    return job_id
