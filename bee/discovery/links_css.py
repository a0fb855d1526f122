"""URLs in the small languages that pages embed: CSS, and `srcset`."""

import re
import sys
from collections.abc import Iterator

from bee.http.messages import Use

_STRING = r"""(?:"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?)"""

# Comments and strings are matched too, so that a url() inside one is passed over.
_CSS_TOKEN = re.compile(
    rf"""
      /\*.*?(?:\*/|\Z)
    | @namespace[^;]*+
    | (?:url\(|@import|image-set\(|(?<=\dx),)\s*+(?P<quoted>{_STRING})
    | url\(\s*+(?P<bare>(?:[^\s"'()\\]++|\\[0-9a-f]{{1,6}}\s?|\\.)*+)\s*+\)
    | {_STRING}
    | (?P<context>@import|(?<![\w-])src\s*+:|(?:mask(?:-image)?|shape-outside)\s*+:|[;{{}}])
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))", re.DOTALL)

# A candidate's URL runs to the next space, so it may hold commas anywhere but at its end.
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*+)", re.ASCII)

_IMAGE = Use("image")
# By the first letters of what precedes a URL. Only @font-face has a `src`.
_USES = {
    "@im": Use("style"),
    "src": Use("font", "cors"),
    "mas": Use("image", "cors"),
    "sha": Use("image", "cors"),
}


def css_references(css: str) -> Iterator[tuple[str, Use]]:
    use = _IMAGE
    for token in _CSS_TOKEN.finditer(css):
        if token["context"] or token[0].startswith("@"):
            use = _USES.get(token[0][:3].lower(), _IMAGE)
        quoted = token["quoted"]
        reference = quoted[1:-1] if quoted and quoted[0] == quoted[-1] else token["bare"]
        if reference:
            yield _ESCAPE.sub(_unescape, reference), use


def _unescape(escape: re.Match[str]) -> str:
    return escape[2] or chr(min(int(escape[1], 16), sys.maxunicode))


def srcset_references(srcset: str) -> Iterator[str]:
    for candidate in _CANDIDATE.finditer(srcset):
        yield candidate[1].rstrip(",")
