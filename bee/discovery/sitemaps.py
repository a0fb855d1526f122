"""Sitemaps, indexes, RSS and Atom feeds and text sitemaps, known by their bytes alone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import IO, NamedTuple

from bee.discovery.sitemaps_text import SitemapText
from bee.discovery.sitemaps_xml import RawEntry, XmlScanner
from bee.limits import MAX_URL_LENGTH
from bee.urls import BadUrl, canonical, quotable

_xml_root = re.compile(
    r"""
    (?: [\s\ufeff]++ | <\?[^>]*+> | <!--.*?--> | <!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>
      | (?:<br\ ?/?>\s*+<b>|PHP\ )?(?:Warning|Notice|Deprecated)(?:</b>)?:[^\n]*+  # From PHP.
    )*+
    <(?:(?P<prefix>[\w.-]++):)?
    (?P<name>urlset|sitemapindex|rss|feed|rdf(?=[^>]*purl\.org/rss))[\s/>]
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
).match
_url_alone = re.compile(r"https?://[^\s<>]+", re.IGNORECASE).fullmatch
_LINE_END = re.compile(r"[\r\n]")
_SNIFFED_LINES = 50


class Entry(NamedTuple):
    url: str
    priority: float | None
    is_sitemap: bool
    lastmod: str | None = None

    @property
    def modified_at(self) -> float | None:
        """As a Unix time. A date without a zone is in UTC, and junk is none."""
        try:
            date = datetime.fromisoformat((self.lastmod or "").strip())
        except ValueError:
            return None
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() if date.year > 1970 else None


class Problem(NamedTuple):
    message: str
    """A clause."""
    text: str | None
    """The skipped entry's URL, fit to show. None when the problem ended the reading."""
    is_sitemap: bool = False

    @property
    def hides_pages(self) -> bool:
        """Whether it cost pages that nobody can count."""
        return self.text is None or self.is_sitemap


def sniff(file: IO[bytes]) -> bool:
    """Whether a seekable file is a sitemap of any kind. Leaves it at its start."""
    head = next(SitemapText(file).pieces())
    file.seek(0)
    return bool(_xml_root(head)) or _is_text_sitemap(head)


def is_xml(file: IO[bytes]) -> bool:
    """Whether a seekable file is a sitemap or feed in XML."""
    return bool(_xml_root(next(SitemapText(file).pieces())))


def read_sitemap(file: IO[bytes], base: str | None) -> Iterator[Entry | Problem]:
    """Stream a seekable file's entries. `base` is its own URL, for entries that are relative."""
    text = SitemapText(file)
    rest = text.pieces()
    head = next(rest)
    pieces = chain([head], rest)
    if root := _xml_root(head):
        if "<!ENTITY" in root[0]:
            yield Problem("it declares XML entities, which Bee does not expand", None)
            return
        scanner = XmlScanner(root["name"].lower(), root["prefix"])
        for raw in scanner.entries(pieces):
            yield _xml_entry(raw, base)
            for url in raw.alternates:
                if url != raw.location:
                    yield _xml_entry(RawEntry(raw.tag, None, url, priority=raw.priority), base)
        if not scanner.complete:
            yield Problem(text.fault or "it is cut short", None)
    elif _is_text_sitemap(head):
        for line in filter(_has_content, map(_trim, _lines(pieces, text))):
            yield _entry(line, None, None, False)
        if text.fault:
            yield Problem(text.fault, None)
    else:
        yield Problem(text.fault or ("it is not a sitemap" if _trim(head) else "it is empty"), None)


def _is_text_sitemap(head: str) -> bool:
    lines = [line for line in map(_trim, _LINE_END.split(head)) if _has_content(line)]
    sample = lines[:_SNIFFED_LINES]
    if not sample or sample[0].startswith("<"):
        return False
    # One bad line does not spoil a list, and one URL does not make a list of prose.
    urls = sum(1 for line in sample if _url_alone(line))
    return 2 * urls > len(sample) or (2 * urls == len(sample) and bool(_url_alone(sample[0])))


def _trim(line: str) -> str:
    return line.lstrip("\ufeff").strip()


def _has_content(line: str) -> bool:
    return bool(line) and not line.startswith("#")


def _lines(pieces: Iterator[str], text: SitemapText) -> Iterator[str]:
    unfinished = ""
    for piece in pieces:
        *lines, unfinished = _LINE_END.split(unfinished + piece)
        yield from lines
        if len(unfinished) > 4 * MAX_URL_LENGTH:
            unfinished = unfinished[: 4 * MAX_URL_LENGTH]  # Enough to be refused as too long.
    if not text.fault:
        yield unfinished


def _xml_entry(raw: RawEntry, base: str | None) -> Entry | Problem:
    location, is_sitemap = raw.location or raw.fallback or "", raw.tag == "sitemap"
    if not location:
        return Problem("the entry has no URL", "")
    if raw.location and not raw.whole:
        return Problem(
            "the entry's URL is not closed by its end tag", quotable(location), is_sitemap
        )
    # Only Atom allows any relative URL. Elsewhere "example.com/a" and junk must not become paths.
    relative = raw.tag == "entry" or location.startswith(("/", "./", "../"))
    return _entry(location, base if relative else None, raw.priority, is_sitemap, raw.lastmod)


def _entry(
    text: str, base: str | None, priority: str | None, is_sitemap: bool, lastmod: str | None = None
) -> Entry | Problem:
    if "\ufffd" in text:
        return Problem("the URL is not in the file's encoding", quotable(text), is_sitemap)
    try:
        return Entry(canonical(text, base), _priority(priority), is_sitemap, lastmod or None)
    except BadUrl as error:
        return Problem(str(error), quotable(text), is_sitemap)


def _priority(text: str | None) -> float | None:
    if text is None:
        return None
    try:
        priority = float(text.replace(",", "."))
    except ValueError:
        return None
    return priority if 0 <= priority <= 1 else None
