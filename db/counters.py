"""A job's counters, which move once a batch, under the job's row lock.

The order of locks is fixed: jobs by id, then their rows. Whatever changes a row's status
takes its job's lock first; claims, which change none, skip rows that are locked.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from bee.db import jobs, organisations, results, review
from bee.model.adapters import lazy_adapter
from bee.model.keeping import FirstPass, Keeping
from bee.model.plan import Plan
from bee.model.states import WARM, JobStatus, LeftOut, TaskStatus, Verdict
from bee.policy import causes
from bee.policy.endings import asset_host_note, ending, limit_notes
from bee.policy.retry import storable

_MAX_NOTES = 50
COUNTED = f"status, cache, replaced, {results.VISITS} AS visits"


@dataclass(slots=True, kw_only=True)
class JobCounters:
    id: str
    queue: str
    payer: int | None
    """Its organisation, if that has credits to spend."""
    ended: bool
    robots_read: bool
    variants: int
    max_pages: int | None
    listed: bool
    """Whether any sitemap has named a page."""
    lacks_pages: bool
    """Whether a sitemap was not read to its end, so that some pages were never counted."""
    last_number: int
    pages: int
    assets: int
    sources: int
    open_sources: int
    waiting_sources: int
    total: int
    waiting: int
    completed: int
    failed: int
    skipped: int
    replaced: int
    verdicts: dict[str, int]
    varies: list[str]
    """The request headers that its responses named in Vary."""
    shortest_ttl: int | None
    visits: int | None
    """With --traffic, summed over its tasks. It includes those to pages past a limit."""
    visits_warm: int
    visits_skipped: int
    left_out: dict[str, int]
    notes: list[str]
    keeping: Keeping | None
    is_kept: bool
    """Whether it keeps its pages warm, and its first pass is over."""
    plan: Plan | None
    """Read only for a job that keeps its pages warm."""
    finished: dict[str, int] = field(default_factory=dict)
    """Tasks that this transaction has finished, by verdict or else by status."""

    @property
    def nothing_open(self) -> bool:
        return not self.open_sources and self.total == self.completed + self.failed + self.skipped

    def count_visits(self, status: str, cache: str | None, visits: int) -> None:
        self.visits_warm += visits * (cache in WARM)
        self.visits_skipped += visits * (status == TaskStatus.SKIPPED)

    def count_skipped(self, tasks: int) -> None:
        if tasks:
            self.skipped += tasks
            self.finished[TaskStatus.SKIPPED] = self.finished.get(TaskStatus.SKIPPED, 0) + tasks

    def uncount(self, task: sa.Row[Any]) -> None:
        """For a task that is visited again, or that leaves. It has the columns of `COUNTED`."""
        status, cache, replaced = task.status, task.cache, task.replaced
        self.count_visits(status, cache, -task.visits)
        self.waiting -= status == TaskStatus.WAITING
        self.completed -= status == TaskStatus.COMPLETED
        self.failed -= status == TaskStatus.FAILED
        self.skipped -= status == TaskStatus.SKIPPED
        self.replaced -= bool(replaced)
        if cache:
            self.verdicts[cache] -= 1

    def note(self, sentence: str) -> None:
        sentence = storable(sentence)
        if len(self.notes) >= _MAX_NOTES:
            sentence = "More notes were left out."
        if sentence not in self.notes:
            self.notes.append(sentence)

    def note_unread(self, sentence: str) -> None:
        self.lacks_pages = True
        self.note(sentence)


_COUNTERS = lazy_adapter(JobCounters)
_LOCK = sa.text("""
    SELECT id, engine || '.' || tier AS queue,
           (SELECT id FROM organisations
            WHERE id = organisation_id AND credits IS NOT NULL) AS payer,
           ended_at IS NOT NULL AS ended, jsonb_array_length(plan->'variants') AS variants,
           robots IS NOT NULL AS robots_read, max_pages, listed, lacks_pages,
           last_number, pages, assets, sources, open_sources, waiting_sources,
           total, waiting, completed, failed, skipped, replaced, verdicts, varies, shortest_ttl,
           visits, visits_warm, visits_skipped, left_out, notes, keeping,
           kept_since IS NOT NULL AS is_kept,
           CASE WHEN keeping IS NOT NULL THEN plan END AS plan
    FROM jobs WHERE id = ANY(:ids) ORDER BY id FOR NO KEY UPDATE
