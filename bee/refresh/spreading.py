"""Which pages a refresh takes, as it learns which have changed.

1. An edited page brings the home page, the pages that link to it, and those that it links to.
2. A page that has changed brings the other pages of its list, its feed, and any page that is new.
3. A few other pages are taken by chance. If most of those have changed, the whole site follows.
"""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.discovery import unlisted
from bee.discovery.found import Found
from bee.discovery.outlines import Outline, short_key
from bee.findings import Finding, FindingKind
from bee.jobs import admission
from bee.jobs.counters import JobCounters, Stage
from bee.refresh import outline_rows
from bee.refresh.outline_rows import Site
from bee.urls import url_key

_EDITED, _NEAR, _SAMPLE, _REST = 1.0, 0.9, 0.8, 0.5
"""Priorities."""
_SAMPLES = 5
_FEW_LINKERS = 15
"""Of more pages than this that link to an edited one, a few are tried first."""
_TRIED_LINKERS = 3
_MOST_LINKERS = 2000
"""Past this, the whole site is taken."""
_BATCH = 2000
_NAMED = 8


@dataclass(slots=True)
class RefreshState:
    """It is stored as JSON."""

    edited: list[str] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)
    """Lists that an edited page has joined or left. It may be on any of their pages."""
    samples: list[str] = field(default_factory=list)
    changed_samples: int = 0
    linkers: dict[str, str] = field(default_factory=dict)
    """Pages that stand for the many which link to an edited page, each with that page."""
    new: list[str] = field(default_factory=list)
    """Edited pages that the site did not have."""
    is_whole: bool = False
    reached: int | None = None
    has_reached_the_end: bool = False
    changed: int = 0
    named: list[str] = field(default_factory=list)


_STATE = TypeAdapter(RefreshState)


