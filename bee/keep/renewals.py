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
from sqlalchemy.dialects.postgresql import ARRAY

from bee.cache import causes
from bee.cache.states import HELD, WARM, Verdict
from bee.discovery.outlines import Outline
from bee.jobs import counters
from bee.jobs.counters import JobCounters
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Outcome, Renewal, Repeat, Work
from bee.jobs.variants import FURTHER, named
from bee.keep import kept_jobs, next_fetch, share, spot_checks, tracking
from bee.keep.kept_jobs import KeptJob
from bee.keep.spot_checks import GOES_FIRST, SPOT_CHECK
from bee.keep.state import RenewalState
from bee.limits import DEFAULT_LANES
from bee.scheduler.queues import Claim, JobQueue
from bee.urls import url_key

_STATE = TypeAdapter(RenewalState)
_BATCH = 5000
_LONG_TROUBLE = 3
_HIT_SECONDS = 0.05
_UNFINISHED = (TaskStatus.PENDING, TaskStatus.WAITING)


class Due(NamedTuple):
    job_id: str
    seconds: float | None
    """Seconds until the job's next task is due. Negative while one is being fetched."""
    has_lapsed: bool


def next_due(connection: sa.Connection, job_ids: Collection[str]) -> list[Due]:
    query = sa.text(f"""
        SELECT id, (SELECT extract(epoch FROM min(due_at) - now())::float FROM tasks
                    WHERE job_id = j.id AND due_at IS NOT NULL),
               EXISTS (SELECT FROM tasks
                       WHERE job_id = j.id AND {_overdue("kept_since IS NOT NULL")})
        FROM jobs j WHERE id = ANY(:jobs)
    """)
    return [Due(*row) for row in connection.execute(query, {"jobs": list(job_ids)})]


def _overdue(is_kept: str) -> str:
    """A first pass counts each task once, so its rows are left as they are for longer."""
    since = f"now() - CASE WHEN {is_kept} THEN interval '3 seconds' ELSE interval '10 minutes' END"
    return f"due_at <= now() AND lapses_at <= {since} AND claim IS NULL"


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
        believed = {
            job.counts.id: sum(job.counts.verdicts.get(one, 0) for one in HELD)
            for job in kept.values()
        }
        for outcome in outcomes:
            if row := rows.pop(outcome.claim, None):
                job, memory = (
                    kept[outcome.job_queue.job_id],
                    _STATE.validate_python(row.memory or {}),
                )
                was_retried = row.failures == SPOT_CHECK or memory.failures >= _LONG_TROUBLE
                is_good = outcome.result.cache in HELD and not outcome.result.failed_at
                if is_good and memory.failures and (was_retried or not believed[job.counts.id]):
                    recovered.add(job.counts.id)
                job.counts.uncount(row)
                job.stats.fetched_at = time.time()
                if outcome.result.status not in _UNFINISHED:
                    outcome = _with_repeat(job, row, memory, outcome, believed[job.counts.id])
            scheduled.append(outcome)
    for job_id in recovered:
        spot_checks.retry_all(connection, job_id)
    return scheduled


