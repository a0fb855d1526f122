"""A kept job's tasks. A finished one keeps its status and result, and is claimed again when due.

One that is not visited in time lapses: it is `pending` again, and takes its turn by priority.
"""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json

from bee.db import counters
from bee.db.counters import JobCounters
from bee.model.adapters import lazy_adapter
from bee.model.keeping import Memory
from bee.model.states import WARM, TaskStatus, Verdict
from bee.model.work import Outcome, Result
from bee.policy import causes, keeping, renewals

_MEMORY = lazy_adapter(Memory)
_BATCH = 5000
_LONG_TROUBLE = 3
_UNFINISHED = (TaskStatus.PENDING, TaskStatus.WAITING)
_IS_WARM = f"cache = ANY('{{{','.join(WARM)}}}')"


class Due(NamedTuple):
    job_id: str
    seconds: float | None
    """Until a task is due. It is past while one is being visited."""
    has_lapsed: bool


def next_due(connection: sa.Connection, job_ids: Collection[str]) -> list[Due]:
    query = sa.text("""
        SELECT job, (SELECT extract(epoch FROM min(due_at) - now())::float FROM tasks
                     WHERE job_id = job AND due_at IS NOT NULL),
               EXISTS (SELECT FROM tasks WHERE job_id = job AND due_at <= now()
                                           AND lapses_at <= now() AND claim IS NULL)
        FROM unnest(CAST(:jobs AS text[])) job
    """)
    return [Due(*row) for row in connection.execute(query, {"jobs": list(job_ids)})]


def arm(
    connection: sa.Connection, jobs: Mapping[str, JobCounters], outcomes: Sequence[Outcome]
) -> list[Outcome]:
    """Take each task's last result out of its job's counters, and give the new one a due time."""
    if not any(counts.keeping for counts in jobs.values()):
        return list(outcomes)
    query = sa.text(f"""
        SELECT claim, {counters.COUNTED}, reason, redirects, digest, memory, variant
        FROM jsonb_array_elements(:claims) c,
            LATERAL (SELECT * FROM tasks WHERE job_id = c->>0 AND number = (c->>1)::int
                                           AND claim = (c->>2)::bigint FOR NO KEY UPDATE) t
    """)
    claims = [
        (one.stream.job_id, one.number, one.claim)
        for one in outcomes
        if jobs[one.stream.job_id].keeping and not one.stream.of_sources
    ]
    rows = {row.claim: row for row in connection.execute(query, {"claims": _json(claims)})}
    armed, recovered = [], set()
    for outcome in outcomes:
        if row := rows.pop(outcome.claim, None):
            counts, memory = jobs[outcome.stream.job_id], _MEMORY.validate_python(row.memory or {})
            had_none_warm = counts.failed and not any(map(counts.verdicts.get, WARM))
            if outcome.result.cache in WARM and (had_none_warm or memory.failures >= _LONG_TROUBLE):
                recovered.add(counts.id)
            counts.uncount(row)
            outcome = replace(outcome, result=_armed(counts, row, memory, outcome.result))
        armed.append(outcome)
    for job_id in recovered:
        # The site may be back from a long outage.
        statement = """
            UPDATE tasks SET due_at = now() WHERE job_id = :job AND due_at > now()
               AND status = 'failed' AND (http_status IS NULL OR http_status >= 500)
        """
        connection.execute(sa.text(statement), {"job": job_id})
    return armed


def _armed(counts: JobCounters, row: sa.Row[Any], memory: Memory, result: Result) -> Result:
    assert counts.keeping
    assert counts.plan
    if result.status in _UNFINISHED:
        return result
    was_demoted = (row.reason or "").startswith(causes.SHARED_REDIRECT)
    if was_demoted and result.cache in WARM and list(result.redirects or ()) == row.redirects:
        result = replace(result, cache=Verdict.NOT_WARMING, reason=row.reason, replaced=None)
    plan = counts.plan
    first = next(
        n for n, one in enumerate(plan.variants) if one.node == plan.variants[row.variant].node
    )
    is_shared = plan.refreshes and plan.profile_count > 1
    hints = renewals.hints_among(map(int, counts.keeping.bounds))
    rules = renewals.Rules(plan.refreshes, plan.ttl, hints, is_shared, row.variant != first)
    new, visit, finding = keeping.remember(memory, result, rules, random.random())
    is_same = row.digest is not None and result.digest == row.digest
    if is_same and (result.changed_at or memory.is_lastmod_idle):
        new = replace(new, is_lastmod_idle=True)
    keeping.count(counts.keeping, memory, -1)
    keeping.count(counts.keeping, new, 1)
    keeping.weigh(counts.keeping, finding)
    if not counts.is_kept and row.cache == Verdict.WARMED and result.cache in WARM:
        # The first pass's summary tells what that pass did, whatever a second look found.
        result = replace(result, cache=Verdict.WARMED, replaced=row.replaced)
    # It will be tried again by itself, so it is no dead letter.
    return replace(result, trace=None, memory=new, due_in=visit.due_in, lapses_in=visit.lapses_in)


