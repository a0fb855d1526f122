"""A job's counters, which move once a batch, under the job's row lock.

The order of locks is fixed: jobs by id, then their rows. Whatever changes a row's status
takes its job's lock first; claims, which change none, skip rows that are locked.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.cache.states import WARM
from bee.cache.visitor_findings import findings_of
from bee.cache.visitors import Sharing, Visitor, worst
from bee.findings import Finding, FindingKind
from bee.jobs import results
from bee.jobs.sections import Sections
from bee.jobs.states import TaskStatus
from bee.text import storable

_SECTIONS = TypeAdapter(Sections)
_MOST_FINDINGS = 50
"""Of each stage."""
COUNTED = f"status, cache, replaced, {results.OWN_VISITS} AS visits"


class Stage(StrEnum):
    """Where a finding comes from, which decides when it is forgotten."""

    INPUT = "input"
    """The user's files. `bee apply` reads them anew."""
    RUN = "run"
    """Something that happened. A rescan starts with none."""
    CHECKS = "checks"
    """The final checks, whose findings take the place of their last ones."""
    SAMPLES = "samples"
    """What other visitors get. Each sample derives these anew."""


def stored_findings(by_stage: Mapping[Stage, list[Finding]]) -> list[Finding]:
    return [finding for stage in Stage for finding in by_stage.get(stage, [])]


@dataclass(slots=True, kw_only=True)
class JobCounters:
    id: str
    queue: str
    payer: int | None
    """The job's organisation, if that has credits to spend."""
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
    unlisted: int
    """Of the pages, those that the sitemaps' pages link to, and that no sitemap lists."""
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
    rendered: int
    render_ms: float
    """Pages that it had the origin render, and their time, until the site's history takes them."""
    verdicts: dict[str, int]
    varies: list[str]
    """The request headers that its responses named in Vary."""
    sections: Sections
    visitors: dict[Visitor, Sharing]
    calendars: dict[str, int]
    """Pages that only a calendar's own links led to, by the shape of their URLs."""
    shortest_ttl: int | None
    visits: int | None
    """With --traffic, summed over its tasks. It includes those to pages past a limit."""
    visits_warm: int
    visits_skipped: int
    left_out: dict[str, int]
    findings: dict[Stage, list[Finding]]
    keep: bool
    """Whether it goes on when nothing is open, which only ends its first pass."""
    is_kept: bool
    """Whether that pass is over."""
    is_refresh: bool
    finished: dict[str, int] = field(default_factory=dict)
    """Tasks that this transaction has finished, by verdict or else by status."""

    @property
    def nothing_open(self) -> bool:
        return not self.open_sources and self.total == self.completed + self.failed + self.skipped

    def inherit(self, sections: object) -> None:
        """Take over what another job's samples have found, as its row has them."""
        self.sections = _SECTIONS.validate_python(sections).for_another_job()
        self.visitors = (
            worst(one.found for one in self.sections.listed) if self.sections.listed else {}
        )
        found = [(one.example, one.found) for one in self.sections.listed if not one.is_by_agent]
        self.findings[Stage.SAMPLES] = list(findings_of(found))

    def count_visits(self, status: str, cache: str | None, visits: int) -> None:
        self.visits_warm += visits * (cache in WARM)
        self.visits_skipped += visits * (status == TaskStatus.SKIPPED)

    def count_completed(self, verdict: str) -> None:
        """For a task whose verdict is changed to one that is not warm."""
        self.completed += 1
        self.verdicts[verdict] = self.verdicts.get(verdict, 0) + 1

    def count_skipped(self, tasks: int) -> None:
        if tasks:
            self.skipped += tasks
            self.finished[TaskStatus.SKIPPED] = self.finished.get(TaskStatus.SKIPPED, 0) + tasks

    def uncount(self, task: sa.Row[Any]) -> None:
        """For a task that is fetched again, or that leaves. It has the columns of `COUNTED`."""
        status, cache, replaced = task.status, task.cache, task.replaced
        self.count_visits(status, cache, -task.visits)
        self.waiting -= status == TaskStatus.WAITING
        self.completed -= status == TaskStatus.COMPLETED
        self.failed -= status == TaskStatus.FAILED
        self.skipped -= status == TaskStatus.SKIPPED
        self.replaced -= bool(replaced)
        if cache:
            self.verdicts[cache] -= 1

    def note(self, finding: Finding, stage: Stage = Stage.RUN) -> None:
        noted = self.findings.setdefault(stage, [])
        finding = replace(finding, example=storable(finding.example), cause=storable(finding.cause))
        if finding not in noted and len(noted) >= _MOST_FINDINGS:
            finding = Finding(FindingKind.MORE)
        if finding not in noted:
            noted.append(finding)

    def note_unread(self, finding: Finding) -> None:
        self.lacks_pages = True
        self.note(finding)

    def forget(self, stage: Stage) -> None:
        self.findings.pop(stage, None)