""")
_SAVE = sa.text("""
    UPDATE jobs j SET
        listed = t.listed, lacks_pages = t.lacks_pages,
        last_number = t.last_number, pages = t.pages, assets = t.assets,
        sources = t.sources, open_sources = t.open_sources,
        waiting_sources = t.waiting_sources, total = t.total, waiting = t.waiting,
        completed = t.completed, failed = t.failed, skipped = t.skipped, replaced = t.replaced,
        verdicts = t.verdicts, varies = t.varies, shortest_ttl = t.shortest_ttl,
        visits = t.visits, visits_warm = t.visits_warm, visits_skipped = t.visits_skipped,
        left_out = t.left_out, notes = t.notes, keeping = t.keeping
    FROM jsonb_populate_recordset(NULL::jobs, :counters) t
    WHERE j.id = t.id AND j.id = ANY(:ids)
""")


@contextmanager
def locked(connection: sa.Connection, job_ids: Iterable[str]) -> Iterator[dict[str, JobCounters]]:
    """Lock the jobs; afterwards store their counters, and end those with nothing left open."""
    ids = list(set(job_ids))
    by_id = {
        row.id: _COUNTERS.validate_python(row._asdict())
        for row in connection.execute(_LOCK, {"ids": ids})
    }
    yield by_id
    for counts in by_id.values():
        if not counts.ended and not counts.open_sources and not counts.robots_read:
            reason = (
                f"robots.txt could not be read, so nothing was requested. {' '.join(counts.notes)}"
            )
            jobs.end_unless_ended(connection, counts.id, JobStatus.FAILED, reason.strip())
            counts.ended = True
    _finish(
        connection, [c for c in by_id.values() if c.nothing_open and not (c.ended or c.is_kept)]
    )
    if by_id:
        each = (_COUNTERS.dump_json(counts, exclude={"plan"}) for counts in by_id.values())
        saved = f"[{b','.join(each).decode()}]"
        connection.execute(_SAVE, {"counters": saved, "ids": ids})
    spent: Counter[int] = Counter()
    for counts in by_id.values():
        if counts.payer and counts.finished:
            skipped = counts.finished.get(TaskStatus.SKIPPED, 0)
            spent[counts.payer] += sum(counts.finished.values()) - skipped
    organisations.spend_credits(connection, spent)


def _finish(connection: sa.Connection, done: Sequence[JobCounters]) -> None:
    """Together, as a batch of results may end hundreds of small jobs."""
    if not done:
        return
    endings: dict[tuple[JobStatus, str | None], list[JobCounters]] = defaultdict(list)
    for counts in done:
        endings[_ending(connection, counts)].append(counts)
    look_back(connection, done)
    for (status, reason), alike in endings.items():
        for counts in alike:
            if counts.keeping and status == JobStatus.COMPLETED:
                first_pass = FirstPass(*(getattr(counts, name) for name in FirstPass._fields))
                jobs.end_first_pass(connection, counts.id, first_pass)
                counts.is_kept = True
            else:
                counts.ended = True
        jobs.end_all_unless_ended(connection, [c.id for c in alike if c.ended], status, reason)


def _ending(connection: sa.Connection, counts: JobCounters) -> tuple[JobStatus, str | None]:
    if counts.completed:
        return JobStatus.COMPLETED, None
    left_out, strays = _left_out(connection, counts)
    return ending(results.reasons(connection, counts.id), left_out, strays, counts.notes)


def look_back(connection: sa.Connection, done: Sequence[JobCounters]) -> None:
    """Note what shows only at the end of a pass."""
    for counts in done:
        counts.left_out, strays = _left_out(connection, counts)
        for note in limit_notes(counts.left_out, strays):
            counts.note(note)
        if counts.left_out.get(LeftOut.ASSET_HOST):
            hosts = _hosts_left_out(connection, counts.id, LeftOut.ASSET_HOST)
            counts.note(asset_host_note(hosts))
    _review(connection, done)


def _left_out(connection: sa.Connection, counts: JobCounters) -> tuple[dict[str, int], list[str]]:
    """With the other sites that URLs were on."""
    left_out = _recount_omissions(connection, counts.id) if counts.left_out else {}
    if not left_out.get(LeftOut.OUT_OF_SCOPE):
        return left_out, []
    return left_out, _hosts_left_out(connection, counts.id, LeftOut.OUT_OF_SCOPE)


def recount_visits(connection: sa.Connection, counts: JobCounters) -> int:
    """Return those of all its tasks."""
    query = sa.text(f"""
        SELECT status, cache, sum({results.VISITS})::bigint FROM tasks WHERE job_id = :job
        GROUP BY 1, 2
    """)
    groups = connection.execute(query, {"job": counts.id}).all()
    counts.visits_warm = counts.visits_skipped = 0
    for group in groups:
        counts.count_visits(*group)
    return sum(group[2] for group in groups)


def wait_for_locks(connection: sa.Connection, job_ids: Iterable[str]) -> None:
    """Leaving the lock also ends each job that has nothing open."""
    with locked(connection, job_ids):
        pass


def add_note(connection: sa.Connection, job_id: str, sentence: str) -> None:
    with locked(connection, [job_id]) as by_id:
        for counts in by_id.values():
            counts.note(sentence)


def drop_note(connection: sa.Connection, job_id: str, sentence: str) -> None:
    with locked(connection, [job_id]) as by_id:
        for counts in by_id.values():
            counts.notes = [note for note in counts.notes if note != storable(sentence)]


def fail_unless_ended(connection: sa.Connection, job_id: str, reason: str) -> None:
    with locked(connection, [job_id]) as by_id:
        for counts in by_id.values():
            if not counts.ended:
                _review(connection, [counts])
                jobs.end_unless_ended(connection, counts.id, JobStatus.FAILED, reason)
                counts.ended = True


def _review(connection: sa.Connection, done: Sequence[JobCounters]) -> None:
    """Some faults show only in all of a job's pages together."""
    by_id = {counts.id: counts for counts in done}
    for job_id, has_redirects, alike in review.signs(
        connection, [c.id for c in done if c.completed]
    ):
        counts = by_id[job_id]
        if has_redirects:
            _demote_shared_redirects(connection, counts)
        if alike:
            counts.note(causes.all_alike(alike))
        if counts.failed and (pages := review.unread_pages(connection, job_id)):
            counts.note(causes.links_unread(pages))
    for job_id, reasons in results.reasons_by_job(connection, [*by_id], of_warm_too=True).items():
        for advice in causes.advice(reasons):
            by_id[job_id].note(advice)


