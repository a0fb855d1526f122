"""A job's states, and every transition between them.

    start    pending                    → running
    pause    pending, running           → paused
    resume   paused                     → running, or pending if it never started
    end      pending, running, paused   → completed, failed or cancelled
    reopen   completed, failed          → running

A kept job stays `running` when its first pass ends.
Each transition is one guarded statement, which leaves a job in any other state as it is.
"""

import json
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from bee.jobs.states import FirstPass, JobStatus

_UNENDED = tuple(status for status in JobStatus if not status.ended)


class _Transition(NamedTuple):
    sources: tuple[JobStatus, ...]
    assignments: str
    condition: str = "true"


_START = _Transition(
    (JobStatus.PENDING,), "status = 'running', started_at = now()", "start_at <= now()"
)
_PAUSE = _Transition(tuple(one for one in JobStatus if one.can_pause), "status = 'paused'")
_RESUME = _Transition(
    (JobStatus.PAUSED,), "status = CASE WHEN started_at IS NULL THEN 'pending' ELSE 'running' END"
)
# The deadline was for the first pass alone.
_END_FIRST_PASS = _Transition(
    _UNENDED, "kept_since = now(), read_at = now(), first_pass = :counts, deadline_at = NULL"
)
# Credentials stay only while a dead letter could be retried with them.
_END = _Transition(
    _UNENDED,
    """status = :status, reason = :reason, ended_at = clock_timestamp(), pages_digest = NULL,
       secrets = CASE WHEN :status <> 'cancelled'
                       AND (SELECT true FROM dead_letters WHERE job_id = jobs.id LIMIT 1)
                      THEN secrets END""",
)
_REOPEN = _Transition(
    (JobStatus.COMPLETED, JobStatus.FAILED),
    """status = 'running', reason = NULL, ended_at = NULL, deadline_at = NULL,
       idle_seconds = idle_seconds + extract(epoch FROM now() - ended_at)""",
)


def start(connection: sa.Connection, job_ids: Collection[str]) -> list[str]:
    """Start the jobs that are due. A job that another session has locked waits for a later call."""
    query = sa.text("SELECT id FROM jobs WHERE id = ANY(:ids) FOR NO KEY UPDATE SKIP LOCKED")
    return _apply(connection, _START, connection.scalars(query, {"ids": list(job_ids)}).all())


def pause(connection: sa.Connection, job_id: str) -> None:
    _apply(connection, _PAUSE, [job_id])


def resume(connection: sa.Connection, job_id: str) -> None:
    _apply(connection, _RESUME, [job_id])


def end_first_pass(connection: sa.Connection, job_id: str, counts: FirstPass) -> None:
    _apply(connection, _END_FIRST_PASS, [job_id], counts=json.dumps(counts))


def end(
    connection: sa.Connection, job_ids: Collection[str], status: JobStatus, reason: str | None
) -> None:
    """Open tasks keep their rows as they are, so this is as quick for a million as for ten."""
    ended = _apply(connection, _END, job_ids, status=status, reason=reason)
    _reset_webhooks(connection, ended, "now()")


def reopen(connection: sa.Connection, job_id: str) -> None:
    _reset_webhooks(connection, _apply(connection, _REOPEN, [job_id]), "NULL")


def _apply(
    connection: sa.Connection, transition: _Transition, job_ids: Collection[str], **values: object
) -> list[str]:
    """Return the jobs that changed. By their `state_version`, the frontier tells new from stale."""
    statement = sa.text(f"""
        UPDATE jobs SET {transition.assignments}, state_version = state_version + 1
        WHERE id = ANY(:ids) AND status = ANY(:sources) AND {transition.condition} RETURNING id
    """)
    values |= {"ids": list(job_ids), "sources": list(transition.sources)}
    return list(connection.scalars(statement, values)) if job_ids else []


def _reset_webhooks(connection: sa.Connection, job_ids: list[str], due_at: str) -> None:
    statement = f"UPDATE webhooks SET due_at = {due_at}, attempts = 0 WHERE job_id = ANY(:ids)"
    if job_ids:
        connection.execute(sa.text(statement), {"ids": job_ids})
