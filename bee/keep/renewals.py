"""A kept job's tasks. A finished one keeps its status and result, and is claimed again when due.

One that is not fetched in time lapses: it is `pending` again, and takes its turn by priority.
"""

import random
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import to_json

from bee.cache import causes
from bee.cache.states import HELD, WARM, Verdict
from bee.jobs import counters
from bee.jobs.counters import JobCounters
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Outcome, Renewal, Repeat, Work
from bee.jobs.variants import FURTHER, named
from bee.keep import kept_jobs, next_fetch, tracking
from bee.keep.kept_jobs import KeptJob
from bee.keep.state import RenewalState
from bee.scheduler.queues import Claim, JobQueue

_STATE = TypeAdapter(RenewalState)
_BATCH = 5000
_LONG_TROUBLE = 3
_UNFINISHED = (TaskStatus.PENDING, TaskStatus.WAITING)
_IS_HELD = f"cache = ANY('{{{','.join(HELD)}}}')"


class Due(NamedTuple):
    job_id: str
    seconds: float | None
    """Seconds until the job's next task is due. Negative while one is being fetched."""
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


def direct(
    connection: sa.Connection, claimed: Mapping[JobQueue, list[Work]]
) -> dict[JobQueue, list[Work]]:
    """Tell each claimed row of a kept job how it is to be fetched."""
    query = sa.text("""
        SELECT id, extract(epoch FROM read_at)::float FROM jobs
        WHERE id = ANY(:ids) AND keeping IS NOT NULL
    """)
    ids = [job_queue.job_id for job_queue in claimed]
    read_at = {row[0]: row[1] for row in connection.execute(query, {"ids": ids})} if ids else {}
    kept = {job_queue: items for job_queue, items in claimed.items() if job_queue.job_id in read_at}
    rows = _claimed_tasks(
        connection,
        [Claim(s, one.number, one.claim) for s in kept if not s.of_sources for one in kept[s]],
    )

    def renewal_of(job_queue: JobQueue, work: Work) -> Renewal | None:
        if job_queue.of_sources:
            return tracking.renewal_of_source(read_at[job_queue.job_id])
        row = rows[work.claim]
        memory = None if row.memory is None else _STATE.validate_python(row.memory)
        has_failed = row.status == TaskStatus.FAILED
        return tracking.renewal_of(memory, row.changed_at, read_at[job_queue.job_id], has_failed)

    directed = {s: [replace(one, renewal=renewal_of(s, one)) for one in kept[s]] for s in kept}
    return {**claimed, **directed}


def schedule(
    connection: sa.Connection, jobs: Mapping[str, JobCounters], outcomes: Sequence[Outcome]
) -> list[Outcome]:
    """Take each kept task's last result out of the counters, and give the new one a due time."""
    scheduled, recovered = [], set()
    with kept_jobs.among(connection, jobs) as kept:
        of_tasks = (
            o for o in outcomes if o.job_queue.job_id in kept and not o.job_queue.of_sources
        )
        rows = _claimed_tasks(connection, [Claim(o.job_queue, o.number, o.claim) for o in of_tasks])
        for outcome in outcomes:
            if row := rows.pop(outcome.claim, None):
                job, memory = (
                    kept[outcome.job_queue.job_id],
                    _STATE.validate_python(row.memory or {}),
                )
                had_none_warm = job.counts.failed and not any(map(job.counts.verdicts.get, HELD))
                was_in_trouble = had_none_warm or memory.failures >= _LONG_TROUBLE
                if outcome.result.cache in HELD and was_in_trouble:
                    recovered.add(job.counts.id)
                job.counts.uncount(row)
                if outcome.result.status not in _UNFINISHED:
                    outcome = _with_repeat(job, row, memory, outcome)
            scheduled.append(outcome)
    for job_id in recovered:
        # The site may be back from a long outage.
        statement = """
            UPDATE tasks SET due_at = now() WHERE job_id = :job AND due_at > now()
               AND status = 'failed' AND (http_status IS NULL OR http_status >= 500)
        """
        connection.execute(sa.text(statement), {"job": job_id})
    return scheduled


def _claimed_tasks(connection: sa.Connection, claims: Sequence[Claim]) -> dict[int, sa.Row[Any]]:
    """Lock and read the tasks that are still under these claims."""
    query = sa.text(f"""
        SELECT claim, {counters.COUNTED}, reason, redirects, digest, memory, variant,
               EXISTS (SELECT FROM tasks WHERE job_id = t.job_id AND number = t.number
                                           AND variant >= {FURTHER}) AS has_further,
               (SELECT extract(epoch FROM changed_at)::float FROM pages
                WHERE job_id = t.job_id AND number = t.number) AS changed_at
        FROM jsonb_array_elements(:claims) c,
            LATERAL (SELECT * FROM tasks WHERE job_id = c->>0 AND number = (c->>1)::int
                                           AND claim = (c->>2)::bigint FOR NO KEY UPDATE) t
    """)
    listed = [(claim.job_queue.job_id, claim.number, claim.token) for claim in claims]
    rows = connection.execute(query, {"claims": _json(listed)}) if listed else ()
    return {row.claim: row for row in rows}


