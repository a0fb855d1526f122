"""Doing what `bee.keep.share` plans: spot checks, sweeps, retries, parking and early looks."""

import random
import time
from collections.abc import Collection, Mapping

import sqlalchemy as sa

from bee.cache import causes
from bee.cache.states import HELD, Verdict
from bee.jobs import counters
from bee.keep import kept_jobs, share
from bee.keep.kept_jobs import KeptJob
from bee.keep.lifetimes import TICK, tolerance
from bee.keep.share import Site

SPOT_CHECK, GOES_FIRST = -1, -2
"""In place of a task's `failures`, which claims go by: checks and watches wait behind no sweep."""
IS_HELD = f"cache = ANY('{{{','.join(HELD)}}}')"
_DRAWS_A_CHECK = 100
"""Page numbers that are drawn for each check, as most may belong to tasks that do not qualify."""
_MOST_DRAWS = 1000
_PLAIN = """memory = memory || '{"refreshes": false}'"""
_SEEN_BEFORE = f"{IS_HELD} AND coalesce((memory -> 'checked_at')::float, 0) < :before"
# A copy that is about to expire says nothing of the others.
_BELIEVED = f"{_SEEN_BEFORE} AND lapses_at > now() + interval '3 seconds'"
_MAY_PASS = "status = 'failed' AND coalesce(http_status, 500) >= 500"
_BROKEN = (
    """(memory -> 'failures')::int > 0 AND (status = 'failed' OR memory -> 'lifetime' <> 'null')"""
)
_PARK = sa.text(f"""
    WITH ranked AS (
        SELECT ctid, {counters.COUNTED}, reason IS NOT DISTINCT FROM :reason AS was_parked,
               row_number() OVER (ORDER BY priority DESC, number, variant) > :room AS is_parked
        FROM tasks WHERE job_id = :job AND memory IS NOT NULL
          AND ({IS_HELD} OR reason = :reason OR status = 'pending')
    ), moved AS (
        UPDATE tasks t SET replaced = NULL, claim = NULL, lease_until = NULL, lapses_at = NULL,
            failures = 0, {_PLAIN},
            status = CASE WHEN is_parked THEN 'completed' ELSE 'pending' END,
            cache = CASE WHEN is_parked THEN 'not_warming' END,
            reason = CASE WHEN is_parked THEN :reason END,
            due_at = CASE WHEN is_parked THEN now() + interval '1 day' * (1 - random() / 2) END
        FROM ranked old WHERE t.job_id = :job AND t.ctid = old.ctid AND is_parked <> was_parked
    )
    SELECT * FROM ranked WHERE is_parked OR was_parked
""")
_SWEEP = sa.text(f"""
    WITH unchecked AS (
        SELECT ctid, priority, number, variant FROM tasks WHERE job_id = :job AND {_SEEN_BEFORE}
    ), swept AS (
        UPDATE tasks SET due_at = now(), {_PLAIN}
        WHERE job_id = :job AND due_at > now() AND claim IS NULL AND ctid = ANY(ARRAY(
            SELECT ctid FROM unchecked ORDER BY priority DESC, number, variant LIMIT :limit))
    )
    SELECT count(*) FROM unchecked
""")
_EXPECT = sa.text(f"""
    WITH suspect AS (
        SELECT tasks.ctid, stored_at
        FROM tasks, jsonb_to_record(nullif(memory -> 'lifetime', 'null'))
            AS known (stored_at float, seen_at float, lost_at float)
        WHERE job_id = :job AND {IS_HELD} AND seen_at - stored_at < :look AND :look <= lost_at
          AND stored_at > :since
    )
    UPDATE tasks t SET due_at = to_timestamp(stored_at + :look), {_PLAIN},
        lapses_at = least(lapses_at, to_timestamp(stored_at + :end))
    FROM suspect WHERE job_id = :job AND t.ctid = suspect.ctid AND claim IS NULL
       AND due_at > to_timestamp(stored_at + :look)
""")


def site_of(
    verdicts: Mapping[str, int], completed: int, failed: int, total: int, parked: int, each: float
) -> Site:
    believed = sum(verdicts.get(verdict, 0) for verdict in HELD)
    return Site(believed, failed + completed - believed - parked, total, each)