@dataclass(frozen=True, slots=True)
class Refresh:
    """A refresh whose counters are locked."""

    connection: sa.Connection
    counts: JobCounters
    site: Site
    home: str
    state: RefreshState

    def add_edits(self, urls: Iterable[str]) -> None:
        state = self.state
        edited = [url for url in dict.fromkeys(urls) if url not in state.edited]
        state.edited += edited
        self._take(edited, _EDITED)
        known = outline_rows.read(self.connection, self.site, [*edited, self.home])
        home = known.get(self.home, Outline(self.home))
        self._take([self.home, *filter(unlisted.is_a_feed, self._urls_of(home.links))], _NEAR)
        for url in edited:
            self._take_linkers(url)
            self._take(self._urls_of(known[url].links) if url in known else (), _NEAR)
        if not state.samples:
            state.samples = outline_rows.by_chance(
                self.connection, self.site, self.counts.id, _SAMPLES
            )
            self._take(state.samples, _SAMPLE)

    def follow(self, now: Outline, before: Outline | None) -> bool:
        """Take what this page's outline leads to. Return whether the page has changed."""
        state, url = self.state, now.url
        was = before or Outline(url)
        has_changed = now.fingerprint != was.fingerprint
        gained = [one for one in now.urls if short_key(one) not in (*was.links, *was.frame)]
        if url in state.edited:
            self._follow_edit(now, before)
        elif has_changed and now.is_gone:
            self._take_linkers(url)
        if has_changed or unlisted.list_of(url) in state.lists:
            alike = [one for one in now.urls if unlisted.list_of(one) == unlisted.list_of(url)]
            # The list's last page may be gone, and so no longer linked.
            dropped = self._urls_of({*was.links, *was.frame} - {*now.links, *now.frame})
            alike += [one for one in dropped if unlisted.list_of(one) == unlisted.list_of(url)]
            self._take_pages(alike, url, _NEAR)
            if not set(gained).isdisjoint(state.new) and len(dropped) <= _TRIED_LINKERS:
                self._take(dropped, _NEAR)  # One of these may be the new page's old address.
        if not has_changed:
            return False
        if before or url in state.edited:
            known = outline_rows.read(self.connection, self.site, gained)
            self._take_pages([one for one in gained if one not in known], url, _NEAR)
        if edited := state.linkers.pop(url, None):
            state.linkers = {one: other for one, other in state.linkers.items() if other != edited}
            self._take_linkers(edited, is_proven=True)
        state.changed_samples += url in state.samples
        state.is_whole |= 2 * state.changed_samples > len(state.samples)
        state.changed += 1
        state.named += [url] * (len(state.named) < _NAMED)
        return True

    def urls_at(self, numbers: list[int]) -> list[str]:
        query = sa.text("SELECT url FROM pages WHERE job_id = :job AND number = ANY(:numbers)")
        values = {"job": self.counts.id, "numbers": numbers}
        return list(self.connection.scalars(query, values)) if numbers else []

    def follow_unstored(self, numbers: list[int]) -> None:
        """The cache would not store their new answers, as when a page has moved or gone."""
        for url in self.urls_at(numbers):
            self._take_linkers(url)

    def take_more_of_the_site(self) -> None:
        """A batch at a time, so that the leader's round stays short."""
        state, counts = self.state, self.counts
        while state.is_whole and not state.has_reached_the_end:
            if counts.total - counts.completed - counts.failed - counts.skipped >= _BATCH // 2:
                return
            urls = outline_rows.after(self.connection, self.site, state.reached, _BATCH)
            self._take(urls, _REST)
            state.has_reached_the_end = len(urls) < _BATCH
            state.reached = url_key(urls[-1]) if urls else None

    def _follow_edit(self, now: Outline, before: Outline | None) -> None:
        was = before or Outline(now.url)
        self.state.new += [now.url] * (before is None)
        self._take_pages([one for one in now.urls if short_key(one) in now.links], now.url, _NEAR)
        if moved := {*was.links} ^ {*now.links}:
            joined = [one for one in now.urls if short_key(one) in moved]
            self.state.lists += map(unlisted.list_of, {*joined, *self._urls_of(moved)})
            # Archives by date are linked from the frame alone.
            self._take(self._urls_of({*was.frame, *now.frame}), _NEAR)
            # A list may have been fetched before it was known to matter.
            for first in outline_rows.read(
                self.connection, self.site, self._urls_of(moved)
            ).values():
                pages = self._urls_of(first.links)
                self._take(
                    [one for one in pages if unlisted.list_of(one) == unlisted.list_of(first.url)],
                    _NEAR,
                )

    def _take_linkers(self, url: str, *, is_proven: bool = False) -> None:
        for in_frame in (False, True):
            linkers = outline_rows.linking_to(
                self.connection, self.site, url, _MOST_LINKERS, in_frame=in_frame
            )
            if is_proven or len(linkers) <= _FEW_LINKERS:
                self.state.is_whole |= len(linkers) == _MOST_LINKERS
                self._take(linkers, _REST if is_proven else _NEAR)
                continue
            # A list is more likely to show the page than a mere link is.
            lists = [one for one in linkers if not in_frame and unlisted.is_a_later_page(one)]
            tried = random.sample(linkers, _TRIED_LINKERS if in_frame else _FEW_LINKERS)
            self.state.linkers |= dict.fromkeys(tried, url)
            self._take([*lists[:_FEW_LINKERS], *tried], _SAMPLE if in_frame else _NEAR)

    def _urls_of(self, keys: Iterable[int]) -> list[str]:
        return outline_rows.urls_of(self.connection, self.site, list(keys))

    def _take_pages(self, urls: list[str], linked_from: str, priority: float) -> None:
        """Those that are known to be cached, and those that may be new pages."""
        known = outline_rows.read(self.connection, self.site, urls) if urls else {}
        cached = [url for url, outline in known.items() if outline.fingerprint is not None]
        new = [url for url in urls if url not in known and unlisted.is_a_page(url, linked_from)]
        self._take(cached + new, priority)

    def _take(self, urls: Iterable[str], priority: float) -> None:
        # Nobody named the others, so they have a depth, as linked pages do.
        found = [Found(url, priority, depth=int(priority != _EDITED)) for url in urls]
        if found:
            admission.admit_listed(self.connection, self.counts, admission.keyed(found))


@contextmanager
def opened(connection: sa.Connection, counts: JobCounters) -> Iterator[Refresh]:
    query = sa.text("""
        SELECT organisation_id, domain_id, spec ->> 'origin' || '/' AS home, refresh FROM jobs
        WHERE id = :job
    """)
    row = connection.execute(query, {"job": counts.id}).one()
    state = _STATE.validate_python(row.refresh or {})
    yield Refresh(connection, counts, Site(row.organisation_id, row.domain_id), row.home, state)
    counts.forget(Stage.INPUT)
    paths = ", ".join("/" + url.split("/", 3)[3][:60] for url in state.named)
    if state.changed:
        others = f", and {state.changed - _NAMED:,} more" * (state.changed > _NAMED)
        counts.note(Finding(FindingKind.CHANGED, cause=paths + others), Stage.INPUT)
    if state.is_whole:
        counts.note(Finding(FindingKind.WHOLE_SITE), Stage.INPUT)
    statement = sa.text("UPDATE jobs SET refresh = :state, changed = :changed WHERE id = :job")
    values = {"state": _STATE.dump_json(state).decode(), "changed": state.changed}
    connection.execute(statement, values | {"job": counts.id})
