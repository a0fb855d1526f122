"""Ending the jobs that have nothing left to do, or that may not go on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict

import sqlalchemy as sa

from bee.findings import Finding, FindingKind, sentences
from bee.jobs import counters, final_checks, job_views, results, transitions
from bee.jobs.counters import JobCounters, Stage
from bee.jobs.ending_reasons import ending
from bee.jobs.job_views import ExpiredCopies
from bee.jobs.states import FirstPass, JobStatus, TaskStatus, is_large
from bee.tenants import organisations


def settle(
    connection: sa.Connection, jobs: Collection[JobCounters], *, leaves_large: bool = False
) -> None:
    """Call last under `counters.locked`, if tasks or sources were finished or removed there.

    With `leaves_large`, such a job waits for `finish`: see `bee.jobs.scans`.
    """
    for counts in jobs:
        if not counts.ended and not counts.open_sources and not counts.robots_read:
            notes = " ".join(_notes(counts))
            reason = f"robots.txt could not be read, so nothing was requested. {notes}"
            transitions.end(connection, [counts.id], JobStatus.FAILED, reason.strip())
            counts.ended = True
    done = [c for c in jobs if c.nothing_open and not (c.ended or c.is_kept)]
    _finish(connection, [c for c in done if not (leaves_large and is_large(c.total))])
    _spend_credits(connection, jobs)


def finish(connection: sa.Connection, job_ids: Collection[str]) -> None:
    """End those of the jobs that have nothing open."""
    with counters.locked(connection, job_ids) as jobs:
        settle(connection, jobs.values())


def fail(connection: sa.Connection, job_ids: Collection[str], reason: str) -> None:
    """End jobs that have tasks left, unless they have ended already."""
    with counters.locked(connection, job_ids) as jobs:
        for counts in jobs.values():
            if not counts.ended:
                final_checks.check_pages(connection, [counts])
                transitions.end(connection, [counts.id], JobStatus.FAILED, reason)


def end_overdue(connection: sa.Connection, limit: int) -> list[str]:
    """End jobs that have nothing open and still go on. Return their ids."""
    query = sa.text("""
        SELECT id FROM jobs
        WHERE ended_at IS NULL AND kept_since IS NULL
          AND open_sources = 0 AND total = completed + failed + skipped
        LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED
    """)
    job_ids = list(connection.scalars(query, {"limit": limit}))
    finish(connection, job_ids)
    return job_ids


def _finish(connection: sa.Connection, done: Sequence[JobCounters]) -> None:
    """The jobs end together, as one batch of results may finish hundreds of small ones."""
    if not done:
        return
    endings: dict[tuple[JobStatus, str | None], list[JobCounters]] = defaultdict(list)
    for counts in done:
        endings[_ending(connection, counts)].append(counts)
    final_checks.run(connection, done)
    for (status, reason), alike in endings.items():
        for counts in alike:
            if counts.keep and status == JobStatus.COMPLETED and _takes_over(connection, counts):
                [now] = job_views.by_ids(connection, ExpiredCopies, [counts.id])
                known = asdict(counts) | asdict(now)
                first_pass = FirstPass(*(known[name] for name in FirstPass._fields))
                transitions.end_first_pass(connection, counts.id, first_pass)
                counts.is_kept = True
            else:
                counts.ended = True
        transitions.end(connection, [c.id for c in alike if c.ended], status, reason)


def _takes_over(connection: sa.Connection, counts: JobCounters) -> bool:
    """Two jobs that kept the same pages would take each other's refreshes for purges.

    The newer one goes on, as it has the newer options. But a named site is `bee apply`'s to end.
    """
    query = sa.text("""
        SELECT other.id, other.site IS NOT NULL AS is_named, own.site IS NOT NULL AS am_named
        FROM jobs own JOIN jobs other USING (domain_id, organisation_id, pages_digest)
        WHERE own.id = :job AND other.id <> own.id
          AND other.kept_since IS NOT NULL AND other.ended_at IS NULL
    """)
    for other in connection.execute(query, {"job": counts.id}).all():
        if not other.is_named:
            reason = f"Job {counts.id} keeps the same pages now."
            transitions.end(connection, [other.id], JobStatus.CANCELLED, reason)
            counts.note(Finding(FindingKind.TOOK_OVER, other.id), Stage.INPUT)
        elif not other.am_named:
            counts.note(Finding(FindingKind.KEPT_ALREADY, other.id), Stage.INPUT)
            return False
    return True


def _ending(connection: sa.Connection, counts: JobCounters) -> tuple[JobStatus, str | None]:
    if counts.completed:
        return JobStatus.COMPLETED, None
    left_out, strays = final_checks.left_out(connection, counts)
    return ending(results.reasons(connection, counts.id), left_out, strays, _notes(counts))


def _notes(counts: JobCounters) -> list[str]:
    return sentences(counters.stored_findings(counts.findings))


def _spend_credits(connection: sa.Connection, jobs: Collection[JobCounters]) -> None:
    spent: Counter[int] = Counter()
    for counts in jobs:
        if counts.payer and counts.finished:
            skipped = counts.finished.get(TaskStatus.SKIPPED, 0)
            spent[counts.payer] += sum(counts.finished.values()) - skipped
    organisations.spend_credits(connection, spent)
