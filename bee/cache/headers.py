"""What a response's headers say of the caches that it came through."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple

from bee.cache.signs import (
    CONTROLS,
    EDGES,
    MAKERS,
    NGINX_WORDS,
    NOT_SIGNS,
    SIGNS,
    Layer,
    Sign,
    Syntax,
    Trust,
)
from bee.cache.states import CacheState

_MAX_WORD_LENGTH = 80
_STORING_DIRECTIVES = frozenset({"no-store", "private", "no-cache", "s-maxage", "max-age"})
_SIGNS_BY_HEADER = {
    sign.header.lower(): tuple(row for row in SIGNS if row.header == sign.header) for sign in SIGNS
}
_EDGES = tuple((header, re.compile(pattern).search) for header, pattern in EDGES)
_quoted = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_remark = re.compile(r"\([^()]*+\)")
_leading_word = re.compile(r"[\w-]*").match
_leading_number = re.compile(r'"?(-?[0-9]{1,18})').match
_via_codes = re.compile(r"\[(?:u.)?c(.)s.f.[^\]]{0,40}\]", re.IGNORECASE)
_is_a_parents_hit = re.compile(r"TCP_(?:MEM_|IMS_|REFRESH_FAIL_)?HIT", re.IGNORECASE).match
_is_nginx = re.compile("nginx|openresty|angie", re.IGNORECASE).search
_MOST_MEMBERS = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    state: CacheState
    """The state according to the outermost cache that handles the page."""
    inner_hit: str | None
    """The header of a cache that had the page, behind one that did not."""
    cause: str | None
    """Why the response cannot be stored. None when it is called a hit."""
    age: int | None
    is_stored: bool
    """Whether any cache in front of the origin says that it served a copy of its own."""
    true_age: int | None
    """`age`, unless that may be another cache's, which was stored with the page."""
    is_fresh: bool
    """Whether its headers give it a lifetime, and some of that is left."""
    ttl: int | None
    """Seconds of freshness left, where the headers tell."""
    lifetime: int | None
    """The whole of it."""
    vary: list[str]
    """Header names, in lower case and sorted."""
    edge: str | None
    is_akamai: bool
    copy_id: str | None
    """Varnish names the request that stored the copy."""


class _Status(NamedTuple):
    state: CacheState
    shown: str
    sign: Sign
    ttl: int | None


def read_cache(headers: Mapping[str, str]) -> Reading:
    """Read headers whose names are in lower case, in the order received."""
    age = _number(headers.get("age", ""))
    vary = sorted(set(headers.get("vary", "").lower().replace(",", " ").split()))
    directives = _directives(headers)
    lifetime = _lifetime(directives, headers)
    obstacle = _obstacle(directives, lifetime, "set-cookie" in headers, "*" in vary)
    statuses = _outermost_first(headers)
    hides_lifetime = any(map(_is_a_host, statuses))
    if obstacle == "max-age=0" and hides_lifetime:
        obstacle = lifetime = None
    left = None if lifetime is None else lifetime - max(age or 0, 0)
    always_asks = directives.get("no-cache") == "" or "*" in vary
    is_fresh = left is not None and left > 0 and not always_asks
    is_expired = not is_fresh and (left is not None or obstacle not in (None, "Set-Cookie"))

    def state_of(status: _Status) -> CacheState:
        doubts = {Trust.UNLESS_EXPIRED: is_expired, Trust.IF_FRESH: not is_fresh}
        # With no Age, no check could tell more. The caches that are vague all send one.
        is_vague = age is not None and status.ttl is None and not hides_lifetime
        if status.state == CacheState.HIT and is_vague and doubts.get(status.sign.trust):
            return CacheState.DOUBTFUL
        return status.state

    # A cache that passes a page by leaves the verdict to the next one in.
    handling = [status for status in statuses if status.state != CacheState.PASS]
    state = state_of(handling[0]) if handling else CacheState.NO_SIGN
    holder = handling[0] if handling and handling[0] is not statuses[0] else None
    if state == CacheState.MISS:
        # An application's own cache is at the origin, which the cache in front is there to spare.
        # A header that has no row may be such a cache's.
        proxies = (status for status in handling if status.sign.layer > Layer.APPLICATION)
        inner = (status for status in proxies if status.sign.header.lower() in _SIGNS_BY_HEADER)
        holder = next((status for status in inner if status.state != CacheState.MISS), None)

    cause = None if state in (CacheState.HIT, CacheState.STALE) else obstacle
    if statuses and not handling:
        state, word = CacheState.PASS, statuses[0].shown
        cause = f"{obstacle} ({word})" if obstacle else word
    ttl = handling[0].ttl if handling else None
    # A cache that stores a response against its headers keeps it for a time of its own.
    if ttl is None and obstacle is None and state != CacheState.PASS:
        ttl = left
    is_stored, is_age_true = _storage(statuses)
    # Akamai's parent, behind an edge that missed.
    is_stored |= bool(_is_a_parents_hit(headers.get("x-cache-remote", "")))
    return Reading(
        state=state,
        inner_hit=holder.shown if holder and state_of(holder) == CacheState.HIT else None,
        cause=cause,
        age=age,
        is_stored=is_stored,
        true_age=age if is_age_true else None,
        is_fresh=is_fresh,
        ttl=None if ttl is None else max(ttl, 0),
        lifetime=None if ttl is None or ttl + (age or 0) <= 0 else ttl + max(age or 0, 0),
        vary=vary,
        edge=_edge(headers),
        is_akamai=is_akamai(headers),
        copy_id=headers.get("x-varnish", "").rpartition(",")[2].strip().partition(" ")[2] or None,
    )