def advance(
    connection: sa.Connection, job_ids: Collection[str], seconds_each: Mapping[str, float]
) -> None:
    with kept_jobs.locked(connection, job_ids) as jobs:
        for job in jobs.values():
            _advance(connection, job, seconds_each[job.counts.id])


def check_now(connection: sa.Connection, job_id: str) -> None:
    """Measure the share, and try the broken pages again."""
    with kept_jobs.locked(connection, [job_id]) as jobs:
        for job in jobs.values():
            job.stats.share.recheck_at = time.time()
            retry_all(connection, job_id)


def retry_all(connection: sa.Connection, job_id: str) -> None:
    """A page that was broken works again, so the site may have been repaired."""
    statement = (
        f"UPDATE tasks SET due_at = now() WHERE job_id = :job AND due_at > now() AND {_BROKEN}"
    )
    connection.execute(sa.text(statement), {"job": job_id})


def _advance(connection: sa.Connection, job: KeptJob, each: float) -> None:
    state, counts, now = job.stats.share, job.counts, time.time()
    site = site_of(
        counts.verdicts, counts.completed, counts.failed, counts.total, state.parked, each
    )
    plan = share.plan(state, site, now)
    if age := plan.lifetime:
        ages = {"look": age - TICK, "end": age + tolerance(age)}
        since = share.watched_since(age, now)
        connection.execute(_EXPECT, {"job": counts.id, "since": since, **ages})
    if plan.parks:
        _park(connection, job, now)
        return
    if plan.checks:
        before = state.doubt.since if plan.is_measuring else now - share.RECENT
        sent = _check(connection, job, plan.checks, _BELIEVED, before=before)
        if plan.is_measuring:
            share.note_checks_sent(state, sent)
    if plan.sweeps:
        values = {"job": counts.id, "before": state.doubt.since, "limit": share.SWEEP_BATCH}
        share.note_swept(state, connection.execute(_SWEEP, values).scalar_one(), now)
    if plan.checks_parked:
        _check(connection, job, 1, "reason = :reason", reason=causes.EVICTED)
    if plan.retries:
        _check(connection, job, 1, _BROKEN if share.is_much(site) else _MAY_PASS)


def _check(connection: sa.Connection, job: KeptJob, count: int, rows: str, **values: object) -> int:
    """Have some tasks fetched now. Chance picks them, as visitors warm the popular pages first."""
    # A broken page keeps its header, as the cache may hold its error.
    statement = sa.text(f"""
        UPDATE tasks SET due_at = now(), failures = {SPOT_CHECK}, memory = CASE
            WHEN {IS_HELD} THEN memory || '{{"refreshes": false}}' ELSE memory END
        WHERE ctid = ANY(ARRAY(
            SELECT t.ctid FROM unnest(CAST(:numbers AS int[])) drawn, LATERAL (
                SELECT ctid FROM tasks WHERE job_id = :job AND number = drawn AND claim IS NULL
                   AND failures >= 0 AND due_at IS NOT NULL AND {rows} OFFSET 0) t
            ORDER BY random() LIMIT :count))
    """)
    last = job.counts.last_number
    numbers = random.sample(range(1, last + 1), min(last, count * _DRAWS_A_CHECK, _MOST_DRAWS))
    values |= {"job": job.counts.id, "numbers": numbers, "count": count}
    return connection.execute(statement, values).rowcount


def _park(connection: sa.Connection, job: KeptJob, now: float) -> None:
    state, counts, parked = job.stats.share, job.counts, 0
    room = counts.total if state.room is None else state.room
    for old in connection.execute(
        _PARK, {"job": counts.id, "room": room, "reason": causes.EVICTED}
    ):
        parked += old.is_parked
        if old.is_parked != old.was_parked:
            counts.uncount(old)
            if old.is_parked:
                counts.count_completed(Verdict.NOT_WARMING)
    believed = sum(counts.verdicts.get(verdict, 0) for verdict in HELD)
    share.note_parking(state, parked, believed, now)