def lapse(connection: sa.Connection, job_ids: Collection[str]) -> None:
    with counters.locked(connection, job_ids) as jobs:
        for counts in jobs.values():
            rows = "due_at <= now() AND lapses_at <= now() AND claim IS NULL LIMIT :limit"
            _make_pending(connection, counts, rows, causes.LAPSED, {})


def rewarm(connection: sa.Connection, job_ids: Collection[str]) -> None:
    """One batch of each job that was found purged."""
    with counters.locked(connection, job_ids) as jobs:
        for counts in jobs.values():
            if counts.keeping and (start := counts.keeping.rewarm_from) is not None:
                rows = f"number BETWEEN :start AND :start + :limit - 1 AND {_IS_WARM}"
                doubt = {"is_doubted": True, "refreshes": False}
                _make_pending(connection, counts, rows, causes.PURGED, doubt, start=start)
                is_done = start + _BATCH > counts.last_number
                counts.keeping.rewarm_from = None if is_done else start + _BATCH


def _make_pending(
    connection: sa.Connection,
    counts: JobCounters,
    rows: str,
    reason: str,
    changes: Mapping[str, bool],
    **values: int,
) -> None:
    if counts.ended:
        return
    statement = sa.text(f"""
        UPDATE tasks t SET status = 'pending', cache = NULL, replaced = NULL, due_at = NULL,
            lapses_at = NULL, claim = NULL, lease_until = NULL, memory = memory || :changes,
            reason = CASE WHEN t.{_IS_WARM} THEN :reason ELSE t.reason END
        FROM (SELECT ctid, {counters.COUNTED} FROM tasks WHERE job_id = :job AND {rows}
              FOR NO KEY UPDATE SKIP LOCKED) old
        WHERE t.job_id = :job AND t.ctid = old.ctid RETURNING old.*
    """)
    given = {"job": counts.id, "limit": _BATCH, "reason": reason, "changes": _json(changes)}
    for old in connection.execute(statement, given | values):
        counts.uncount(old)


def send_sentinels(connection: sa.Connection, job_ids: Collection[str], count: int) -> None:
    """Have a few warm pages looked at now, or in a job with none, a failed one.

    They are picked by chance: the most visited pages are the first that visitors warm again.
    """
    statement = sa.text(f"""
        UPDATE tasks SET due_at = now(), memory = memory || '{{"refreshes": false}}'
        WHERE ctid = ANY(ARRAY(
            SELECT picked.ctid
            FROM (SELECT id, completed = 0 AS is_down, ceil(random() * last_number)::int AS start
                  FROM jobs, generate_series(1, :count) n
                  WHERE id = ANY(:jobs) AND (completed > 0 OR n = 1)) j,
                LATERAL (SELECT ctid FROM (
                             (SELECT ctid, * FROM tasks WHERE job_id = j.id AND number >= start
                              ORDER BY number, variant LIMIT 20)
                             UNION ALL
                             (SELECT ctid, * FROM tasks WHERE job_id = j.id AND number < start
                              ORDER BY number DESC, variant DESC LIMIT 20)) near
                         WHERE due_at > now() + interval '2 seconds'
                           AND CASE WHEN is_down THEN status = 'failed' ELSE {_IS_WARM} END
                         ORDER BY random() LIMIT 1) picked))
    """)
    connection.execute(statement, {"jobs": list(job_ids), "count": count})


def _json(value: object) -> str:
    return to_json(value).decode()