def maker_of(headers: Mapping[str, str]) -> str | None:
    """Of the outermost cache, or with no sign of one, of the server that could be one."""
    for header, word, maker in MAKERS:
        # HAProxy is given nginx's status header, but nginx always names itself.
        is_borrowed = maker == "nginx" and not _is_nginx(headers.get("server", ""))
        if header in headers and word in headers[header].lower() and not is_borrowed:
            return maker
    return None


def _is_a_host(status: _Status) -> bool:
    return status.sign.hides_lifetime or "netlify" in status.shown.lower()


def _storage(statuses: list[_Status]) -> tuple[bool, bool]:
    """Behind another cache, an application's or a host's is the origin: a deploy empties those."""
    hits = [s for s in statuses if s.state in (CacheState.HIT, CacheState.STALE)]
    if not hits:
        return False, True
    front = [s for s in statuses if s.sign.layer > Layer.APPLICATION and not _is_a_host(s)]
    is_age_true = not any(s.sign.keeps_no_age or (front and _is_a_host(s)) for s in hits)
    return not front or any(status in front for status in hits), is_age_true


def _outermost_first(headers: Mapping[str, str]) -> list[_Status]:
    # Proxies add their headers after those they received, which settles a tie.
    names = [name for name in reversed([*headers]) if "cache" in name or name in _SIGNS_BY_HEADER]
    found = [status for name in names for status in _statuses_in(name, headers)]
    return sorted(found, key=lambda status: -status.sign.layer)


def _statuses_in(name: str, headers: Mapping[str, str]) -> Iterator[_Status]:
    signs = [sign for sign in _signs_for(name) if sign.beside is None or sign.beside in headers]
    if not signs:
        return
    for word, shown, ttl in _READERS[signs[0].syntax](signs[0], headers[name]):
        if sign := next((sign for sign in signs if word in sign.words), None):
            yield _Status(sign.words[word], f"{sign.header}: {shown[:_MAX_WORD_LENGTH]}", sign, ttl)


@lru_cache(maxsize=256)
def _signs_for(name: str) -> tuple[Sign, ...]:
    if name in _SIGNS_BY_HEADER:
        return _SIGNS_BY_HEADER[name]
    if name.startswith("x-") and name not in NOT_SIGNS:
        title = name[:_MAX_WORD_LENGTH].title()
        return (Sign(title, Layer.PROXY, NGINX_WORDS, trust=Trust.UNLESS_EXPIRED),)
    return ()


class _Member(NamedTuple):
    word: str
    shown: str
    """Without ids and names of servers, which would keep equal causes from being grouped."""
    ttl: int | None = None


def _members(sign: Sign, value: str) -> list[str]:
    """The one nearest the visitor first. Commas within quotes and remarks part nothing."""
    plain = _remark.sub("", _quoted.sub(lambda text: re.sub("[,;]", " ", text[0]), value))
    members = [member.strip() for member in plain.split(",")]
    return (members if sign.edge_first else members[::-1])[:_MOST_MEMBERS]


