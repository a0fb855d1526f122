"""Counting one site's visits in bounded memory, and choosing the pages."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

from bee import urls
from bee.discovery import visitors
from bee.discovery.actions import is_action
from bee.discovery.log_facts import LogFacts, Tally
from bee.discovery.scope import Scope, is_trap
from bee.discovery.selection import Selection
from bee.findings import Finding, FindingKind

MOST_PAGES = 50_000
_MOST_COUNTED = 4 * MOST_PAGES
_MOST_CHARACTERS = 2**25
_SEVERAL = 0
_LEFT_OUT = {
    "one-off": "one-off queries and tokens",
    "acts": "links that act or are private",
    "invalid": "URLs that are not valid, or are crawler traps",
}


@dataclass(slots=True)
class Visited:
    pages: list[tuple[str, int]] = field(default_factory=list)
    """The most visited first."""
    beyond: int = 0
    """Visits to pages that are not requested: past a limit, private, or one person's own."""
    findings: list[Finding] = field(default_factory=list)
    facts: LogFacts = field(default_factory=LogFacts)


class VisitCounts:
    """When it is full, it forgets the less visited half."""

    def __init__(self, domain: str, options: Selection) -> None:
        self._scope = Scope(domain, options.include, options.exclude)
        self._has_globs = bool(options.include or options.exclude)
        self._most = min(options.max_pages or MOST_PAGES, MOST_PAGES)
        self._visits: dict[str, int] = {}
        self._visitor: dict[str, int] = {}
        """A hash of the only one who has asked for each. It never leaves this process."""
        self._characters = 0
        self._beyond = 0
        self._tally = Tally()
        self._left_out: Counter[str] = Counter()

    def add(
        self,
        origin: str,
        target: str,
        visits: int,
        visitor: int = _SEVERAL,
        agent: str = "",
        cache: str = "",
    ) -> None:
        page = visitors.page_of(target)
        if page is None or not visits:
            return
        url = origin + page
        if self._has_globs and url not in self._visits and self._scope.refusal(url):
            return
        self._tally.add(origin + target, url, visits, agent, cache)
        if known := self._visits.get(url):
            self._visits[url] = known + visits
            if self._visitor[url] != visitor:
                self._visitor[url] = _SEVERAL
        else:
            self._visits[url], self._visitor[url] = visits, visitor
            self._characters += len(url)
            if len(self._visits) > _MOST_COUNTED or self._characters > _MOST_CHARACTERS:
                self._forget_half()

    def chosen(self) -> Visited:
        pages: Counter[str] = Counter()
        for url, visits in self._most_visited_first():
            if len(pages) >= MOST_PAGES:
                self._pass_over(url, visits)
            elif page := self._as_a_page(url, visits):
                pages[page] += visits
        chosen = Counter(dict(pages.most_common(self._most)))
        self._beyond += pages.total() - chosen.total()
        return Visited(
            list(chosen.items()),
            self._beyond + self._left_out.total(),
            [*self._findings(chosen), *self._tally.findings()],
            self._tally.facts(set(chosen)),
        )

    def _most_visited_first(self) -> list[tuple[str, int]]:
        return sorted(self._visits.items(), key=itemgetter(1), reverse=True)

    def _forget_half(self) -> None:
        kept: dict[str, int] = {}
        characters = 0
        for url, visits in self._most_visited_first():
            if len(kept) < _MOST_COUNTED // 2 and characters < _MOST_CHARACTERS // 2:
                kept[url] = visits
                characters += len(url)
            else:
                self._pass_over(url, visits)
        self._visits, self._characters = kept, characters
        self._visitor = {url: self._visitor[url] for url in kept}

    def _pass_over(self, url: str, visits: int) -> None:
        if "?" in url and visitors.is_a_one_off(url, visits, self._visitor[url] == _SEVERAL):
            self._left_out["one-off"] += visits
        else:
            self._beyond += visits

    def _is_a_one_off(self, url: str, visits: int) -> bool:
        return visitors.is_a_one_off(urls.target_of(url), visits, self._visitor[url] == _SEVERAL)

    def _as_a_page(self, url: str, visits: int) -> str | None:
        try:
            page = urls.canonical(url)
        except urls.BadUrl:
            page = None
        if page is None or is_trap(page):
            self._left_out["invalid"] += visits
        elif self._is_a_one_off(url, visits):
            self._left_out["one-off"] += visits
        elif is_action(page) or visitors.is_private(urls.target_of(page)):
            self._left_out["acts"] += visits
        elif not self._scope.refusal(page):
            return page
        return None

    def _findings(self, pages: Counter[str]) -> Iterator[Finding]:
        yield Finding(FindingKind.VISITS, cause=f"{len(pages):,}", count=pages.total())
        if self._beyond:
            limit = "--max-pages" if self._most < MOST_PAGES else f"the {MOST_PAGES:,} most visited"
            yield Finding(FindingKind.VISITS_PAST_LIMIT, cause=limit, count=self._beyond)
        for cause, words in _LEFT_OUT.items():
            if visits := self._left_out[cause]:
                yield Finding(FindingKind.VISITS_LEFT_OUT, cause=words, count=visits)
