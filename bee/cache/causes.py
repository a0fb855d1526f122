"""Why a page is not warm, as its row says it, and the finding that goes with that."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bee.cache.states import CacheState, Verdict
from bee.findings import Finding, FindingKind


@dataclass(frozen=True, slots=True)
class Reason:
    """Tasks that are not warm for one cause."""

    outcome: str
    """A verdict, or `failed` or `skipped`."""
    reason: str
    count: int
    example: str


NO_SIGN = "no header tells of a cache"
VARY_USER_AGENT = "Vary: User-Agent"
KEYED_BY_AGENT = "the whole User-Agent is in the cache key"
STILL_A_MISS = "still a miss after 2 checks"
AFTER_CHECKS = {
    CacheState.STALE: "still stale after 2 checks",
    CacheState.DOUBTFUL: "called a hit, but fetched or revalidated each time",
    CacheState.REVALIDATED: "revalidated with the origin each time",
}
LAPSED = "its copy has expired, and is yet to be renewed"
EVICTED = "not kept, as the cache has no room for it"
BLANK = "the cache holds a blank page"
SHARED_REDIRECT = "redirects, with other pages, to "
HELD_BY = "held by an inner cache: "
"""This reason belongs to pages that are warm."""
OLD = "still the old copy"
HEADER_IGNORED = f"{OLD}: the cache ignored the refresh header"
NOT_STORED = f"{OLD}: the cache fetched the page anew, and did not store it"
PURGE_IGNORED = f"{OLD} after the purge"
REVALIDATED = f"{OLD}: the origin told the cache that nothing has changed"
KEPT_AFTER_A_FAULT = f"; what visitors get is {OLD}"
OUT_OF_REACH = f"; what other browsers get may be {OLD}"
COLD_REDIRECT = "the origin answers its redirect each time; the page that it leads to is warm"
UNPUBLISHED = "the site has no such page, and the cache has no copy"
NOT_REACHED = "not reached before the job ended"
CANCELLED = "cancelled"
CHANGED = "changed"
UNLISTED = "linked, in no sitemap, and not cached"
LEFT_ALONE = "; the cache was left as it was"
"""The end of a reason."""

_GONE = ("HTTP 404", "HTTP 410")
# By how a reason starts.
_KINDS = {
    "no-store": FindingKind.NO_STORE,
    "private": FindingKind.PRIVATE,
    "no-cache": FindingKind.NO_CACHE,
    "max-age=0": FindingKind.NO_LIFETIME,
    "Set-Cookie": FindingKind.SETS_COOKIE,
    "Vary: *": FindingKind.VARIES_ALWAYS,
    VARY_USER_AGENT: FindingKind.VARIES_BY_AGENT,
    KEYED_BY_AGENT: FindingKind.VARIES_BY_AGENT,
    NO_SIGN: FindingKind.NO_SIGN,
    STILL_A_MISS: FindingKind.NOT_STORING,
    AFTER_CHECKS[CacheState.STALE]: FindingKind.STAYS_STALE,
    AFTER_CHECKS[CacheState.DOUBTFUL]: FindingKind.ALWAYS_ASKS,
    AFTER_CHECKS[CacheState.REVALIDATED]: FindingKind.ALWAYS_ASKS,
    HEADER_IGNORED: FindingKind.HEADER_IGNORED,
    NOT_STORED: FindingKind.REFRESH_NOT_STORED,
    PURGE_IGNORED: FindingKind.PURGE_IGNORED,
    REVALIDATED: FindingKind.REVALIDATED,
    COLD_REDIRECT: FindingKind.COLD_REDIRECTS,
    BLANK: FindingKind.BLANK,
    SHARED_REDIRECT: FindingKind.SHARED_REDIRECT,
    HELD_BY: FindingKind.HELD_BY_INNER_CACHE,
}


def findings_of(reasons: Iterable[Reason]) -> Iterator[Finding]:
    for one in reasons:
        start = next((start for start in _KINDS if one.reason.startswith(start)), "")
        if one.reason.endswith(LEFT_ALONE):
            kind = FindingKind.LEFT_ALONE
        elif one.reason.startswith(_GONE) and KEPT_AFTER_A_FAULT in one.reason:
            kind = FindingKind.REFRESH_NOT_STORED
        elif start:
            kind = _KINDS[start]
        elif one.outcome == Verdict.UNCACHEABLE:
            kind = FindingKind.PASSED
        else:
            continue
        yield Finding(kind, one.example, one.reason.removeprefix(start), one.count)
