"""Allow and Disallow rules as one sorted text, which is searched as it is.

Objects for a mebibyte of rules would take 60 times that. A line is a pattern, a space, and 1 to
allow or 0 to forbid.
"""

import re
from collections.abc import Iterator
from os.path import commonprefix
from urllib.parse import quote, unquote, urlsplit

_SCANNED = 256
"""Characters of rules that are quicker to try than to divide."""
_is_plain = re.compile(r"[\w.~/=*-]*", re.ASCII).fullmatch
_KEPT_IN_PATHS = re.compile("%(2F|25)", re.IGNORECASE)
_KEPT_IN_PATTERNS = re.compile("%(2F|25|2A)", re.IGNORECASE)


def lines_for(pattern: str, allows: bool) -> Iterator[str]:
    if pattern.startswith(("http://", "https://")):
        pattern = f"/{pattern}"
    spelled = _spelled(pattern, _KEPT_IN_PATTERNS)
    yield f"{spelled} {allows:d}\n"
    if pattern.endswith("$"):  # It may be meant as itself, as above, or as the end.
        yield f"{spelled.removesuffix('%24')}$ {allows:d}\n"
    elif allows and spelled.endswith("/index.html"):
        yield f"{spelled.removesuffix('index.html')}$ 1\n"


def allows(text: str, start: int, url: str) -> bool:
    """The rules begin at `start`. The longest that matches wins, and in a tie one that allows."""
    if start == len(text):
        return True
    url = url.partition("#")[0]
    parts = urlsplit(url)
    if parts.path == "/robots.txt":
        return True
    target = (parts.path or "/") + (f"?{parts.query}" if "?" in url else "")
    path = _spelled(target, _KEPT_IN_PATHS).replace("*", "%2A")
    found = (line for line in _candidates(text, start, path) if _matches(line[:-2], path))
    return max(((len(line), line[-1] == "1") for line in found), default=(0, True))[1]


def _candidates(text: str, start: int, path: str) -> Iterator[str]:
    """Sorted lines share what the first and last do. If that does not match, none of them can."""
    spans = [(start, len(text))]
    while spans:
        start, end = spans.pop()
        second = text.index("\n", start) + 1
        if end - start <= _SCANNED or second == end:
            yield from text[start:end].splitlines()
            continue
        last = text.rindex("\n", start, end - 1) + 1
        shared = commonprefix([text[start:second], text[last:end]])  # noqa: RUF071
        if _matches(shared.partition(" ")[0], path):
            middle = max(text.rfind("\n", start, (start + end) // 2) + 1, second)
            spans += (start, middle), (middle, end)


def _matches(pattern: str, path: str) -> bool:
    """Each part is taken where it first fits, so nothing is tried twice."""
    first, *parts = pattern.split("*")
    if pattern.endswith("$"):
        path += "$"  # The only one in it, as any other is escaped.
    if not path.startswith(first):
        return False
    at = len(first)
    for part in parts:
        at = path.find(part, at)
        if at < 0:
            return False
        at += len(part)
    return True


def _spelled(text: str, kept: re.Pattern[str]) -> str:
    """One spelling for all that mean the same. The escapes in `kept` mean something else."""
    if _is_plain(text):
        return text
    return quote(unquote(kept.sub(lambda m: f"%25{m[1].upper()}", text)), safe="/%=*")
