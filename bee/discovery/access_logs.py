"""Access logs, a line at a time: the combined format, CloudFront's, and three kinds of JSON."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from pydantic_core import from_json

from bee.discovery.log_facts import CACHE_WORDS
from bee.errors import InvalidInput

FORMATS = (
    "the combined format of nginx, Apache and varnishncsa, Caddy's JSON, CloudFront's and "
    "Cloudflare's logs, and tables with a column of URLs and one of visits"
)

Logged = tuple[str, str, int, str, str, str, str]
"""Method, path and query, status, host, User-Agent, address, and the cache's word in lower case.

What a log lacks is empty.
"""

_OTHER: Logged = ("", "", 0, "", "", "", "")
"""A line that is understood, and is no visit to a page."""
_MOST_WITHOUT_A_REQUEST = 2**25
"""Characters in a row, of which a line counts as at least 64."""
# A line may start with its host, as in vhost_combined. Another prefix, as syslog's, is skipped.
_combined = re.compile(
    r"(?:([a-zA-Z\d.-]++)(?::\d++|(?<=[a-zA-Z])(?= [\da-f.:]++ )) (?=[^ ]++ [^ ]++ [^ ]++ \[))?"
    r"([^\[]*+)(?:\[\d++\]([^\[]*+))?\[\d\d(?:/|\d\d-)[^\]]{1,40}+\] (?:([^ \"]++) )?"
    r'"(?:([A-Z]++) (?:https?://([^/ ]*+))?([^ ]*+) HTTP/[\d.]++|(?:[^"\\]|\\.)*+)" (\d{3})\b(.*)',
    re.ASCII,
).match
_is_addresses = re.compile(r"(?=.*[.:].*[.:])[\da-fA-F.:]+(?:, ?[\da-fA-F.:]+)*").fullmatch
_is_agent = re.compile(r"(?!\w+://)[a-zA-Z][\w.!+-]*(?:/| |$)").match
_cache_word = re.compile(rf"(?i)(?<![^ =:\[])({'|'.join(sorted(CACHE_WORDS))})(?![^ ,\]\r])").search
_CLOUDFRONT_FIELDS = re.compile(r"[\w()-]+")
_SCRIPT_HEADERS = {"Rsc", "Hx-Request", "X-Inertia", "Turbo-Frame", "X-Pjax"}
_is_data = re.compile(r"json|x-component|x-script|javascript|turbo-stream").search
_ESCAPED_BYTE = re.compile(r'\\x([0-9a-fA-F]{2})|\\(["\\])')


def read_log(lines: Iterable[str]) -> Iterator[Logged | None]:
    """None for a line that is in no known format. Blank lines and comments give nothing."""
    fields: list[str] = []
    split: Callable[[str], list[str]] = str.split
    idle = 0
    for line in lines:
        entry: Logged | None = None
        if line[0] == "{":
            yield (entry := _from_json(line))
        elif "cs-uri-stem" in line and '" ' not in line:
            fields = _CLOUDFRONT_FIELDS.findall(line.removeprefix("#Fields:"))
            split = _split_at_commas if "," in line else str.split
        elif line[0] != "#" and not line.isspace():
            cells = split(line) if fields else []
            if not fields:
                entry = _from_text(line)
            elif len(cells) == len(fields):
                entry = _cloudfront(dict(zip(fields, cells, strict=True)))
            yield entry
        idle = 0 if entry else idle + max(len(line), 64)
        if idle > _MOST_WITHOUT_A_REQUEST:
            raise InvalidInput("it has 500,000 lines or 32 MiB in a row with no request")


def _split_at_commas(line: str) -> list[str]:
    return next(csv.reader([line]))


def _from_text(line: str) -> Logged | None:
    """After the status, sites log what they please, so each field is known by its form."""
    if not (match := _combined(line)):
        return None
    server, start, rest, named, method, host, target, status, tail = match.groups("")
    if "\\" in target:
        target = _ESCAPED_BYTE.sub(_unescaped, target)
    parts, before = tail.split('"'), rest or start
    agent, address, cache = "", "", ""
    for kind, value in map(_field, parts[1::2]):
        if kind == "agent" and len(value) > len(agent):
            agent = value
        elif kind == "address":  # X-Forwarded-For. The line's first address is then a proxy's.
            address = address or value
        elif kind == "cache":
            cache = value
    if not cache and (word := _cache_word(f"{before} {' '.join(parts[::2])}")):
        cache = word[1].lower()
    address = address or before.partition(" - ")[0]
    return method, target, int(status), host or server or _host(named), agent, address, cache


@lru_cache(maxsize=4096)
def _field(text: str) -> tuple[str, str]:
    if text.lower() in CACHE_WORDS:
        return "cache", text.lower()
    if _is_addresses(text):
        return "address", text.partition(",")[0]
    return "agent" if _is_agent(text) else "", text


def _host(text: str) -> str:
    return text if "." in text and not text.replace(".", "").isdigit() else ""


def _unescaped(match: re.Match[str]) -> str:
    return f"%{match[1].upper()}" if match[1] else match[2]


def _from_json(line: str) -> Logged | None:
    try:
        entry = from_json(line, cache_strings="keys")
        if "cs-uri-stem" in entry:
            return _cloudfront(entry)
        if "ClientRequestURI" in entry:
            return _cloudflare(entry)
        if "status" in entry and "request" in entry:
            return _caddy(entry)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return _OTHER if {"level", "ts", "msg"} <= entry.keys() else None  # Caddy's own news.


def _caddy(entry: Mapping[str, Any]) -> Logged:
    request = entry["request"]
    headers, sent = request.get("headers", {}), entry.get("resp_headers", {})
    if _is_from_a_script(headers) or _is_data(" ".join(sent.get("Content-Type", ()))):
        return _OTHER
    agent = " ".join(headers.get("User-Agent", ()))
    address = str(request.get("client_ip") or request.get("remote_ip"))
    target, host = str(request["uri"]), str(request["host"])
    return request["method"], target, int(entry["status"]), host, agent, address, ""


def _is_from_a_script(headers: Mapping[str, list[str]]) -> bool:
    """Android's in-app browsers send X-Requested-With too, with the name of their app."""
    names = _SCRIPT_HEADERS.intersection(headers)
    return bool(names) or headers.get("X-Requested-With") == ["XMLHttpRequest"]


