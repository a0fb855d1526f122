"""Loading a sitemap into its job, a batch at a time, while warming is already under way."""

import itertools
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import IO

import sqlalchemy as sa

from bee.discovery.found import Found, Kind, LeftOut, Omission
from bee.discovery.priority import sitemap_priority
from bee.discovery.sitemaps import Entry, Problem, read_sitemap
from bee.findings import Finding, FindingKind
from bee.jobs import admission
from bee.jobs.counters import JobCounters
from bee.jobs.grants import Completion
from bee.keep import rescans
from bee.limits import MAX_SITEMAP_DEPTH
from bee.tiers import Tier
from bee.urls import domain_of
from bee.worker.dry_runs import reasons_to_skip
from bee.worker.source_writer import SourceWriter

_BATCH = 5000
_NOTED_PROBLEMS = 3

# Big sitemaps take turns on one connection, which leaves the others to whatever is urgent.
_bulk_writing = threading.Lock()


@dataclass(slots=True)
class _Batch:
    entries: int = 0
    names_pages: bool = False
    is_cut_short: bool = False
    pages: dict[int, Found] = field(default_factory=dict)
    skips: dict[str, str] = field(default_factory=dict)
    sitemaps: list[str] = field(default_factory=list)
    elsewhere: list[str] = field(default_factory=list)
    """Sitemaps on hosts to which an index may not send Bee."""
    omissions: list[Omission] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def load_sitemap(writer: SourceWriter, body: IO[bytes], stopping: threading.Event) -> Completion:
    """Loading twice adds nothing, so a load that is cut off simply starts again."""
    work = writer.grant.work
    entries = read_sitemap(body, work.next_url)
    batch = _sort(writer, itertools.islice(entries, _BATCH))
    is_partial = not batch.entries
    if not batch.entries and work.kind != Kind.GUESS:
        batch.problems.append("it lists nothing")
    # PostgreSQL writes one batch while the next is parsed.
    with ThreadPoolExecutor(1, "bee-loader") as pool:
        while batch.entries == _BATCH:
            is_partial |= batch.is_cut_short
            inserting = threading.Event()
            writing = pool.submit(_write_in_turn, writer, batch, inserting)
            # Any sooner, and each statement before the insert would wait for the parser's GIL.
            inserting.wait()
            batch = _sort(writer, itertools.islice(entries, _BATCH))
            counts = writing.result()
            if counts is None or not counts.open_sources:
                return Completion()
            if stopping.is_set():
                return Completion(again=work)
    reason = rescans.PARTLY_READ if is_partial or batch.is_cut_short else None
    return writer.settle(partial(_write, writer, batch), reason=reason)


def _write_in_turn(
    writer: SourceWriter, batch: _Batch, inserting: threading.Event
) -> JobCounters | None:
    def write(connection: sa.Connection, counts: JobCounters) -> None:
        inserting.set()
        _write(writer, batch, connection, counts)

    try:
        with nullcontext() if writer.job.spec.tier == Tier.ULTRA else _bulk_writing:
            return writer.write_if_claimed(write)
    finally:
        inserting.set()


def _sort(writer: SourceWriter, entries: Iterable[Entry | Problem]) -> _Batch:
    batch, work = _Batch(), writer.grant.work
    refusal_of, kind, parent = writer.job.scope.refusal, writer.page_kind, work.next_url
    pages = []
    for entry in entries:
        batch.entries += 1
        if isinstance(entry, Problem):
            batch.problems.append(entry.message)
            if entry.text is not None:
                batch.omissions.append(Omission(entry.text, LeftOut.INVALID))
            batch.is_cut_short |= entry.hides_pages
        elif not entry.is_sitemap:
            batch.names_pages = True
            if refusal := refusal_of(entry.url):
                batch.omissions.append(Omission(entry.url, refusal))
            else:
                priority = sitemap_priority(entry.url, entry.priority)
                lastmod = entry.modified_at if writer.job.spec.keep else None
                pages.append(Found(entry.url, priority, kind, 0, parent, None, lastmod))
        elif domain_of(entry.url) not in (writer.job.domain, domain_of(parent)):
            batch.elsewhere.append(entry.url)
        elif work.depth >= MAX_SITEMAP_DEPTH:
            batch.problems.append(f"indexes are nested more than {MAX_SITEMAP_DEPTH} deep")
            batch.is_cut_short = True
        else:
            batch.sitemaps.append(entry.url)
    batch.pages = admission.keyed(pages)
    if writer.job.spec.dry_run:
        batch.skips = reasons_to_skip(writer.job.robots, (page.url for page in pages))
    return batch


def _write(
    writer: SourceWriter, batch: _Batch, connection: sa.Connection, counts: JobCounters
) -> None:
    work = writer.grant.work
    counts.listed |= batch.names_pages
    counts.lacks_pages |= batch.is_cut_short
    for problem in batch.problems[:_NOTED_PROBLEMS]:
        counts.note(Finding(FindingKind.SITEMAP_FLAW, work.url, problem.rstrip(".")))
    unread = admission.not_among_sources(connection, counts.id, batch.elsewhere)
    for url in unread[:_NOTED_PROBLEMS]:
        counts.note_unread(Finding(FindingKind.SITEMAP_ELSEWHERE, url))
    last_number = counts.last_number
    admission.admit_listed(connection, counts, batch.pages, batch.skips)
    if counts.keep:
        rescans.note_joined(connection, counts, last_number)
        rescans.note_listed(connection, counts, batch.pages)
        if work.kind == Kind.PROBE:
            rescans.note_sitemap(connection, counts, work.url)
    strays = [Omission(url, LeftOut.OUT_OF_SCOPE) for url in unread]
    admission.omit(connection, counts, batch.omissions + strays)
    admission.add_sources(connection, counts, batch.sitemaps, Kind.SITEMAP, work.depth + 1)
    if counts.left_out.get(LeftOut.MAX_PAGES) and not counts.is_kept:
        admission.skip_open_sources(connection, counts)
