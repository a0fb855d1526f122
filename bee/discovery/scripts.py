"""Signs that a page's scripts load what no tag names. Only a browser can say what they load."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from selectolax.lexbor import LexborHTMLParser

from bee.discovery.found import ScriptLoad
from bee.findings import Finding, FindingKind
from bee.urls import BadUrl, canonical, quotable, target_of

_MOST = 20
_URL = rb"""["'`](?P<url>(?:\.{0,2}/|https?://)[^"'`\s\\$]{1,500}+)"""
_imports = re.compile(rb"(?:from|import\(?)\s*+" + _URL).finditer
# A call with a method of its own is not a GET, or not plainly one.
_requests = re.compile(
    rb"""(?:fetch\(|Worker\(|getJSON\(|\.open\(\s*+["'](?:GET|get)["']\s*+,)\s*+"""
    + _URL
    + rb"""(?![^)]{0,200}method["']?\s*:\s*+(?!["'`](?:GET|get)))"""
).finditer
_CHUNK_LOADER = b"ChunkLoadError"
"""Webpack, Rspack and Turbopack name it in the code that loads chunks on demand."""
_SCRIPT_TYPES = ("", "module", "text/javascript", "application/javascript")


def is_script(content_type: str) -> bool:
    return "javascript" in content_type.lower()


def script_loads(body: bytes, url: str, page: str, headers: Mapping[str, str]) -> list[ScriptLoad]:
    """From a script or an HTML page at `url`. Requests resolve against `page`, imports do not."""
    content_type = headers.get("content-type", "")
    if is_script(content_type):
        return list(islice(_loads_in(body, url, page), _MOST))
    if "html" not in content_type.lower():
        return []
    if "next-router-prefetch" in headers.get("vary", "").lower():
        return [ScriptLoad(url, None)]
    inline = "\n".join(
        node.text()
        for node in LexborHTMLParser(body).css("script:not([src])")
        if (node.attributes.get("type") or "").lower() in _SCRIPT_TYPES
    )
    return list(islice(_loads_in(inline.encode(errors="replace"), url, url), _MOST))


def _loads_in(script: bytes, url: str, page: str) -> Iterator[ScriptLoad]:
    if _CHUNK_LOADER in script:
        yield ScriptLoad(url, None)
    for matches, base in ((_imports(script), url), (_requests(script), page)):
        for match in matches:
            with suppress(BadUrl):
                yield ScriptLoad(url, canonical(match["url"].decode(errors="replace"), base))


def finding_of(load: ScriptLoad) -> Finding:
    what = quotable(target_of(load.url)) if load.url else "URLs that it works out as it runs"
    return Finding(FindingKind.SCRIPT_LOADS, quotable(target_of(load.found_on)), what)
