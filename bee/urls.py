"""URLs as Chromium would send them. The URL is the cache key, so little is changed.

`canonical`, `with_scheme` and `credentials_of` take any text. The rest take canonical URLs, which
always read scheme://host[:port]/..., and so can be cut apart without parsing.
"""

import ipaddress
import re
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import unquote

from ada_url import join_url, parse_url

from bee.limits import MAX_URL_LENGTH

_PORTS = {"http": 80, "https": 443}
_TLS_PORTS = (443, 8443)
_QUOTED_LENGTH = 200
_TOO_LONG = f"the URL is longer than {MAX_URL_LENGTH:,} characters"
_NOT_HTTP = "the URL does not start with http:// or https://"

# Most URLs are canonical already, and this says so ten times faster than parsing. It leaves out all
# that the parser might change: IPv6, punycode, default ports, dot segments, odd characters.
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_already_canonical = re.compile(
    rf"https?://(?:(?:(?!xn--)[a-z0-9-]++\.)*+(?!xn--)[a-z][a-z0-9-]*+|(?:{_OCTET}\.){{3}}{_OCTET})"
    r"(?::(?!443/|80/)(?:[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}))?"
    r"(?:/(?!\.|%2[eE])[A-Za-z0-9._~%!$&()*+,;=:@-]*+)++(?:\?[A-Za-z0-9._~%!$&()*+,;=:@/?-]*+)?"
).fullmatch

# "example.com:8080" and "user:password@example.com" only look as if they had a scheme.
_has_scheme = re.compile(
    r"(?:https?|mailto):|[a-z][a-z0-9+-]*:(?![0-9]+(?:[/?#]|$)|[^/?#]*@)", re.IGNORECASE
).match
_typed_authority = re.compile(r"(?:[^/?#]*@)?([^/?#]*?)(?::([0-9]{1,5}))?(?:[/?#]|\Z)").match


class BadUrl(ValueError):
    """The message is a short clause that does not repeat the URL, which may hold a password."""


def canonical(text: str, base: str | None = None) -> str:
    """The one spelling of an HTTP URL, without its fragment and its credentials."""
    url = text if _already_canonical(text) else _parse(text, base)
    if len(url) > MAX_URL_LENGTH:
        raise BadUrl(_TOO_LONG)
    return url


def _parse(text: str, base: str | None) -> str:
    if "\0" in text:
        raise BadUrl("the URL holds a NUL character")
    text = text.partition("#")[0]
    if len(text) > 2 * MAX_URL_LENGTH:  # Not worth parsing, even if some of it is white space.
        raise BadUrl(_TOO_LONG)
    try:
        url = join_url(base or "about:blank", text)
    except ValueError:
        raise BadUrl(_fault_of(text, base)) from None
    if not url.startswith(("https://", "http://")):
        raise BadUrl(_NOT_HTTP)
    if "|" in url:  # The one character that Chromium escapes in a path, and WHATWG does not.
        path, mark, query = url.partition("?")
        url = path.replace("|", "%7C") + mark + query
    if "@" in url:
        scheme, _, authority, rest = url.split("/", 3)
        return f"{scheme}//{authority.rpartition('@')[2]}/{rest}"
    return url


def _fault_of(text: str, base: str | None) -> str:
    if re.search("[\ud800-\udfff]", text):
        return "the URL holds a broken character"
    if base is None and not text.strip().lower().startswith(("http:", "https:")):
        return _NOT_HTTP
    return "the URL has no valid host and port"


def with_scheme(text: str) -> str:
    """Complete what a person typed: https, but http for what looks like a development server."""
    text = text.strip()
    if _has_scheme(text):
        return text
    text = text.removeprefix("//")
    authority = _typed_authority(text)
    if authority is None or not authority[1]:
        return text  # A bare path, whose first segment must not become a host.
    host, port = authority.groups()
    plain = _is_loopback(host) or (port is not None and int(port) not in _TLS_PORTS)
    return f"http://{text}" if plain and port != "443" else f"https://{text}"


def _is_loopback(host: str) -> bool:
    if not host.startswith(("127.", "[")):
        return host.lower().rstrip(".").rpartition(".")[2] == "localhost"
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def credentials_of(text: str) -> str | None:
    """The `user:password` written in a URL, decoded."""
    if "@" not in text:
        return None
    try:
        parts = parse_url(with_scheme(text), attributes=("username", "password"))
    except ValueError:
        return None
    user, password = parts["username"], parts["password"]
    return f"{unquote(user)}:{unquote(password)}" if user or password else None


def domain_of(url: str) -> str:
    """The unit of politeness: the host without `www.`, and its port unless that is 80 or 443."""
    return _domain_of_authority(url.split("/", 3)[2])


@lru_cache(maxsize=4096)
def _domain_of_authority(authority: str) -> str:
    host, port = authority, ""
    if ":" in authority and not authority.endswith("]"):
        host, _, port = authority.rpartition(":")
    host = host.removesuffix(".").removeprefix("www.")
    return host if port in ("", "80", "443") else f"{host}:{port}"


def origin_of(url: str) -> str:
    """Scheme, host and port, with no slash at the end."""
    return "/".join(url.split("/", 3)[:3])


def target_of(url: str) -> str:
    """The path and query, as they go in the request line."""
    start = url.find("/", len("https://"))
    return url[start:] if start >= 0 else "/"


def host_and_port(url: str) -> tuple[str, int]:
    """Where to connect. An IPv6 address comes without its brackets."""
    scheme, _, authority = url.split("/", 3)[:3]
    if ":" not in authority or authority.endswith("]"):
        return authority.strip("[]"), _PORTS[scheme.removesuffix(":")]
    host, _, port = authority.rpartition(":")
    return host.strip("[]"), int(port)


def is_home(url: str) -> bool:
    return url.endswith("/") and target_of(url) == "/"


def url_key(url: str) -> int:
    """64 bits: two of a million URLs share a key in one job of 37 million."""
    digest = blake2b(url.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def quotable(text: str) -> str:
    """A bad URL made fit to store and to show: short, printable, and without its password."""
    text = re.sub(r"(^|//)[^/?#@]*:[^/?#]*@", r"\1", text[:MAX_URL_LENGTH])
    text = text if len(text) <= _QUOTED_LENGTH else text[: _QUOTED_LENGTH - 1] + "…"
    return "".join(char if char.isprintable() else " " for char in text)