def _known_word(status: object) -> str:
    word = str(status).lower()
    return word if word in CACHE_WORDS else ""


def _cloudflare(entry: Mapping[str, Any]) -> Logged:
    if entry.get("ClientRequestSource", "eyeball") != "eyeball":  # A Worker's, or a purge.
        return _OTHER
    if _is_data(str(entry.get("EdgeResponseContentType"))):
        return _OTHER
    return (
        entry["ClientRequestMethod"],
        str(entry["ClientRequestURI"]),
        int(entry["EdgeResponseStatus"]),
        str(entry.get("ClientRequestHost", "")),
        str(entry.get("ClientRequestUserAgent", "")),
        str(entry.get("ClientIP")),
        _known_word(entry.get("CacheCacheStatus")),
    )


def _cloudfront(entry: Mapping[str, Any]) -> Logged | None:
    """It escapes each field once more, and `cs(Host)` is the distribution's own name."""
    if _is_data(str(entry.get("sc-content-type"))):
        return _OTHER
    try:
        path, query = unquote(entry["cs-uri-stem"]), entry.get("cs-uri-query", "-")
        return (
            entry["cs-method"],
            path if query == "-" else f"{path}?{unquote(query)}",
            int(entry["sc-status"]),
            str(entry.get("x-host-header", "")),
            entry.get("cs(User-Agent)", "").replace("%20", " "),
            str(entry.get("c-ip")),
            _known_word(entry.get("x-edge-result-type")),
        )
    except (KeyError, ValueError):
        return None
