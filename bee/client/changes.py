"""Changing a stored job, and telling the frontier at once."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import redis
import sqlalchemy as sa

from bee.client.session import Session
from bee.db import dead_letters, job_views
from bee.model.jobs import QueuedJob
from bee.model.states import JobStatus, Tier
from bee.service.submission import Submitter

_T = TypeVar("_T")


def change_job(session: Session, job_id: str, change: Callable[[sa.Connection, str], _T]) -> _T:
    with session.use() as (database, frontier):
        result = database.run(change, job_id)
        jobs = database.run(job_views.by_ids, QueuedJob, [job_id])
        # Straight to the frontier, so that no request starts once this returns.
        # If Redis is down, none can, and the leader's sweep tells it afterwards.
        with suppress(redis.RedisError):
            frontier.sync(jobs)
            if any(job.tier == Tier.ULTRA and job.status != JobStatus.RUNNING for job in jobs):
                frontier.set_holds({job_id: False})
            frontier.mark_changed(job_id)
    return result


def retry_dead_letters(session: Session, job_id: str, letter_id: int | None) -> int:
    """For an organisation, a retry is a submission like any other."""
    if session.organisation:
        with session.use() as connections:
            submitter = Submitter(*connections, session.servers.settings)
            submitter.charge_again(job_id, session.organisation)
    return change_job(session, job_id, partial(dead_letters.retry, letter_id=letter_id))