def _with_repeat(job: KeptJob, row: sa.Row[Any], memory: RenewalState, outcome: Outcome) -> Outcome:
    result, spec, renewal = outcome.result, job.spec, outcome.renewal
    was_demoted = (row.reason or "").startswith(causes.SHARED_REDIRECT)
    if was_demoted and result.cache in HELD and list(result.redirects or ()) == row.redirects:
        result = replace(result, cache=Verdict.NOT_WARMING, reason=row.reason, replaced=None)
    node = named(spec.variants, row.variant).node
    first = next(n for n, one in enumerate(spec.variants) if one.node == node)
    # Under Vary, a refresh may drop the page's other copies. Varnish keeps one for all encodings.
    has_age = result.copy is not None and result.copy.age is not None
    may_displace = result.vary and not (has_age and result.vary == "accept-encoding")
    has_further = row.has_further or job.counts.sections.has_further(result.section)
    refreshes = spec.refreshes and not (may_displace and has_further)
    is_shared = refreshes and spec.profile_count > 1
    hints = next_fetch.hints_among(map(int, job.stats.bounds))
    rules = next_fetch.Rules(refreshes, spec.ttl, hints, is_shared, row.variant != first)
    new, fetch, evidence = tracking.remember(memory, result, rules, random.random())
    if renewal:
        new = tracking.after_renewal(new, renewal, result, time.time())
    is_same = row.digest is not None and result.digest == row.digest
    if is_same and (memory.is_lastmod_idle or (renewal and renewal.changed_at)):
        new = replace(new, is_lastmod_idle=True)
    tracking.count(job.stats, memory, -1)
    tracking.count(job.stats, new, 1)
    tracking.weigh(job.stats, evidence)
    if not job.counts.is_kept and row.cache == Verdict.WARMED and result.cache in WARM:
        # The first pass's summary tells what that pass did, whatever a second look found.
        result = replace(result, cache=Verdict.WARMED, replaced=row.replaced)
    # The task is tried again by itself, so it leaves no dead letter.
    repeat = Repeat(fetch.due_in, fetch.lapses_in, new)
    return replace(outcome, result=replace(result, trace=None), repeat=repeat)


def lapse(connection: sa.Connection, job_ids: Collection[str]) -> None:
    with counters.locked(connection, job_ids) as jobs:
        for counts in jobs.values():
            rows = "due_at <= now() AND lapses_at <= now() AND claim IS NULL LIMIT :limit"
            _make_pending(connection, counts, rows, causes.LAPSED, {})


def rewarm(connection: sa.Connection, job_ids: Collection[str]) -> None:
    """Make a batch of warm tasks pending, in each job whose site was found purged."""
    with kept_jobs.locked(connection, job_ids) as jobs:
        for job in jobs.values():
            if (start := job.stats.rewarm_from) is not None:
                rows = f"number BETWEEN :start AND :start + :limit - 1 AND {_IS_HELD}"
                doubt = {"is_doubted": True, "refreshes": False}
                _make_pending(connection, job.counts, rows, causes.PURGED, doubt, start=start)
                is_done = start + _BATCH > job.counts.last_number
                job.stats.rewarm_from = None if is_done else start + _BATCH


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
            reason = CASE WHEN t.{_IS_HELD} THEN :reason ELSE t.reason END
        FROM (SELECT ctid, {counters.COUNTED} FROM tasks WHERE job_id = :job AND {rows}
              FOR NO KEY UPDATE SKIP LOCKED) old
        WHERE t.job_id = :job AND t.ctid = old.ctid RETURNING old.*
    """)
    given = {"job": counts.id, "limit": _BATCH, "reason": reason, "changes": _json(changes)}
    for old in connection.execute(statement, given | values):
        counts.uncount(old)


def send_spot_checks(connection: sa.Connection, job_ids: Collection[str], count: int) -> None:
    """Have a few warm pages looked at now, or in a job with none, a failed one.

    They are picked by chance: the most fetched pages are the first that visitors warm again.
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
                           AND CASE WHEN is_down THEN status = 'failed' ELSE {_IS_HELD} END
                         ORDER BY random() LIMIT 1) picked))
    """)
    with kept_jobs.locked(connection, job_ids) as jobs:
        connection.execute(statement, {"jobs": list(jobs), "count": count})
        now = connection.execute(sa.select(sa.func.now())).scalar_one()
        for job in jobs.values():
            job.stats.spot_checked_at = now.timestamp()


def _json(value: object) -> str:
    return to_json(value).decode()