def _read_words(sign: Sign, value: str) -> Iterator[_Member]:
    for member in _members(sign, value):
        word = found[0] if (found := _leading_word(member)) else ""
        yield _Member(word.lower(), member.partition(" from ")[0])


def _read_ids(sign: Sign, value: str) -> Iterator[_Member]:
    for member in _members(sign, value):
        count = sum(part.isdigit() for part in member.split())
        yield _Member(str(count), "a hit" if count == 2 else "a miss")


def _read_structured(sign: Sign, value: str) -> Iterator[_Member]:
    members = _members(sign, value)
    # Netlify's come in any order, and with them that of the application.
    netlify = [member for member in members if "netlify" in member.lower()]
    for member in sorted(netlify, key=lambda one: "edge" not in one.lower()) or members:
        name, *rest = member.split(";")
        parameters = _pairs([part.lower() for part in rest])
        ttl, forward = _number(parameters.get("ttl", "")), parameters.get("fwd")
        if parameters.get("hit", "?0") == "?0":
            word = "revalidated" if parameters.get("fwd-status") == "304" else f"fwd={forward}"
        else:
            word = "stale" if (ttl is not None and ttl < 0) or forward == "stale" else "hit"
        yield _Member(word, f"{name}; {word}", ttl)


def _read_via(_: Sign, value: str) -> Iterator[_Member]:
    for codes in [*_via_codes.finditer(value)][::-1]:
        yield _Member(codes[1].lower().replace(" ", "-"), codes[0])


def _read_trace(sign: Sign, value: str) -> Iterator[_Member]:
    """Symfony's full format starts with the request, and lists the page's ESI parts after it."""
    steps = re.findall(r"[\w-]+", value.partition(";")[0].rpartition(": ")[2].lower())
    if word := next((word for word in sign.words if word in steps), None):
        yield _Member(word, "/".join(steps))


_READERS = {
    Syntax.WORDS: _read_words,
    Syntax.IDS: _read_ids,
    Syntax.STRUCTURED: _read_structured,
    Syntax.VIA: _read_via,
    Syntax.TRACE: _read_trace,
}


def is_akamai(headers: Mapping[str, str]) -> bool:
    told = f"{headers.get('server')} {headers.get('server-timing')} {' '.join(headers)}".lower()
    return "akamai" in told or "ak_p;" in told


def _directives(headers: Mapping[str, str]) -> Mapping[str, str]:
    for name in CONTROLS:
        if name in headers:
            # A quoted list of field names may hold commas; a quoted number must stay.
            value = _quoted.sub(lambda text: text[0].replace(",", " "), headers[name].lower())
            directives = _pairs(value.split(","))
            if not _STORING_DIRECTIVES.isdisjoint(directives):
                return directives
    return {}


def _lifetime(directives: Mapping[str, str], headers: Mapping[str, str]) -> int | None:
    if seconds := directives.get("s-maxage") or directives.get("max-age"):
        return _number(seconds)
    if "expires" not in headers or "date" not in headers:
        return None
    try:
        span = parsedate_to_datetime(headers["expires"]) - parsedate_to_datetime(headers["date"])
    except (ValueError, TypeError, OverflowError):
        return None
    return max(int(span.total_seconds()), 0)


def _obstacle(
    directives: Mapping[str, str], lifetime: int | None, sets_cookie: bool, varies_always: bool
) -> str | None:
    # With a value, `private` and `no-cache` only keep the named fields out of the stored copy.
    private, no_cache = directives.get("private"), directives.get("no-cache")
    obstacles = (
        ("no-store", "no-store" in directives),
        ("private", private == ""),
        ("Set-Cookie", sets_cookie and "set-cookie" not in f"{private} {no_cache}"),
        ("Vary: *", varies_always),
        ("no-cache", no_cache == ""),
        ("max-age=0", lifetime is not None and lifetime <= 0),
    )
    return next((name for name, applies in obstacles if applies), None)


def _edge(headers: Mapping[str, str]) -> str | None:
    for header, search in _EDGES:
        if header in headers and (found := search(headers[header])):
            return found[1]
    return None


def _pairs(items: list[str]) -> dict[str, str]:
    parts = (item.partition("=") for item in items)
    return {name.strip(): value.strip() for name, _, value in parts}


def _number(text: str) -> int | None:
    return int(found[1]) if (found := _leading_number(text)) else None
