"""Claims: a token and a lease on a row while the frontier holds it."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.cache.attempts import AttemptState
from bee.discovery.found import Kind
from bee.jobs.tasks import Work
from bee.scheduler.queues import Claim, JobQueue

_TABLES = {False: "tasks", True: "sources"}
_PROGRESS = TypeAdapter(AttemptState)


_WANTED = "unnest(CAST(:jobs AS text[]), CAST(:counts AS int[])) AS wanted(job, count)"
_PENDING = "job_id = wanted.job AND status = 'pending' AND claim IS NULL"
_NEXT = "ORDER BY failures, priority DESC, number, variant LIMIT wanted.count"
_IN_ORDER = "ctid, failures, priority, number, variant"


def _claim(table: str, rows: str) -> str:
    return f"""
        UPDATE {table}
        SET claim = nextval('claim_tokens'), lease_until = now() + make_interval(secs => :lease)
        WHERE ctid = ANY(ARRAY(SELECT next.ctid FROM {_WANTED}, LATERAL ({rows}) next))
    """


# Renewals and cold pages go by one order. In a first pass they take turns, so that the important
# pages stay warm and the pass still ends.
_NEXT_TASKS = f"""
    SELECT * FROM (
        SELECT *, row_number() OVER () AS turn FROM (
            SELECT {_IN_ORDER} FROM tasks WHERE {_PENDING} {_NEXT}
            FOR NO KEY UPDATE SKIP LOCKED) cold
        UNION ALL
        SELECT *, row_number() OVER () FROM (
            SELECT {_IN_ORDER} FROM tasks
            WHERE job_id = wanted.job AND due_at <= now() AND claim IS NULL {_NEXT}
            FOR NO KEY UPDATE SKIP LOCKED) due
    ) either
    ORDER BY CASE WHEN (SELECT kept_since IS NULL FROM jobs WHERE id = wanted.job)
                  THEN turn + random() END,
             failures, priority DESC, number, variant
    LIMIT wanted.count
"""
_NEXT_SOURCES = f"""
    SELECT ctid FROM sources WHERE {_PENDING}
    ORDER BY number LIMIT wanted.count FOR NO KEY UPDATE SKIP LOCKED
