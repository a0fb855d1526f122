"""What each cache's headers mean. Supporting another cache takes one more row."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum

from bee.cache.states import CacheState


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
    """RFC 9211. The word is `hit`, `stale`, `revalidated` or the `fwd` parameter."""
    VIA = "via"
    """Traffic Server's codes, as in `[cHs f ]`. The word is the letter after `c`."""
    TRACE = "trace"
    """Several words of one cache, as in `stale/valid/store` or `hit,private`."""


class Trust(StrEnum):
    """What a cache's word for a hit is worth."""

    ALWAYS = "always"
    """The cache has separate words for a stale copy and a revalidated one."""
    UNLESS_EXPIRED = "unless expired"
    IF_FRESH = "if fresh"
    """Without a lifetime it revalidates every time, and calls that a hit."""


@dataclass(frozen=True, slots=True)
class Sign:
    header: str
    layer: Layer
    words: Mapping[str, CacheState]
    syntax: Syntax = Syntax.WORDS
    trust: Trust = Trust.ALWAYS
    edge_first: bool = False
    """In a list, the member nearest the visitor comes first. Most caches append theirs."""
    beside: str | None = None
    """Applies only with this other header, as many vendors share the name X-Cache."""
    hides_lifetime: bool = False
    """The cache hides its own lifetime, and tells browsers `max-age=0`."""
    keeps_no_age: bool = False
    """The cache passes on the Age that it was given, however long it has had the copy."""


def _words(**words_by_state: str) -> Mapping[str, CacheState]:
    groups = ((CacheState(name.rstrip("_")), words) for name, words in words_by_state.items())
    return {word: state for state, words in groups for word in words.split()}


NGINX_WORDS = _words(
    hit="hit",
    revalidated="revalidated revalidate",
    stale="stale updating",
    miss="miss expired",
    pass_="bypass",
)
"""Also spoken by any `X-...Cache...` header that has no row."""

_CLOUDFLARE = {**NGINX_WORDS, **_words(pass_="dynamic none unknown")}
_CLOUDFRONT = _words(hit="hit", revalidated="refreshhit", miss="miss")
_FASTLY = _words(hit="hit", stale="hit-stale", miss="miss", pass_="pass")
_AKAMAI = _words(
    hit="hit",
    revalidated="refreshhit",
    stale="hitstale",
    miss="miss",
    pass_="notcacheable",
)
_AKAMAI_AND_AZURE = _words(
    hit="tcp_hit tcp_mem_hit tcp_ims_hit tcp_remote_hit",
    revalidated="tcp_refresh_hit",
    stale="tcp_refresh_fail_hit",
    miss="tcp_miss tcp_refresh_miss",
    pass_="private_nostore config_nocache",
)
# Unlike nginx, Vercel and Next.js say REVALIDATED of a page that was rendered afresh.
_VERCEL = _words(hit="hit prerender", stale="stale", miss="miss revalidated", pass_="bypass")
_RFC_9211 = _words(
    hit="hit",
    revalidated="revalidated",
    stale="stale",
    miss="fwd=miss fwd=uri-miss fwd=vary-miss fwd=stale fwd=partial fwd=request",
    pass_="fwd=bypass fwd=method",
)
_TRAFFIC_SERVER = _words(hit="h r", revalidated="s", miss="m a", pass_="-")
# In these two, the first word that is there decides.
_SYMFONY = _words(
    stale="stale-while-revalidate stale-if-error",
    hit="fresh",
    revalidated="valid",
    miss="miss invalid reload stale",
    pass_="pass",
)
_LITESPEED = _words(pass_="private bkn", hit="hit", miss="miss")
_ANY_PROXY = {**NGINX_WORDS, **_CLOUDFRONT, **_FASTLY}
_VAGUE = Trust.UNLESS_EXPIRED

