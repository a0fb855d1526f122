"""What each cache's headers mean. Supporting another cache takes one more row."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum


class CacheState(StrEnum):
    HIT = "hit"
    MISS = "miss"
    """Came from further in, because it was absent or had expired."""
    STALE = "stale"
    UNCACHEABLE = "uncacheable"
    """By the cache's own word."""
    POSSIBLE = "possible"
    """No status header, but a proxy is there: worth one more look."""
    NO_SIGN = "no_sign"


class Layer(IntEnum):
    """Where a cache usually stands. The highest is nearest the visitor."""

    APPLICATION = 0
    PROXY = 1
    PLATFORM = 2
    CDN = 3
    FRONT = 4
    """Services that take over a site's DNS, and so stand before any other CDN."""


class Syntax(StrEnum):
    WORDS = "words"
    """A list whose members each start with a word."""
    IDS = "ids"
    """Varnish's transaction ids. The word is how many there are."""
    STRUCTURED = "structured"
    """RFC 9211. The word is `hit`, `stale` or the `fwd` parameter."""


@dataclass(frozen=True, slots=True)
class Sign:
    header: str
    layer: Layer
    words: Mapping[str, CacheState]
    syntax: Syntax = Syntax.WORDS
    edge_first: bool = False
    """In a list, the member nearest the visitor comes first. Most caches append theirs."""
    beside: str | None = None
    """Applies only with this other header, as many vendors share the name X-Cache."""


def _words(hit: str, miss: str, stale: str = "", uncacheable: str = "") -> Mapping[str, CacheState]:
    groups = {
        CacheState.HIT: hit,
        CacheState.MISS: miss,
        CacheState.STALE: stale,
        CacheState.UNCACHEABLE: uncacheable,
    }
    return {word: state for state, words in groups.items() for word in words.split()}


NGINX_WORDS = _words("hit revalidated", "miss expired", "stale updating", "bypass")
"""Also spoken by any `X-...Cache...` header that has no row."""

_CLOUDFLARE = {**NGINX_WORDS, **_words("", "", uncacheable="dynamic none unknown")}
_CLOUDFRONT = _words("hit refreshhit", "miss")
_FASTLY = _words("hit", "miss", "hit-stale", "pass")
_AKAMAI = _words("hit refreshhit", "miss refreshmiss", "hitstale", "notcacheable")
_AKAMAI_AND_AZURE = _words(
    "tcp_hit tcp_mem_hit tcp_ims_hit tcp_refresh_hit tcp_remote_hit",
    "tcp_miss tcp_refresh_miss",
    "tcp_refresh_fail_hit",
    "private_nostore config_nocache",
)
# Unlike nginx, Vercel and Next.js say REVALIDATED of a page that was rendered afresh.
_VERCEL = _words("hit prerender", "miss revalidated", "stale", "bypass")
_RFC_9211 = _words(
    "hit",
    "fwd=miss fwd=uri-miss fwd=vary-miss fwd=stale fwd=partial fwd=request",
    "stale",
    "fwd=bypass fwd=method",
)

# Of the rows for one header, the first that knows the word applies.
SIGNS = (
    Sign("CF-Cache-Status", Layer.FRONT, _CLOUDFLARE),
    Sign("X-Sucuri-Cache", Layer.FRONT, NGINX_WORDS),
    Sign("Akamai-Cache-Status", Layer.CDN, _AKAMAI, edge_first=True),
    Sign("CDN-Cache", Layer.CDN, NGINX_WORDS),
    Sign("X-Cache", Layer.CDN, _AKAMAI_AND_AZURE),
    Sign("X-Cache", Layer.CDN, _CLOUDFRONT, beside="x-amz-cf-pop"),
    Sign("X-Cache", Layer.CDN, _FASTLY, beside="x-served-by"),
    Sign("X-Cache", Layer.PROXY, {**NGINX_WORDS, **_CLOUDFRONT, **_FASTLY}),
    Sign("X-Vercel-Cache", Layer.PLATFORM, _VERCEL),
    Sign("Cache-Status", Layer.PLATFORM, _RFC_9211, Syntax.STRUCTURED),
    Sign("X-Varnish", Layer.PROXY, _words("2", "1"), Syntax.IDS),
    Sign("X-Cache-Status", Layer.PROXY, NGINX_WORDS),
    Sign("X-Proxy-Cache", Layer.PROXY, NGINX_WORDS),
    Sign("X-FastCGI-Cache", Layer.PROXY, NGINX_WORDS),
    Sign("X-Kinsta-Cache", Layer.PROXY, NGINX_WORDS),
    # The first member of "hit,litemage" is the status.
    Sign("X-LiteSpeed-Cache", Layer.APPLICATION, _words("hit", "miss"), edge_first=True),
    Sign("X-Drupal-Cache", Layer.APPLICATION, _words("hit", "miss", uncacheable="uncacheable")),
    Sign("X-Nextjs-Cache", Layer.APPLICATION, _VERCEL),
)

NOT_SIGNS = frozenset({"x-cache-lookup", "x-cache-remote", "x-drupal-dynamic-cache"})
"""They read like a status, but tell of a parent cache or of page fragments."""

# A header and the pattern of the edge location in it, nearest the visitor first.
EDGES = (
    ("cf-ray", r"-(\w{3,8})$"),
    ("x-amz-cf-pop", r"([\w-]{1,64})$"),
    ("server", r"^BunnyCDN-(\w{1,16})"),
    ("x-served-by", r"([\w.-]{1,64})$"),
    ("x-vercel-id", r"^(\w{1,16}):"),
)

# The first of these that says anything about storing overrules the rest (RFC 9213).
CONTROLS = (
    "cloudflare-cdn-cache-control",
    "cdn-cache-control",
    "surrogate-control",
    "cache-control",
)
