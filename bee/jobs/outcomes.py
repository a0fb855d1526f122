"""Writing results. A write takes effect only under the row's current claim, so exactly once."""

from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa
from pydantic_core import to_json

from bee.cache import causes
from bee.cache.states import Verdict
from bee.findings import Finding, FindingKind
from bee.jobs import counters
from bee.jobs.counters import JobCounters
from bee.jobs.results import OWN_VISITS
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import EarlyResult, Outcome, Result
from bee.scheduler.queues import JobQueue
from bee.urls import url_key

_MOST_VARIES = 20


# A page that a refresh found changed stays so through its sample and its further checks.
_SHARED_ASSIGNMENTS = f"""
    status = r.status, claim = NULL, lease_until = NULL,
    reason = coalesce(r.reason, CASE WHEN t.reason = '{causes.CHANGED}' THEN t.reason END),
    not_before = now() + make_interval(secs => r.retry_in)
"""


_RESULTS = """
    FROM ROWS FROM (
        json_to_recordset(:claims) AS (
            job text, number int, claim bigint, due_in float, lapses_in float, state jsonb,
            place int),
        json_to_recordset(:results) AS (
            status text, reason text, http_status smallint, cache text, cold_ms real,
            warm_ms real, cold_ttfb_ms real, warm_ttfb_ms real, size bigint, digest bigint,
            edge text, ttl bigint, vary text, replaced boolean, section smallint,
            redirects jsonb, progress jsonb, attempted boolean,
            crashed boolean, failed_at float, retry_in float, trace text)) r
"""
_RECORD_TASKS = sa.text(f"""
    WITH written AS (
        UPDATE tasks t SET {_SHARED_ASSIGNMENTS},
            -- A task that repeats counts afresh each time, or its row would grow for ever.
            attempts = CASE WHEN t.memory IS NULL THEN t.attempts ELSE 0 END + r.attempted::int,
            crashes = CASE WHEN r.state IS NULL THEN t.crashes + r.crashed::int ELSE 0 END,
            failures = CASE WHEN r.state IS NULL THEN t.failures ELSE r.place END
                       + (r.failed_at IS NOT NULL AND NOT r.crashed)::int,
            memory = coalesce(r.state, t.memory),
            due_at = now() + make_interval(secs => r.due_in),
            lapses_at = now() + make_interval(secs => r.lapses_in),
            http_status = r.http_status, cache = r.cache, cold_ms = r.cold_ms, warm_ms = r.warm_ms,
            cold_ttfb_ms = r.cold_ttfb_ms, warm_ttfb_ms = r.warm_ttfb_ms, size = r.size,
            edge = r.edge, ttl = r.ttl, vary = r.vary, redirects = r.redirects,
            digest = r.digest, replaced = r.replaced, section = r.section,
            progress = coalesce(r.progress, CASE WHEN t.progress -> 'use' <> 'null'
                                THEN jsonb_build_object('use', t.progress -> 'use') END),
            history = CASE WHEN r.failed_at IS NULL OR t.memory IS NOT NULL THEN t.history
                      ELSE coalesce(t.history, '[]') || jsonb_build_object(
                          'at', to_timestamp(r.failed_at), 'error', r.reason) END
        {_RESULTS}
        WHERE t.job_id = r.job AND t.number = r.number AND t.claim = r.claim
        RETURNING t.job_id, t.number, t.variant, r.claim, r.trace, {OWN_VISITS} AS visits
    ), buried AS (
        INSERT INTO dead_letters (job_id, number, variant, trace)
        SELECT job_id, number, variant, trace FROM written WHERE trace IS NOT NULL
    )
    SELECT claim, visits FROM written
""")
_RECORD_SOURCES = sa.text(f"""
    UPDATE sources t SET {_SHARED_ASSIGNMENTS},
        attempts = t.attempts + r.attempted::int, crashes = t.crashes + r.crashed::int,
        failures = t.failures + (r.failed_at IS NOT NULL AND NOT r.crashed)::int
    {_RESULTS}
    WHERE t.job_id = r.job AND t.number = r.number AND t.claim = r.claim
      -- Or the planner, which expects a hundred results, reads every job's sources.
      AND t.job_id = ANY(:jobs)
    RETURNING r.claim, 0
""")


def write(
    connection: sa.Connection, jobs: Mapping[str, JobCounters], outcomes: Sequence[Outcome]
) -> list[Outcome]:
    """Write and count the outcomes whose claims still hold, and return them."""
    written = _write(connection, outcomes)
    for outcome, visits in written:
        counts = jobs[outcome.job_queue.job_id]
        _count(counts, outcome)
        counts.count_visits(outcome.result.status, outcome.result.cache, visits)
    return [outcome for outcome, _ in written]


def jobs_with_due_retries(connection: sa.Connection) -> list[str]:
    query = sa.text("""
        SELECT job_id FROM tasks WHERE not_before <= now()
        UNION SELECT job_id FROM sources WHERE not_before <= now()
    """)
    return list(connection.scalars(query))


