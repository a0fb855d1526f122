"""Access logs, a line at a time: the combined format, CloudFront's, and three kinds of JSON."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from pydantic_core import from_json

FORMATS = (
    "the combined format of nginx, Apache and varnishncsa, Caddy's JSON, CloudFront's and "
    "Cloudflare's logs, and tables with a column of URLs and one of visits"
)

Logged = tuple[str, str, int, str, str, str]
"""Method, path and query, status, host, User-Agent and address. What a log lacks is empty."""

_OTHER: Logged = ("", "", 0, "", "", "")
"""A line that is understood, and is no visit to a page."""
# A line may start with its host, as in vhost_combined. Another prefix, as syslog's, is skipped.
_combined = re.compile(
    r"(?:([a-zA-Z\d.-]++)(?::\d++|(?<=[a-zA-Z])(?= [\da-f.:]++ )) (?=[^ ]++ [^ ]++ [^ ]++ \[))?"
    r"([^\[]*+)(?:\[\d++\]([^\[]*+))?\[\d\d/[^\]]{1,40}+\] "
    r'"(?:([A-Z]++) (?:https?://([^/ ]*+))?([^ ]*+) HTTP/[\d.]++|(?:[^"\\]|\\.)*+)" (\d{3}) [\d-]++'
    r'(?: "[^"]*+" "([^"]*+))?',
    re.ASCII,
).match
_SCRIPT_HEADERS = {"Rsc", "Hx-Request", "X-Inertia", "Turbo-Frame", "X-Pjax"}
_is_data = re.compile(r"json|x-component|x-script|javascript|turbo-stream").search
_ESCAPED_BYTE = re.compile(r'\\x([0-9a-fA-F]{2})|\\(["\\])')


def read_log(lines: Iterable[str]) -> Iterator[Logged | None]:
    """None for a line that is in no known format. Blank lines and comments give nothing."""
    fields: list[str] = []
    for line in lines:
        if line[0] == "{":
            yield _from_json(line)
        elif line[0] == "#":
            if line.startswith("#Fields:") and "cs-uri-stem" in line:
                fields = line.split()[1:]
        elif fields:
            cells = line.split()
            if len(cells) == len(fields):
                yield _cloudfront(dict(zip(fields, cells, strict=True)))
            elif cells:
                yield None
        elif match := _combined(line):
            server, start, rest, method, host, target, status, agent = match.groups("")
            if "\\" in target:
                target = _ESCAPED_BYTE.sub(_unescaped, target)
            yield method, target, int(status), host or server, agent, rest or start
        elif not line.isspace():
            yield None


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
    return request["method"], target, int(entry["status"]), host, agent, address


def _is_from_a_script(headers: Mapping[str, list[str]]) -> bool:
    """Android's in-app browsers send X-Requested-With too, with the name of their app."""
    names = _SCRIPT_HEADERS.intersection(headers)
    return bool(names) or headers.get("X-Requested-With") == ["XMLHttpRequest"]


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
        )
    except (KeyError, ValueError):
        return None