"""
_VERSION = "(SELECT options_version FROM jobs WHERE id = job_id)"
_CLAIM = {
    False: sa.text(f"""
        WITH claimed AS ({_claim("tasks", _NEXT_TASKS)}
            RETURNING job_id, claim, number, variant, priority, failures, crashes, progress)
        SELECT job_id, claim, number, variant, url, kind, depth, priority, failures, crashes,
               progress, {_VERSION}
        FROM claimed c, LATERAL (
            SELECT url, kind, depth FROM pages
            WHERE job_id = c.job_id AND number = c.number LIMIT 1) p
        ORDER BY failures, priority DESC, number, variant
    """),
    True: sa.text(f"""
        WITH claimed AS ({_claim("sources", _NEXT_SOURCES)} RETURNING *)
        SELECT job_id, claim, number, 0, url, kind, depth, 0, failures, crashes, NULL, {_VERSION}
        FROM claimed ORDER BY number
    """),
}


def claim_next(
    connection: sa.Connection, wanted: Mapping[JobQueue, int], lease: float
) -> dict[JobQueue, list[Work]]:
    """Claim up to so many rows of each job queue: the least tried first, and then by priority."""
    claimed: dict[JobQueue, list[Work]] = defaultdict(list)
    for of_sources, statement in _CLAIM.items():
        counts = {s.job_id: count for s, count in wanted.items() if s.of_sources == of_sources}
        if not counts:
            continue
        values = {"jobs": list(counts), "counts": list(counts.values()), "lease": lease}
        for row in connection.execute(statement, values).all():
            job, claim, number, variant, url, kind, depth, priority, failures, crashes = row[:10]
            saved, options_version = row[10:]
            progress = _PROGRESS.validate_python(saved) if saved else None
            claimed[JobQueue(job, of_sources)].append(
                Work(
                    claim, number, variant, url, Kind(kind), depth, priority, max(failures, 0),
                    crashes, progress, None, options_version,
                )
            )  # fmt: skip
    return claimed


def samples(connection: sa.Connection, job_id: str) -> list[Work]:
    """A page that has answered, and one from each third of the job, under tokens of no row."""
    rows = connection.execute(
        sa.text("""
            WITH chosen AS (
                (SELECT 0 AS place, number FROM tasks
                 WHERE job_id = :job AND status = 'completed' LIMIT 1)
                UNION ALL
                SELECT third, floor(last_number * (4 - third - random()) / 3)::int
                FROM jobs, generate_series(1, 3) third WHERE id = :job)
            SELECT nextval('claim_tokens'), p.number, url, kind FROM chosen c,
                LATERAL (SELECT number, url, kind FROM pages
                         WHERE job_id = :job AND number >= c.number AND kind <> 'asset'
                         ORDER BY number LIMIT 1) p
            ORDER BY place
        """),
        {"job": job_id},
    )
    return [
        Work(claim, number, 0, url, Kind(kind), 0, 0, 0, 0, is_health_check=True)
        for claim, number, url, kind in rows
    ]


def newest_token(connection: sa.Connection) -> int:
    """No claim so far has a higher one, and every later one has."""
    return int(connection.scalar(sa.text("SELECT nextval('claim_tokens')")) or 0)


def lock_expired(connection: sa.Connection, of_sources: bool, limit: int) -> list[Claim]:
    rows = connection.execute(
        sa.text(f"""
            SELECT job_id, number, claim FROM {_TABLES[of_sources]} WHERE lease_until < now()
            ORDER BY lease_until LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED
        """),
        {"limit": limit},
    )
    return [Claim(JobQueue(row.job_id, of_sources), row.number, row.claim) for row in rows]


def renew(connection: sa.Connection, claims: Sequence[Claim], lease: float) -> None:
    _update(connection, claims, "lease_until = now() + make_interval(secs => :lease)", lease=lease)


def release(connection: sa.Connection, claims: Sequence[Claim]) -> None:
    _update(connection, claims, "claim = NULL, lease_until = NULL")


def release_all(
    connection: sa.Connection, job_id: str | None = None, up_to: int = 2**63 - 1
) -> None:
    """For claims that the frontier is known to have dropped. Recovery gets any that are locked."""
    for table in _TABLES.values():
        connection.execute(
            sa.text(f"""
                UPDATE {table} SET claim = NULL, lease_until = NULL
                WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM {table}
                    WHERE lease_until IS NOT NULL AND (CAST(:job AS text) IS NULL OR job_id = :job)
                      AND claim <= :up_to
                    FOR NO KEY UPDATE SKIP LOCKED))
            """),
            {"job": job_id, "up_to": up_to},
        )


def is_claimed(connection: sa.Connection, claim: Claim) -> bool:
    """A row that is still claimed stays so until the transaction ends."""
    query = sa.text(f"""
        SELECT true FROM {_TABLES[claim.job_queue.of_sources]}
        WHERE job_id = :job AND number = :number AND claim = :token FOR NO KEY UPDATE
    """)
    values = {"job": claim.job_queue.job_id, "number": claim.number, "token": claim.token}
    return bool(connection.scalar(query, values))


def _update(
    connection: sa.Connection, claims: Sequence[Claim], assignments: str, **values: object
) -> None:
    for of_sources, table in _TABLES.items():
        rows = [
            (claim.job_queue.job_id, claim.number, claim.token)
            for claim in claims
            if claim.job_queue.of_sources == of_sources
        ]
        if rows:
            connection.execute(
                sa.text(f"""
                    UPDATE {table} SET {assignments}
                    WHERE ctid = ANY(ARRAY(
                        SELECT found.ctid FROM jsonb_array_elements(:rows) c,
                            LATERAL (SELECT ctid FROM {table}
                                     WHERE job_id = c->>0 AND number = (c->>1)::int
                                       AND claim = (c->>2)::bigint LIMIT 1) found))
                """),
                {"rows": json.dumps(rows), **values},
            )