def _claimed_tasks(connection: sa.Connection, claims: Sequence[Claim]) -> dict[int, sa.Row[Any]]:
    """Lock and read the tasks that are still under these claims."""
    query = sa.text(f"""
        SELECT claim, {counters.COUNTED}, reason, redirects, digest, memory, variant, failures,
               lapses_at <= now() + interval '1 second' AS has_lapsed,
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


def _with_repeat(
    job: KeptJob, row: sa.Row[Any], memory: RenewalState, outcome: Outcome, believed: int
) -> Outcome:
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
    lanes = min(spec.lanes, DEFAULT_LANES) if spec.finds_pace else spec.lanes
    round_seconds = 2 * job.counts.total * (spec.cooldown + _HIT_SECONDS) / lanes
    rules = next_fetch.Rules(refreshes, spec.ttl, is_shared, row.variant != first, round_seconds)
    is_parked = row.reason == causes.EVICTED
    before = tracking.Before(
        memory, row.cache in HELD, bool(row.has_lapsed), row.failures == SPOT_CHECK, is_parked
    )
    new, fetch = tracking.record(
        job.stats, before, result, rules, believed=believed, now=time.time(), chance=random.random()
    )
    if is_parked and result.copy:
        result = replace(result, cache=Verdict.NOT_WARMING, reason=causes.EVICTED, replaced=None)
    if renewal:
        new = tracking.after_renewal(new, renewal, result, time.time())
    if (row.changed_at or 0) > new.changed_at and not new.failures:
        fetch = fetch._replace(due_in=0)  # The page changed while this fetch was under way.
    is_same = row.digest is not None and result.digest == row.digest
    if is_same and (memory.is_lastmod_idle or (renewal and renewal.changed_at)):
        new = replace(new, is_lastmod_idle=True)
    if not job.counts.is_kept and row.cache == Verdict.WARMED and result.cache in WARM:
        # The first pass's summary tells what that pass did, whatever a second look found.
        result = replace(result, cache=Verdict.WARMED, replaced=row.replaced)
    # The task is tried again by itself, so it leaves no dead letter.
    is_watched = new.lifetime is not None and new.lifetime.is_watched
    repeat = Repeat(fetch.due_in, fetch.lapses_in, new, GOES_FIRST * is_watched)
    return replace(outcome, result=replace(result, trace=None), repeat=repeat)


def lapse(connection: sa.Connection, job_ids: Collection[str]) -> None:
    """Make overdue tasks `pending`. In a first pass they wait an hour, or it would not end."""
    statement = sa.text(f"""
        UPDATE tasks t SET replaced = NULL, lapses_at = NULL, failures = greatest(failures, 0),
            status = CASE WHEN :is_kept THEN 'pending' ELSE 'completed' END,
            cache = CASE WHEN NOT :is_kept THEN 'not_warming' END,
            due_at = CASE WHEN NOT :is_kept THEN now() + interval '1 hour' END,
            reason = CASE WHEN t.{spot_checks.IS_HELD} THEN :reason ELSE t.reason END
        FROM (SELECT ctid, {counters.COUNTED} FROM tasks
              WHERE job_id = :job AND {_overdue(":is_kept")}
              LIMIT {_BATCH} FOR NO KEY UPDATE SKIP LOCKED) old
        WHERE t.job_id = :job AND t.ctid = old.ctid
        RETURNING old.*, coalesce((memory -> 'checked_at')::float, 0) AS checked_at
    """)
    with kept_jobs.locked(connection, job_ids) as jobs:
        for job in jobs.values():
            counts = job.counts
            values = {"job": counts.id, "is_kept": counts.is_kept, "reason": causes.LAPSED}
            for old in connection.execute(statement, values):
                counts.uncount(old)
                if not counts.is_kept:
                    counts.count_completed(Verdict.NOT_WARMING)
                if old.cache in HELD:
                    share.note_lapse(job.stats.share, old.checked_at)


def note_replaced(connection: sa.Connection, job_id: str, pages: Sequence[Outline]) -> None:
    """Another job has just replaced these, so their copies are new. Those that are gone are due."""
    statement = sa.text("""
        WITH clock AS (SELECT extract(epoch FROM now())::float AS now)
        UPDATE tasks t SET
            due_at = CASE WHEN is_gone THEN least(due_at, now()) ELSE due_at + age END,
            lapses_at = lapses_at + age,
            memory = jsonb_set(memory, '{lifetime}', memory -> 'lifetime' || jsonb_build_object(
                'stored_at', clock.now, 'seen_at', clock.now, 'is_guess', false))
        FROM clock, (
            SELECT found.ctid, is_gone,
                   make_interval(secs => CASE WHEN is_guess THEN 0 ELSE age END) AS age
            FROM unnest(CAST(:keys AS bigint[]), CAST(:gone AS boolean[])) page (key, is_gone),
              LATERAL (
                SELECT t.ctid, (memory -> 'lifetime' -> 'is_guess')::boolean AS is_guess,
                       extract(epoch FROM now())
                       - (memory -> 'lifetime' -> 'stored_at')::float AS age
                FROM pages p JOIN tasks t USING (job_id, number)
                WHERE job_id = :job AND p.key = page.key AND due_at IS NOT NULL AND claim IS NULL
                  AND memory -> 'lifetime' <> 'null' AND (memory -> 'failures')::int = 0
                FOR NO KEY UPDATE OF t SKIP LOCKED) found) replaced
        WHERE t.job_id = :job AND t.ctid = replaced.ctid
    """)
    keys, gone = (
        [url_key(page.url) for page in pages],
        [page.is_gone or page.fingerprint is None for page in pages],
    )
    connection.execute(statement, {"job": job_id, "keys": keys, "gone": gone})


def take_over(
    connection: sa.Connection, job_id: str, changed: Collection[str], unreplaced: Collection[str]
) -> None:
    """Have the kept job replace what a refresh could not, as it tries for as long as it takes.

    So too for a changed page that it is fetching just now: that older answer may be stored last.
    """
    statement = sa.text("""
        WITH marked AS (
            UPDATE pages p SET changed_at = now()
            WHERE job_id = :job AND key = ANY(CAST(:changed AS bigint[]) || :unreplaced)
              AND (key = ANY(:unreplaced) OR EXISTS (
                  SELECT FROM tasks WHERE job_id = :job AND number = p.number AND claim > 0))
            RETURNING number, key
        ), forgotten AS (
            DELETE FROM replacements WHERE job_id = :job AND key IN (SELECT key FROM marked)
        )
        UPDATE tasks SET due_at = now() WHERE job_id = :job AND due_at > now() AND claim IS NULL
           AND number = ANY(ARRAY(SELECT number FROM marked))
    """).bindparams(sa.bindparam("unreplaced", type_=ARRAY(sa.BigInteger)))
    if changed or unreplaced:
        keys = {"changed": [*map(url_key, changed)], "unreplaced": [*map(url_key, unreplaced)]}
        connection.execute(statement, {"job": job_id, **keys})


def _json(value: object) -> str:
    return to_json(value).decode()
