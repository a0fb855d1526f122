"""What a response's headers say of the cache nearest the visitor."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple

from bee.policy.cache_signs import (
    CONTROLS,
    EDGES,
    NGINX_WORDS,
    NOT_SIGNS,
    SIGNS,
    CacheState,
    Layer,
    Sign,
    Syntax,
)

__all__ = ["CacheState", "Reading", "read_cache"]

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


@dataclass(frozen=True, slots=True)
class Reading:
    state: CacheState
    word: str | None = None
    """The header that decided, such as "CF-Cache-Status: DYNAMIC"."""
    cause: str | None = None
    """Why the response cannot be stored. None when it came from a cache."""
    edge: str | None = None
    ttl: int | None = None
    """Seconds of freshness left, where the headers tell."""
    vary: str | None = None
    """Header names: lower-case, sorted and joined by commas."""


class _Status(NamedTuple):
    state: CacheState
    word: str | None = None
    layer: Layer = Layer.APPLICATION
    ttl: int | None = None


def read_cache(headers: Mapping[str, str]) -> Reading:
    """Read headers whose names are in lower case, in the order received."""
    age = _number(headers.get("age", ""))
    state, word, _, ttl = _nearest_status(headers, age)
    varies = sorted(set(headers.get("vary", "").lower().replace(",", " ").split()))
    directives = _directives(headers)
    lifetime = _lifetime(directives, headers)
    obstacle = _obstacle(directives, lifetime, "set-cookie" in headers, "*" in varies)

    cause = None if state in (CacheState.HIT, CacheState.STALE) else obstacle
    if state == CacheState.UNCACHEABLE:
        cause = f"{obstacle} ({word})" if obstacle else word
    # A cache that stores a response against its headers keeps it for a time of its own.
    elif ttl is None and lifetime is not None and obstacle is None:
        ttl = lifetime - max(age or 0, 0)
    ttl = None if ttl is None else max(ttl, 0)
    return Reading(state, word, cause, _edge(headers), ttl, ",".join(varies) or None)


def _nearest_status(headers: Mapping[str, str], age: int | None) -> _Status:
    nearest = None
    for name in headers:
        if "cache" in name or name in _SIGNS_BY_HEADER:
            status = _status_in(name, headers)
            # Proxies add their headers after those they received, which settles a tie.
            if status and (nearest is None or status.layer >= nearest.layer):
                nearest = status
    # A proxy passes on an inner layer's Age with its own miss. An application has no inner
    # layer, so there an Age shows that its miss was stored by a cache that does not sign.
    from_application = nearest and nearest.layer == Layer.APPLICATION
    if age and age > 0 and (not nearest or (from_application and nearest.state == CacheState.MISS)):
        return _Status(CacheState.HIT, f"Age: {age}")
    if nearest:
        return nearest
    return _Status(CacheState.POSSIBLE if age == 0 or "via" in headers else CacheState.NO_SIGN)


def _status_in(name: str, headers: Mapping[str, str]) -> _Status | None:
    for sign in _signs_for(name):
        if sign.beside is None or sign.beside in headers:
            word, shown, ttl = _READERS[sign.syntax](_nearest_member(sign, headers[name]))
            if state := sign.words.get(word):
                return _Status(state, f"{sign.header}: {shown[:_MAX_WORD_LENGTH]}", sign.layer, ttl)
    return None


@lru_cache(maxsize=256)
def _signs_for(name: str) -> tuple[Sign, ...]:
    if name in _SIGNS_BY_HEADER:
        return _SIGNS_BY_HEADER[name]
    if name.startswith("x-") and name not in NOT_SIGNS:
        return (Sign(name[:_MAX_WORD_LENGTH].title(), Layer.PROXY, NGINX_WORDS),)
    return ()


def _nearest_member(sign: Sign, value: str) -> str:
    # Quoted strings and remarks may hold commas, and never hold the status.
    members = _remark.sub("", _quoted.sub('""', value)).strip(", \t").split(",")
    return members[0 if sign.edge_first else -1].strip()


class _Member(NamedTuple):
    word: str
    shown: str
    ttl: int | None = None


def _read_words(member: str) -> _Member:
    word = found[0] if (found := _leading_word(member)) else ""
    # What follows "from" names a server, and would keep equal causes from being grouped.
    return _Member(word.lower(), member.partition(" from ")[0])


def _read_ids(member: str) -> _Member:
    return _Member(str(sum(part.isdigit() for part in member.split())), member)


def _read_structured(member: str) -> _Member:
    parameters = _pairs(member.lower().split(";")[1:])
    ttl = _number(parameters.get("ttl", ""))
    if parameters.get("hit", "?0") == "?0":
        word = f"fwd={parameters.get('fwd')}"
        return _Member(word, word, ttl)
    stale = (ttl is not None and ttl < 0) or parameters.get("fwd") == "stale"
    word = "stale" if stale else "hit"
    return _Member(word, word, ttl)


_READERS = {Syntax.WORDS: _read_words, Syntax.IDS: _read_ids, Syntax.STRUCTURED: _read_structured}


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