def wake_due_retries(connection: sa.Connection, woken: Collection[str], limit: int = 5000) -> None:
    """Make `pending` these jobs' rows whose back-off is over."""
    with counters.locked(connection, woken) as jobs:
        for table in ("tasks", "sources"):
            statement = sa.text(f"""
                UPDATE {table} SET status = 'pending', not_before = NULL
                WHERE ctid = ANY(ARRAY(SELECT ctid FROM {table}
                                       WHERE not_before <= now() AND job_id || '' = ANY(:jobs)
                                       LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED))
                RETURNING job_id
            """)
            for job_id in connection.scalars(statement, {"jobs": list(woken), "limit": limit}):
                jobs[job_id].waiting -= table == "tasks"
                jobs[job_id].waiting_sources -= table == "sources"


def _write(connection: sa.Connection, outcomes: Sequence[Outcome]) -> list[tuple[Outcome, int]]:
    """Return those that took effect, each with its task's visits."""
    # A consumer that was presumed dead may report too. Of two reports, the first stands.
    by_claim = {outcome.claim: outcome for outcome in reversed(outcomes)}
    written: dict[int, int] = {}
    for of_sources, statement in ((False, _RECORD_TASKS), (True, _RECORD_SOURCES)):
        batch = [o for o in by_claim.values() if o.job_queue.of_sources == of_sources]
        if batch:
            claims = [
                {"job": o.job_queue.job_id, "number": o.number, "claim": o.claim}
                | (o.repeat._asdict() if o.repeat else {})
                for o in batch
            ]
            results = to_json([o.result for o in batch], exclude_none=True)
            values = {"claims": to_json(claims).decode(), "results": results.decode()}
            rows = connection.execute(
                statement, {"jobs": [*{o.job_queue.job_id for o in batch}], **values}
            )
            written.update((row[0], row[1]) for row in rows)
    return [(one, written[claim]) for claim, one in reversed(by_claim.items()) if claim in written]


def _count(counts: JobCounters, outcome: Outcome) -> None:
    result = outcome.result
    if outcome.job_queue.of_sources:
        counts.open_sources -= result.status not in (TaskStatus.PENDING, TaskStatus.WAITING)
        counts.waiting_sources += result.status == TaskStatus.WAITING
        if result.status == TaskStatus.FAILED and result.reason:
            counts.note_unread(Finding(FindingKind.SOURCE_FAILED, cause=result.reason))
        return
    counts.waiting += result.status == TaskStatus.WAITING
    counts.completed += result.status == TaskStatus.COMPLETED
    counts.failed += result.status == TaskStatus.FAILED
    counts.skipped += result.status == TaskStatus.SKIPPED
    if result.status not in (TaskStatus.PENDING, TaskStatus.WAITING) and not result.is_restated:
        label = result.cache or result.status
        counts.finished[label] = counts.finished.get(label, 0) + 1
        if result.cache == Verdict.WARMED and result.cold_ms is not None:
            counts.rendered += 1
            counts.render_ms += result.cold_ms
    counts.replaced += bool(result.replaced)
    if result.cache:
        counts.verdicts[result.cache] = counts.verdicts.get(result.cache, 0) + 1
    if result.vary and result.cache != Verdict.UNCACHEABLE and len(counts.varies) < _MOST_VARIES:
        counts.varies = sorted({*counts.varies, *map(str.strip, result.vary.split(","))})
    # A copy that was already there shows only what is left of its TTL.
    if result.ttl is not None and result.cache in (Verdict.WARMED, Verdict.UNVERIFIED):
        shortest = counts.shortest_ttl
        counts.shortest_ttl = result.ttl if shortest is None else min(shortest, result.ttl)


def claim_untouched(
    connection: sa.Connection, job_id: str, early_results: Sequence[EarlyResult]
) -> list[Outcome]:
    """Claim the tasks that nobody has touched yet, so that the early result counts as their own."""
    results: dict[tuple[int, int], Result] = {}
    for url, variant, result in early_results:
        results.setdefault((url_key(url), variant), result)
    rows = connection.execute(
        sa.text("""
            UPDATE tasks t SET claim = nextval('claim_tokens'), lease_until = now()
            FROM (SELECT found.ctid AS row, (s->>0)::bigint AS key
                  FROM jsonb_array_elements(:seen) s,
                       LATERAL (SELECT number FROM pages
                                WHERE job_id = :job AND key = (s->>0)::bigint LIMIT 1) p,
                       LATERAL (SELECT ctid FROM tasks
                                WHERE job_id = :job AND number = p.number
                                  AND variant = (s->>1)::int AND status = 'pending'
                                  AND lease_until IS NULL AND attempts = 0
                                  AND coalesce(progress - 'use', '{}') = '{}' AND memory IS NULL
                                FOR NO KEY UPDATE SKIP LOCKED) found) s
            WHERE t.ctid = s.row
            RETURNING t.number, t.claim, s.key, t.variant
        """),
        {"job": job_id, "seen": to_json(list(results)).decode()},
    )
    return [
        Outcome(JobQueue(job_id), row.number, row.claim, results[row.key, row.variant])
        for row in rows
    ]
