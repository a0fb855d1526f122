"""Why a page is not warm, as its row says it, and what its owner can change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bee.cache.states import CacheState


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
STILL_A_MISS = "still a miss after 2 checks"
AFTER_CHECKS = {
    CacheState.STALE: "still stale after 2 checks",
    CacheState.DOUBTFUL: "called a hit, but fetched or revalidated each time",
    CacheState.REVALIDATED: "revalidated with the origin each time",
}
LAPSED = "its copy has expired, and is yet to be renewed"
PURGED = "the whole site was purged, and it is yet to be warmed again"
BLANK = "the cache holds a blank page"
SHARED_REDIRECT = "redirects, with other pages, to "
HELD_BY = "held by an inner cache: "
OTHER_ENCODINGS = "replaced for Chrome's Accept-Encoding only"
"""The two reasons above belong to pages that are warm."""
HEADER_IGNORED = "still the old copy: the cache ignored the refresh header"
NOT_STORED = "still the old copy: the cache fetched the page anew, and did not store it"
PURGE_IGNORED = "still the old copy after the purge"
LEFT_ALONE = "; the cache was left as it was"
"""The end of a reason."""
IDLE_LASTMOD = (
    "The sitemap's lastmod moves for pages that have not changed, so Bee does not go by it for "
    "those. Have it tell when each page was last edited."
)
STILL_OLD = (HEADER_IGNORED, NOT_STORED, PURGE_IGNORED)

_LIFETIME = "Send `Cache-Control: public, s-maxage=SECONDS` with pages that are the same for all"
# By how a reason starts.
_ADVICE = {
    "no-store": f"`no-store` forbids a cache to keep a page. {_LIFETIME}, or --exclude them.",
    "private": f"`private` keeps a page out of shared caches. {_LIFETIME}, or --exclude them.",
    "no-cache": f"`no-cache` has the origin asked at every visit. {_LIFETIME}.",
    "max-age=0": f"A lifetime of 0 has the origin asked at every visit. {_LIFETIME}.",
    "Set-Cookie": "Most caches keep no page that sets a cookie. Start a session only where one "
    "is needed, or have the cache drop the header.",
    "Vary: *": "No cache can reuse a page with `Vary: *`. Remove that header.",
    VARY_USER_AGENT: "The cache keeps a copy for each exact User-Agent, so no visitor gets Bee's. "
    "Remove User-Agent from Vary, or have the cache reduce it to mobile and desktop.",
    NO_SIGN: "Either no cache holds these pages, or it does not say so. Turn on its status header; "
    "for nginx: add_header X-Cache-Status $upstream_cache_status always;",
    STILL_A_MISS: "The cache does not store some pages, and their headers do not say why. "
    f"{_LIFETIME}. If each request reaches another node, warm each with --resolve. "
    "A cache in front with no status header, such as nginx, may also replay an old miss: turn "
    "that header on.",
    AFTER_CHECKS[CacheState.STALE]: "The cache could not replace some expired copies. Look for "
    "errors at the origin, or a lifetime of only a second or two.",
    AFTER_CHECKS[CacheState.DOUBTFUL]: f"The cache asks the origin at every visit. {_LIFETIME}.",
    AFTER_CHECKS[CacheState.REVALIDATED]: f"The cache asks the origin at every visit. {_LIFETIME}.",
    HEADER_IGNORED: "Check the refresh header's name and value, and that each cache on the way "
    "acts on it.",
    NOT_STORED: "The refresh header must make the cache store what it fetches. Look for "
    "proxy_no_cache or a Vary in nginx, return (pass) in Varnish, or a page that forbids storing.",
    PURGE_IGNORED: "The purge was accepted, and missed some copies. Check that it reaches the "
    "cache and not the origin, that it is for this site, and what else is in the cache key.",
    OTHER_ENCODINGS: "The cache may keep a copy for each Accept-Encoding (Vary), so that some "
    "browsers still get an old one. Have it keep one copy for all.",
    BLANK: "Mend the blank pages and purge them, as visitors get them too.",
}
_LEFT_ALONE = (
    "The origin is broken for some pages, so their cached copies were left as they were. "
    "Fix it, and run the job again. A page that is gone for good is replaced if it answers 410."
)
_PASSED = "The cache is set to pass some pages by ({}). Add a rule that caches them."


def advice(reasons: Sequence[Reason]) -> Iterator[str]:
    """Yield advice for the reasons of a job's tasks. The same sentence may come twice."""
    for outcome, text, count in ((one.outcome, one.reason, one.count) for one in reasons):
        if text.endswith(LEFT_ALONE):
            yield _LEFT_ALONE
        elif known := next((_ADVICE[start] for start in _ADVICE if text.startswith(start)), None):
            yield known
        elif text.startswith(SHARED_REDIRECT):
            yield (
                f"{count:,} of the URLs redirect to {text.removeprefix(SHARED_REDIRECT)}, so their "
                "own pages were not warmed. Look for a login, a maintenance mode or a wrong rule."
            )
        elif text.startswith(HELD_BY):
            yield f"{count:,} of the warm pages are not in the outermost cache, but {text}."
        elif outcome == "uncacheable":
            yield _PASSED.format(text)


def origin_broken(cause: str, *, is_kept: bool) -> str:
    if is_kept:
        return (
            f"The origin is broken ({cause}), so the cached copies are left as they are. "
            "Bee replaces them again once it is fixed."
        )
    return (
        f"The origin is broken ({cause}), so Bee stopped, and the rest of the cached copies were "
        "left as they were. Fix it, and run the job again."
    )


def all_alike(pages: int) -> str:
    return (
        f"All {pages:,} warm pages have the same bytes. That is right for a single-page "
        "application, but may be a maintenance page: --expect TEXT fails pages that lack a text."
    )


def links_unread(pages: int) -> str:
    return (
        f"The links of {pages:,} failed page{'s' * (pages != 1)} were never read, so what only "
        "they lead to is neither warmed nor counted."
    )