# Of the rows for one header, the first that knows the word applies.
SIGNS = (
    Sign("CF-Cache-Status", Layer.FRONT, _CLOUDFLARE),
    Sign("X-Sucuri-Cache", Layer.FRONT, NGINX_WORDS),
    Sign("Akamai-Cache-Status", Layer.CDN, _AKAMAI, edge_first=True),
    Sign("CDN-Cache", Layer.CDN, NGINX_WORDS),
    Sign("X-Cache", Layer.CDN, _AKAMAI_AND_AZURE, trust=_VAGUE),
    Sign("X-Cache", Layer.CDN, _CLOUDFRONT, trust=_VAGUE, beside="x-amz-cf-pop"),
    Sign("X-Cache", Layer.CDN, _FASTLY, trust=_VAGUE, beside="x-served-by"),
    Sign("X-Cache", Layer.PROXY, _ANY_PROXY, trust=Trust.IF_FRESH),
    Sign("X-Vercel-Cache", Layer.PLATFORM, _VERCEL, hides_lifetime=True),
    Sign("Cache-Status", Layer.PLATFORM, _RFC_9211, Syntax.STRUCTURED, Trust.IF_FRESH),
    Sign("Via", Layer.PROXY, _TRAFFIC_SERVER, Syntax.VIA),
    Sign("X-Varnish", Layer.PROXY, _words(hit="2", miss="1"), Syntax.IDS, _VAGUE),
    Sign("X-Cache-Status", Layer.PROXY, NGINX_WORDS, keeps_no_age=True),
    Sign("X-Proxy-Cache", Layer.PROXY, NGINX_WORDS, keeps_no_age=True),
    Sign("X-FastCGI-Cache", Layer.PROXY, NGINX_WORDS, keeps_no_age=True),
    Sign("X-Kinsta-Cache", Layer.PROXY, NGINX_WORDS, keeps_no_age=True),
    Sign("X-LiteSpeed-Cache", Layer.APPLICATION, _LITESPEED, Syntax.TRACE),
    Sign("X-LiteSpeed-Cache-Control", Layer.APPLICATION, _words(pass_="no-cache"), edge_first=True),
    Sign("X-Drupal-Cache", Layer.APPLICATION, _words(hit="hit", miss="miss", pass_="uncacheable")),
    Sign("X-Symfony-Cache", Layer.APPLICATION, _SYMFONY, Syntax.TRACE),
    Sign("X-Nextjs-Cache", Layer.APPLICATION, _VERCEL),
)

NOT_SIGNS = frozenset({"x-cache-lookup", "x-cache-remote", "x-drupal-dynamic-cache"})
"""Headers that look like a status, but describe a parent cache or page fragments."""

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

# A header, a word in it, and the maker of the cache that this shows. The outermost first.
MAKERS = (
    ("cf-cache-status", "", "cloudflare"),
    ("x-amz-cf-pop", "", "cloudfront"),
    ("x-served-by", "cache-", "fastly"),
    ("akamai-cache-status", "", "akamai"),
    ("x-cache", "akamai", "akamai"),
    ("x-vercel-cache", "", "vercel"),
    ("cache-status", "netlify", "netlify"),
    ("via", "squid", "squid"),
    ("via", "trafficserver", "trafficserver"),
    ("server", "ats/", "trafficserver"),
    ("x-fastcgi-cache", "", "nginx"),
    ("x-proxy-cache", "", "nginx"),
    ("x-cache-status", "", "nginx"),
    ("x-varnish", "", "varnish"),
    ("x-litespeed-cache", "", "litespeed"),
    ("server", "nginx", "nginx"),
    ("server", "apache", "apache"),
)

STATUS_LINES = {
    "nginx": "add_header X-Cache-Status $upstream_cache_status always;",
    "Apache": "CacheHeader on",
    "HAProxy": "http-after-response set-header X-Cache-Status %[res.cache_hit,iif(HIT,MISS)]",
    "Traffic Server": "CONFIG proxy.config.http.insert_response_via_str INT 2",
}
"""The configuration that makes a silent cache send a status header."""
