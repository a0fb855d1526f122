"""Adding schedules, and firing those that are due."""

from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfoNotFoundError

import redis
import sqlalchemy as sa
import structlog
from cronsim import CronSimError

from bee.db.savepoints import LockTimeout, impatient
from bee.errors import InvalidInput, NotAllowed, RateLimited
from bee.jobs.specification import NewJob
from bee.jobs.submission import Submitter, store
from bee.scheduler import due_timer
from bee.sites import schedule_rows
from bee.sites.recurrence import Recurrence
from bee.sites.schedule_rows import OVERLAPS, DueSchedule, Schedule
from bee.tenants import open_jobs, organisations
from bee.tenants.open_jobs import require_room
from bee.tiers import Tier

_MOST_FOR_ONE = 1000
_MOST_A_PASS = 200
_PUT_OFF = timedelta(seconds=30)
_log = structlog.get_logger(__name__)


class _Made(NamedTuple):
    id: str
    new_job: NewJob


def add(
    submitter: Submitter, new_job: NewJob, organisation: str | None, when: Recurrence
) -> Schedule:
    with submitter.database.transaction() as connection:
        owner = organisations.named(connection, organisation or organisations.OPERATOR)
        if organisation:
            existing = schedule_rows.newest(connection, organisation, _MOST_FOR_ONE, None)
            if len(existing) == _MOST_FOR_ONE:
                raise NotAllowed(f"{organisation} has {_MOST_FOR_ONE} schedules: remove one first.")
            submitter.charge(owner, [new_job])
        schedule_id = schedule_rows.insert(connection, owner.id, bool(organisation), new_job, when)
        [schedule] = schedule_rows.newest(connection, None, 1, schedule_id + 1)
    with suppress(redis.RedisError):
        due_timer.set_due(submitter.frontier.store)
    return schedule


def fire_due(submitter: Submitter) -> int:
    """Run each due schedule in a transaction of its own. Return how many jobs were made."""
    made = 0
    for _ in range(_MOST_A_PASS):
        with submitter.database.transaction() as connection:
            due = schedule_rows.lock_one_due(connection)
            if due is None:
                break
            job = _fire_or_put_off(connection, submitter, due)
        if job:
            spec = job.new_job.spec
            submitter.announce([job.id], spec.engine if spec.tier == Tier.ULTRA else None)
            made += 1
    return made


def _fire_or_put_off(
    connection: sa.Connection, submitter: Submitter, due: DueSchedule
) -> _Made | None:
    """A schedule that stayed due would be first in line for ever."""
    try:
        with impatient(connection):
            return _fire(connection, submitter, due)
    except Exception as error:
        cause = _cause_of(error)
        _log.warning("schedule put off", schedule=due.id, cause=cause)
        schedule_rows.put_off(connection, due, due.now + _PUT_OFF, cause)
        return None


def _fire(connection: sa.Connection, submitter: Submitter, due: DueSchedule) -> _Made | None:
    new_job, next_at = due.new_job(), due.recurrence.after(due.at, due.now)
    job_id, skipped_because = None, OVERLAPS if due.overlaps else None
    if not due.overlaps:
        try:
            with connection.begin_nested():
                job_id = _make_job(connection, submitter, new_job, due.owner)
        except (NotAllowed, RateLimited) as refusal:
            skipped_because = str(refusal)
    schedule_rows.advance(connection, due, next_at, job_id, skipped_because)
    return _Made(job_id, new_job) if job_id else None


def _make_job(
    connection: sa.Connection, submitter: Submitter, new_job: NewJob, organisation: str | None
) -> str:
    owner = organisations.named(connection, organisation or organisations.OPERATOR)
    if organisation:
        require_room(owner, open_jobs.count(connection, owner) + 1)
        [new_job] = submitter.charge(owner, [new_job])
    job_id = store(connection, new_job, owner)
    if organisation:
        open_jobs.require_within_bound(connection, owner)
    return job_id


def _cause_of(error: Exception) -> str:
    """The schedule's owner reads this cause, so it quotes no row."""
    match error:
        case InvalidInput():
            return str(error)
        case LockTimeout():
            return "another session has locked a row that its job needs"
        case ZoneInfoNotFoundError():
            return "the workers do not know its time zone"
        case CronSimError() | StopIteration():
            return "its cron names no time"
        case sa.exc.DBAPIError():
            return "PostgreSQL refuses its job: " + str(error.orig).partition("\n")[0]
    return f"an error in Bee ({type(error).__name__})"