_COUNTERS = TypeAdapter(JobCounters)
_LOCK = sa.text("""
    SELECT id, engine || '.' || tier AS queue,
           (SELECT id FROM organisations
            WHERE id = organisation_id AND credits IS NOT NULL) AS payer,
           ended_at IS NOT NULL AS ended, jsonb_array_length(spec->'variants') AS variants,
           robots IS NOT NULL AS robots_read, max_pages, listed, lacks_pages,
           last_number, pages, unlisted, assets, sources, open_sources, waiting_sources,
           sections, visitors, calendars,
           total, waiting, completed, failed, skipped, replaced, verdicts, varies, shortest_ttl,
           visits, visits_warm, visits_skipped, left_out, findings, rendered, render_ms,
           keeping IS NOT NULL AS keep, kept_since IS NOT NULL AS is_kept,
           refresh IS NOT NULL AS is_refresh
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
        unlisted = t.unlisted, sections = t.sections, visitors = t.visitors,
        calendars = t.calendars, left_out = t.left_out, findings = t.findings,
        rendered = t.rendered, render_ms = t.render_ms
    FROM jsonb_populate_recordset(NULL::jobs, :counters) t
    WHERE j.id = t.id AND j.id = ANY(:ids)
""")


@contextmanager
def locked(connection: sa.Connection, job_ids: Iterable[str]) -> Iterator[dict[str, JobCounters]]:
    """Lock the jobs, and afterwards store their counters. `bee.jobs.endings` ends a job."""
    ids = list(set(job_ids))
    by_id = {
        row.id: _COUNTERS.validate_python(row._asdict())
        for row in connection.execute(_LOCK, {"ids": ids})
    }
    yield by_id
    if by_id:
        each = (_COUNTERS.dump_json(counts) for counts in by_id.values())
        saved = f"[{b','.join(each).decode()}]"
        connection.execute(_SAVE, {"counters": saved, "ids": ids})


def recount_visits(connection: sa.Connection, counts: JobCounters) -> int:
    """Return those of all its tasks."""
    query = sa.text(f"""
        SELECT status, cache, sum({results.OWN_VISITS})::bigint FROM tasks WHERE job_id = :job
        GROUP BY 1, 2
    """)
    groups = connection.execute(query, {"job": counts.id}).all()
    counts.visits_warm = counts.visits_skipped = 0
    for group in groups:
        counts.count_visits(*group)
    return sum(group[2] for group in groups)


def wait_for_locks(connection: sa.Connection, job_ids: Iterable[str]) -> None:
    with locked(connection, job_ids):
        pass


def set_finding(
    connection: sa.Connection, job_id: str, kind: FindingKind, cause: str | None
) -> None:
    """For a kind of which a job has at most one. With no cause, it no longer holds."""
    with locked(connection, [job_id]) as by_id:
        for counts in by_id.values():
            noted = counts.findings.get(Stage.RUN, [])
            counts.findings[Stage.RUN] = [one for one in noted if one.kind != kind]
            if cause:
                counts.note(Finding(kind, cause=cause))
