"""Text from sites and users, made safe to store and to show."""

import re
import unicodedata
from datetime import datetime
from itertools import cycle
from urllib.parse import quote


def storable(text: str, length: int = 500) -> str:
    """Site text, cut to size and free of what PostgreSQL and JSON refuse."""
    return text[:length].replace("\0", "").encode(errors="replace").decode()


_FORMULA_SIGNS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """One line that cannot drive a terminal.

    Control, escape, bidirectional and other invisible characters are spelled out rather than
    dropped, so that two different texts never look the same.
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def spreadsheet_cell(text: str) -> str:
    """A CSV cell that no spreadsheet runs as a formula."""
    # Some spreadsheets skip leading spaces, and some take the full-width signs too.
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{printable(text)}" if first in _FORMULA_SIGNS else printable(text)


_URL = re.compile(r"(https?://[a-zA-Z0-9.-]+(?::[0-9]+)?)(\S*?)(?=[:,.]?(?:\s|$))")
# What mentions, links or formats in some chat. An underscore inside a word does none of those.
_MARKUP = re.compile(r"[<>@*~`|\\\[\]#]|&(?=\w+;)|:(?=[\w+-]+:)|(?<![^\W_])_|_(?![^\W_])")
_TO_FULL_WIDTH = 0xFEE0


def for_a_chat(text: str) -> str:
    """One line that mentions nobody and formats nothing. A URL still leads to its page."""

    def plain(words: str) -> str:
        return _MARKUP.sub(lambda mark: chr(ord(mark[0]) + _TO_FULL_WIDTH), words)

    def encoded(path: str) -> str:
        return quote(path, safe="/?=&%+,.").replace("_", "%5F").replace("~", "%7E")

    line = re.sub("`([^`]+)`", r"“ \1 ”", printable(" ".join(text.split())))
    # The split gives words, an origin and a path in turn.
    parts = zip(cycle((plain, str, encoded)), _URL.split(line))
    return "".join(safe(part) for safe, part in parts).replace("“ ", "“").replace(" ”", "”")


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 2 if seconds < 1 else 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min" if hours < 48 else f"{hours / 24:,.0f} days"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def from_now(moment: datetime, now: datetime) -> str:
    """In its largest unit alone."""
    seconds = (moment - now).total_seconds()
    units = (("days", 86400), ("h", 3600), ("min", 60), ("s", 1))
    name, size = next((one for one in units if abs(seconds) >= 1.5 * one[1]), units[-1])
    rough = f"{max(round(abs(seconds) / size), 1)} {name}"
    return f"in {rough}" if seconds >= 0 else f"{rough} ago"
