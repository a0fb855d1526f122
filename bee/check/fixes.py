"""Configuration to paste, so that one copy serves the visitors who now miss."""

import re
from collections.abc import Sequence

from bee.cache import causes
from bee.cache.sampling import Shares
from bee.cache.signs import STATUS_LINES
from bee.cache.visitors import Sharing, Visitor, worst
from bee.jobs.sections import PAGE, Sections
from bee.tracking import COOKIES, PARAMETERS

_SAFE_NAME = re.compile(r"[a-z][a-z0-9-]{0,40}").fullmatch
_IN_THE_KEY_ALREADY = ("accept-encoding", "cookie", "rsc", "next-")
_FEW = (
    "utm_source, utm_medium, utm_campaign, utm_term, utm_content, gclid, fbclid, msclkid, srsltid"
)

_NGINX_HTTP = r"""# 1. In the http block:
map $args $bee_args {
    volatile;
    "~^(?:((?:PARAMETERS)=[^&]*)(?:&|$))*+(.*?)(?:&(?1))*+$" $2;
}
map $request_uri $bee_path { "~^([^?]*)" $1; }
map $bee_args $bee_uri { "" $bee_path; default $bee_path?$bee_args; }
# Any cookie that is not listed here keeps a request out of the cache.
map $http_cookie $bee_cookie {
    "~^(?:\s*(?:COOKIES)=[^;]*(?:;|$))++\s*$" "";
    default $http_cookie;
}
map $http_rsc $bee_router {
    "" "";
    default " $http_next_router_state_tree $http_next_router_prefetch $http_next_router_segment_prefetch $http_next_url";
}
"""  # noqa: E501
_NGINX_VARIES = """# An answer that varies by a header which is not in the key is not stored.
# Before 1.23, nginx sees only an answer's first Vary line: have the origin send just one.
map $upstream_http_vary $bee_varies { default 1; "" 0; "~*^((VARIES)[, ]*)+$" 0; }
"""
_NGINX_DEVICE = 'map $http_user_agent $bee_device { default desktop; "~Mobile" mobile; }\n'
_NGINX_SERVER = """
# 2. First in the server block:
if ($request_uri != $bee_uri) { set $args $bee_args; }

# 3. In the location, in place of your cache key and of any rule on $http_cookie.
# Add to the key whatever else yours had, and change a purge's key alike.
# Only the group for your kind of cache has an effect. A location with these header lines
# inherits no proxy_set_header, fastcgi_param or uwsgi_param, so repeat yours there.
gzip on;
gzip_vary on;
gzip_proxied any;
gzip_types text/css text/javascript application/javascript application/json application/xml image/svg+xml;
"""  # noqa: E501
_NGINX_GROUP = """
{0}_cache_key "{1}$scheme$http_host$bee_uri$bee_router{2}";
{0}_cache_bypass $bee_cookie;
{0}_no_cache $bee_cookie;
"""
_OWN_VARY = "{0}_no_cache $bee_varies;\n{0}_ignore_headers Vary;\n"
_PROXY_HEADERS = 'proxy_set_header Cookie $bee_cookie;\nproxy_set_header Accept-Encoding "";\n'
_PARAMS = """{0}_param HTTP_COOKIE $bee_cookie if_not_empty;
{0}_param HTTP_ACCEPT_ENCODING "";
{0}_param REQUEST_URI $bee_uri;
"""
_VCL = r"""# Above your own vcl_recv. A request with any other cookie is still passed by.
sub vcl_recv {
    if (req.url ~ "\?") {
        set req.url = regsub(req.url, "\?", "?&");
        set req.url = regsuball(req.url, "&(PARAMETERS)=[^&]*", "");
        set req.url = regsub(req.url, "^([^?]*)\?&", "\1?");
        set req.url = regsub(req.url, "^([^?]*)\?$", "\1");
    }
    if (req.http.Cookie) {
        set req.http.Cookie = regsuball(";" + req.http.Cookie, ";\s*(COOKIES)=[^;]*", "");
        set req.http.Cookie = regsub(req.http.Cookie, "^;\s*", "");
        if (req.http.Cookie == "") { unset req.http.Cookie; }
    }
    if (req.http.Accept-Encoding ~ "gzip") {
        set req.http.Accept-Encoding = "gzip";
    } else {
        unset req.http.Accept-Encoding;
    }
}
"""
_QUERY, _COOKIE, _ENCODING = range(3)
_SETTINGS = {
    "cloudflare": (
        "Caching > Cache Rules > Cache key > Query string: All query string parameters except "
        f"{_FEW}. Where your plan lacks that, remove them with a URL Rewrite Rule.",
        "Caching > Cache Rules: a rule that bypasses the cache should match your session cookie by "
        "name, and Cache key > Cookie should list no analytics cookie.",
        "Caching > Cache Rules > Cache key > Headers: leave out Accept-Encoding.",
    ),
    "cloudfront": (
        f"Cache policy > Cache key settings > Query strings: Include all except {_FEW}.",
        "Cache policy > Cache key settings > Cookies: Include specified cookies, with only those "
        "that change the page, such as the session's.",
        "Cache policy > Compression support: turn on Gzip and Brotli, and take Accept-Encoding out "
        "of Cache key settings > Headers.",
    ),
    "fastly": (
        "VCL snippets, within recv: set req.url = querystring.regfilter(req.url, "
        f'"^({PARAMETERS})$");',
        "Settings > Request settings: a Pass should have a condition on your session cookie, and "
        "not on any Cookie. Have the origin leave Cookie out of Vary on public pages.",
        "Custom VCL: keep the #FASTLY recv line, which normalises Accept-Encoding.",
    ),
}
_OTHERWISE = (
    f"Take tracking parameters out of the cache key, at least {_FEW}.",
    "Have the cache drop analytics cookies, such as _ga and _fbp, before it looks a page up.",
    "Have the cache reduce Accept-Encoding to gzip or nothing before it looks a page up.",
)


