"""Which URLs belong to a job, and which lead nowhere."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from bee.discovery.found import LeftOut
from bee.urls import domain_of, target_of

_MAX_SEGMENTS = 32
_MAX_REPEATS = 3
_MAX_SCATTERED_REPEATS = 5
_NEVER_ESCAPED = "".join(set(string.punctuation) - set('"<>'))

# What a link to the current URL gathers when each page escapes it once more.
_escaped_again_and_again = re.compile(r"%(?:25){4}|(?:amp(?:;|%3[Bb])){4}").search
MOST_CALENDAR_PAGES = 200
"""Of one shape. That is 16 years of months."""
_NUMBER = re.compile(r"\d+")
_is_of_a_calendar = re.compile(
    r"[ck]alend[ae]r|agenda|[?&][\w-]*(?:date|day|week|month|year)="
    r"|(?<!\d)(?:1[89]|2\d)\d\d[-/][01]?\d(?!\d)",
    re.IGNORECASE,
).search


class Scope:
    """A job's domain and its globs, which match the whole of a URL's path and query.

    `*` stands for anything, slashes included. Every other character stands for itself, because
    `?` and `[` are common in queries.
    """

    def __init__(self, domain: str, include: Sequence[str], exclude: Sequence[str]) -> None:
        self._domain = domain
        self._include = _compile(include)
        self._exclude = _compile(exclude)

    def refusal(self, url: str) -> LeftOut | None:
        if domain_of(url) != self._domain:
            return LeftOut.OUT_OF_SCOPE
        if self.excludes(url) or (self._include and not self._include.fullmatch(target_of(url))):
            return LeftOut.EXCLUDED
        return None

    def excludes(self, url: str) -> bool:
        return bool(self._exclude and self._exclude.fullmatch(target_of(url)))


def _compile(globs: Sequence[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(map(_translate, globs))) if globs else None


def _translate(glob: str) -> str:
    # People paste whole URLs, leave out the first slash, and type "é" for "%C3%A9".
    glob = re.sub(r"^https?://[^/]*(\*)$|^https?://[^/]*", r"\1", glob)
    glob = glob if glob.startswith(("/", "*")) else f"/{glob}"
    first, *rest = map(_literal, quote(glob, _NEVER_ESCAPED, errors="replace").split("*"))
    if not rest:
        return first
    # The earliest place for each middle part is always as good as any, so nothing backtracks.
    return first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + f".*{rest[-1]}"


def _literal(text: str) -> str:
    """A few characters are escaped in a path and not in a query, or the other way round."""
    return "".join(
        f"(?:{re.escape(char)}|%{ord(char):X})" if char in "|^`{}'" else re.escape(char)
        for char in text
    )


def is_trap(url: str) -> bool:
    """Whether a URL looks like the work of a link that grows each time it is followed."""
    path, _, query = target_of(url).partition("?")
    if _escaped_again_and_again(url):
        return True
    # Filters repeat a name with different values. Only a trap repeats the value too.
    if _most_repeats([pair for pair in query.split("&") if pair]) > _MAX_REPEATS:
        return True
    return path.count("/") > _MAX_REPEATS and _path_loops(path)


def _path_loops(path: str) -> bool:
    if path.count("/") > _MAX_SEGMENTS:
        return True
    # Dates, map tiles and hashed folders repeat numbers and single letters in good faith.
    words = [part for part in path.split("/") if len(part) > 1 and not part.isdigit()]
    repeats = _most_repeats(words)
    if repeats <= _MAX_REPEATS:
        return False
    return repeats > _MAX_SCATTERED_REPEATS or any(
        words[-size:] * (_MAX_REPEATS + 1) == words[-size * (_MAX_REPEATS + 1) :]
        for words in (words, words[:-1])  # The loop may end in a file name.
        for size in range(1, len(words) // (_MAX_REPEATS + 1) + 1)
    )


def _most_repeats(parts: list[str]) -> int:
    return max(Counter(parts).values()) if len(parts) > 1 else len(parts)


def calendar_shape(url: str, linked_from: str) -> str | None:
    """For one page of a calendar that another links to, its URL with a 0 for each number."""
    target, parent = target_of(url), target_of(linked_from)
    shape = _NUMBER.sub("0", target)
    is_own = _is_of_a_calendar(target) and _is_of_a_calendar(parent)
    return shape[:200] if is_own and shape != target else None