def _demote_shared_redirects(connection: sa.Connection, counts: JobCounters) -> None:
    demoted = review.demote_shared_redirects(connection, counts.id, counts.pages)
    for verdict, tasks, replaced in demoted:
        counts.replaced -= replaced
        if verdict:
            counts.verdicts[verdict] -= tasks
        else:
            counts.skipped -= tasks
            counts.completed += tasks
        counts.verdicts[Verdict.NOT_WARMING] = counts.verdicts.get(Verdict.NOT_WARMING, 0) + tasks
    if demoted and counts.visits:
        recount_visits(connection, counts)


def _recount_omissions(connection: sa.Connection, job_id: str) -> dict[str, int]:
    """A URL that was refused as one link may have been admitted as another, or from a list."""
    rows = connection.execute(
        sa.text("""
            SELECT reason, count(*) AS urls FROM omissions o
            WHERE job_id = :id AND NOT (reason IN ('max_depth', 'nofollow', 'action') AND EXISTS (
                SELECT FROM pages p WHERE p.job_id = o.job_id AND p.key = o.key))
            GROUP BY reason
        """),
        {"id": job_id},
    )
    return {row.reason: row.urls for row in rows}


def _hosts_left_out(connection: sa.Connection, job_id: str, reason: LeftOut) -> list[str]:
    query = sa.text("""
        SELECT split_part(url, '/', 3) FROM omissions WHERE job_id = :id AND reason = :reason
        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 4
    """)
    return list(connection.scalars(query, {"id": job_id, "reason": reason}))