def for_visitors(maker: str | None, shares: Shares, vary: Sequence[str]) -> str | None:
    """None where there is nothing to gain, or where Bee does not know the cache's language."""
    wanted = _wanted(shares)
    if not wanted:
        return None
    if maker == "nginx":
        return _nginx(vary, by_device=shares.visitors.get(Visitor.ANDROID) != Sharing.SHARED)
    if maker == "varnish":
        return _with_names(_VCL)
    return "\n".join(_SETTINGS[maker][one] for one in wanted) if maker in _SETTINGS else None


def for_sections(sections: Sections, vary: Sequence[str]) -> str | None:
    """For all that a job's samples have found."""
    pages = [one for one in sections.listed if one.found and one.kind.startswith(PAGE)]
    if not pages:
        return None
    further = [browser for one in pages for browser in one.further]
    shares = Shares("", worst(one.found for one in pages), further)
    return for_visitors(pages[0].maker, shares, vary) or "\n".join(in_words(shares)) or None


def in_words(shares: Shares) -> list[str]:
    """For a cache of another maker."""
    return [_OTHERWISE[one] for one in _wanted(shares)]


def for_a_status_header(maker: str | None) -> str | None:
    return {name.lower(): line for name, line in STATUS_LINES.items()}.get(maker or "")


def for_a_cold_page(maker: str | None, reason: str, vary: Sequence[str]) -> str | None:
    """Only what is safe for any site. Whether a page may be shared is for its origin to say."""
    if maker == "cloudflare" and reason == "CF-Cache-Status: DYNAMIC":
        return (
            "Caching > Cache Rules > Cache eligibility: Eligible for cache, for requests without "
            "your session cookie. By default Cloudflare stores no HTML."
        )
    if maker == "nginx" and reason in (causes.VARY_USER_AGENT, causes.KEYED_BY_AGENT):
        return _nginx(vary, by_device=True)
    return None


def _wanted(shares: Shares) -> list[int]:
    def is_apart(visitor: Visitor) -> bool:
        return shares.visitors.get(visitor) in (Sharing.OWN_COPY, Sharing.MISS)

    # Safari differs from Firefox in its Accept-Encoding alone.
    by_encoding = Visitor.SAFARI in shares.further and is_apart(Visitor.SAFARI)
    needs = (is_apart(Visitor.CAMPAIGN), is_apart(Visitor.RETURNING), by_encoding)
    return [
        one for one, is_needed in zip((_QUERY, _COOKIE, _ENCODING), needs, strict=True) if is_needed
    ]


def _nginx(vary: Sequence[str], *, by_device: bool) -> str:
    # The names come from the site, so only plain ones are written.
    names = [name for name in vary if _SAFE_NAME(name) and not name.startswith(_IN_THE_KEY_ALREADY)]
    key = "".join(f"|$http_{name.replace('-', '_')}" for name in names if name != "user-agent")
    by_device |= "user-agent" in names
    key += "|$bee_device" * by_device
    varies = "|".join(
        ["accept-encoding", "cookie", "rsc", "next-[a-z-]+", *sorted(names, reverse=True)]
    )
    # nginx's own handling of Vary is the safer, so it stays where the page has none.
    group = _NGINX_GROUP + _OWN_VARY * bool(vary)
    return "".join(
        [
            _with_names(_NGINX_HTTP),
            _NGINX_VARIES.replace("VARIES", varies) * bool(vary),
            _NGINX_DEVICE * by_device,
            _NGINX_SERVER,
            group.format("proxy", "", key) + _PROXY_HEADERS,
            # Unlike the proxy, these two would store the empty answer to a HEAD.
            *(
                group.format(kind, "$request_method", key) + _PARAMS.format(kind)
                for kind in ("fastcgi", "uwsgi")
            ),
        ]
    )


def _with_names(lines: str) -> str:
    return lines.replace("PARAMETERS", PARAMETERS).replace("COOKIES", COOKIES)
