"""What a log says beyond each page's visits: their links, their browsers, the cache's status."""

from collections import Counter
from dataclasses import dataclass, field

from bee import urls
from bee.discovery.actions import without_session
from bee.discovery.visitors import browser_of, is_private
from bee.findings import Finding, FindingKind
from bee.tracking import is_for_many, is_tracking

_MOST_SPELLINGS = 200_000
_MOST_SHARED_SPELLINGS = 1000
_SHARED_AFTER = 10
"""Visits, after which a link with a click id is taken to have been passed on."""
_CAUSES_SHOWN = 3
_HITS = ("hit", "stale", "updating")
_CAUSES = {
    **dict.fromkeys(("expired", "revalidated", "refreshhit"), "an expired copy"),
    **dict.fromkeys(
        ("bypass", "pass", "pipe", "hitpass", "hitmiss", "dynamic"), "a cookie or a rule"
    ),
}
CACHE_WORDS = frozenset((*_HITS, *_CAUSES, "miss"))


@dataclass(frozen=True, slots=True)
class LogFacts:
    """It is stored as JSON. A page is named by its URL, and a set of parameters as `name&name`."""

    browsers: dict[str, dict[str, int]] | None = None
    """For each page, its visits by each common browser but Chrome. None if no browser is named."""
    tagged: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)
    """For each page and set of tracking parameters: its visits, and their different spellings."""
    tags: list[str] = field(default_factory=list)
    """Those sets, the commonest first."""
    spellings: list[str] = field(default_factory=list)
    """URLs with tracking parameters that more than one visitor may follow."""
    hit_percent: float | None = None


class Tally:
    def __init__(self) -> None:
        self._browsers: Counter[tuple[str, str]] = Counter()
        self._names_browsers = False
        self._statuses: Counter[str | None] = Counter()
        """By the cause of the miss, and under None the hits."""
        self._spelled: dict[tuple[str, str, int], int] = {}
        self._written: dict[int, str] = {}

    def add(self, url: str, page: str, visits: int, agent: str = "", cache: str = "") -> None:
        """`url` is as it was asked for, and `page` without what marks one visit."""
        if agent:
            self._names_browsers, key = True, (page, browser_of(agent))
            has_room = len(self._browsers) < _MOST_SPELLINGS or key in self._browsers
            if key[1] != "chrome" and has_room:
                self._browsers[key] += visits
        pairs = url.partition("?")[2].split("&") if url != page else []
        tags = [pair for pair in pairs if is_tracking(pair)]
        if tags:
            self._add_spelling(url, page, tags, visits)
        if cache in _HITS:
            self._statuses[None] += 1
        elif cache:
            by_url = "tracking parameters" if tags else "other queries" if "?" in page else None
            self._statuses[by_url or _CAUSES.get(cache, "a page that was not in the cache")] += 1

    def facts(self, pages: set[str]) -> LogFacts:
        tagged: dict[str, dict[str, tuple[int, int]]] = {}
        by_tags: Counter[str] = Counter()
        shared: Counter[str] = Counter()
        for (written, names, spelling), visits in self._spelled.items():
            if (page := _canonical(written)) and page in pages:
                before, spellings = tagged.setdefault(page, {}).get(names, (0, 0))
                tagged[page][names] = before + visits, spellings + (1 if spelling else visits)
                by_tags[names] += visits
                if url := _canonical(self._written.get(spelling, "")):
                    shared[url] += visits
        browsers: dict[str, dict[str, int]] = {}
        for (page, name), visits in self._browsers.items():
            if page in pages or (page := _canonical(page) or "") in pages:
                browsers.setdefault(page, {})[name] = visits
        known, hits = self._statuses.total(), self._statuses[None]
        return LogFacts(
            browsers if self._names_browsers else None,
            tagged,
            [names for names, _ in by_tags.most_common(20)],
            [url for url, _ in shared.most_common(_MOST_SHARED_SPELLINGS)],
            10_000 * hits // known / 100 if known else None,
        )

    def findings(self) -> list[Finding]:
        causes = [(cause, visits) for cause, visits in self._statuses.most_common() if cause]
        shares = (
            f"{cause} ({100 * visits / self._statuses.total():.3g}% of visits)"
            for cause, visits in causes[:_CAUSES_SHOWN]
        )
        return [Finding(FindingKind.LOG_MISSES, cause=", ".join(shares))] if causes else []

    def _add_spelling(self, url: str, page: str, tags: list[str], visits: int) -> None:
        names = "&".join(sorted({pair.partition("=")[0] for pair in tags}))
        key = (page, names, hash(url))
        if key not in self._spelled and len(self._spelled) >= _MOST_SPELLINGS:
            key = (page, names, 0)  # Each further visit counts as a spelling of its own.
            if key not in self._spelled and len(self._spelled) >= 2 * _MOST_SPELLINGS:
                return
        self._spelled[key] = self._spelled.get(key, 0) + visits
        is_shared = self._spelled[key] >= _SHARED_AFTER or all(map(is_for_many, tags))
        has_room = key[2] not in self._written and len(self._written) < 10 * _MOST_SHARED_SPELLINGS
        if (
            key[2]
            and is_shared
            and has_room
            and not is_private(url)
            and without_session(url) == url
        ):
            self._written[key[2]] = url


def _canonical(url: str) -> str | None:
    try:
        return urls.canonical(url)
    except urls.BadUrl:
        return None
