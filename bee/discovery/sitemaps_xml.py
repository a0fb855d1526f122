"""The entries of an XML sitemap or feed, as written.

This scans for the few tags that matter instead of parsing. A strict parser stops at the first
fault, and libxml2's recovery silently drops `&name` from URLs and nests later entries inside an
unclosed one. Nothing here can expand an entity or open a connection.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from html.entities import html5
from itertools import chain

_ROOTS = {"urlset", "sitemapindex", "rss", "feed", "rdf"}
_ENTRIES = {"url", "sitemap", "item", "entry"}
_FOREIGN = {"image", "video", "source"}
"""Parts of an entry that have a `loc` or `link` of their own."""
_FIELDS = {"loc", "priority", "lastmod", "link", "guid"}

_LOOKAHEAD = 2**16
_MOST_ALTERNATES = 1000
_TEXT = r"(?:[^<]++|<!\[CDATA\[[^<]*?\]\]>|<!--[^<>]*+>)*+"
# Nearly every entry is like this, and as one token it is read three times as fast.
_USUAL_ENTRY = r"""
    url>\s*+<loc>(?P<url>[^<]++)</loc>\s*+
    (?:<lastmod>(?P<lastmod>[^<]*+)</lastmod>\s*+)?+
    (?:<changefreq>\w*+</changefreq>\s*+)?+
    (?:<priority>(?P<priority>[0-9.]*+)</priority>\s*+)?+
    (?P<usual></url>)
"""
_TOKEN = re.compile(
    rf"""<(?:
        {_USUAL_ENTRY}
      | (?P<opener>!--|!\[CDATA\[)
      | (?P<slash>/)?+(?:(?P<prefix>[\w.-]++):)?+
        (?: (?P<name>{"|".join(sorted(_ROOTS | _ENTRIES | _FOREIGN))})(?P<rest>[\s/][^<>]*+)?>
            (?P<bare>{_TEXT})
          | (?P<field>{"|".join(sorted(_FIELDS))})(?P<attributes>[\s/][^<>]*+)?>
            (?P<text>{_TEXT})
            (?P<closed></(?:[\w.-]++:)?+(?P=field)\s*+>)?
        ))""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# An unclosed CDATA section costs its own entry and no other.
_SECTION_ENDS = {
    "!--": re.compile("-->"),
    "![CDATA[": re.compile(r"\]\]>|(?=</(?:\w{1,20}:)?(?:url|sitemap|item|entry)>)"),
}
_MARKUP = re.compile(
    r"<!\[CDATA\[(.*?)\]\]>|<!--[^<>]*>|&(amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});",
    re.DOTALL,
)
_HTML_ENTITY = re.compile(
    r"&(?!(?:amp|lt|gt|quot|apos);)(\w{2,31}|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});"
)
_ATTRIBUTE = re.compile(r"""(?<=\s)([\w:]++)\s*+=\s*+(["'])(.*?)\2""", re.DOTALL)


@dataclass(slots=True)
class RawEntry:
    tag: str
    prefix: str | None
    location: str | None = None
    whole: bool = True
    """Whether the location's end was seen."""
    fallback: str | None = None
    """For want of a location: a feed's permalink, or the text of the entry's own tag."""
    priority: str | None = None
    lastmod: str | None = None
    alternates: tuple[str, ...] = ()
    """The page in other languages."""


class XmlScanner:
    """Once its entries have run out, `complete` says whether the root element was closed."""

    def __init__(self, root: str, prefix: str | None) -> None:
        self._is_feed = root not in ("urlset", "sitemapindex")
        self._usual_tag = "sitemap" if root == "sitemapindex" else "url"
        self._prefix = prefix
        self.complete = False

    def entries(self, pieces: Iterator[str]) -> Iterator[RawEntry]:
        tags = ("item", "entry") if self._is_feed else ("url", "sitemap")
        entry: RawEntry | None = None
        in_foreign = False
        for token in _tokens(pieces):
            if token.lastgroup == "usual":
                if not self._is_feed:
                    if entry is not None:
                        yield entry
                    entry, in_foreign, self.complete = None, False, False
                    url, priority, lastmod = token.group("url", "priority", "lastmod")
                    yield RawEntry("url", None, _unescape(url), True, None, priority, lastmod)
                continue
            slash, prefix, name, rest, bare, field, attributes, text, closed = token.groups()[-9:]
            if field is None:
                name = name.lower()
                empty = rest is not None and rest.endswith("/")
                if name in _FOREIGN:
                    in_foreign = not (slash or empty)
                elif name in tags or name in _ROOTS:
                    if entry is not None:
                        yield entry
                    opens = name in tags and not (slash or empty)
                    entry, in_foreign = RawEntry(name, prefix) if opens else None, False
                    if entry is not None and bare and not self._is_feed:
                        entry.fallback = _unescape(bare)
                    self.complete = name in _ROOTS and bool(slash or empty)
                continue
            field = field.lower()
            if field == "link" and attributes and entry is not None and entry.tag == "url":
                _read_alternate(entry, attributes)
            if slash or in_foreign or prefix not in (None, self._prefix, entry and entry.prefix):
                continue
            if self._is_feed:
                if entry is not None:
                    _read_feed_field(entry, field, attributes or "", text, bool(closed))
            elif field == "loc":
                if entry is not None and entry.location is not None:
                    yield entry
                    entry = None
                entry = entry or RawEntry(self._usual_tag, prefix)  # Its own tag was left out.
                entry.location, entry.whole = _unescape(text), bool(closed)
            elif field == "priority" and entry is not None and closed:
                entry.priority = _unescape(text)
            elif field == "lastmod" and entry is not None and closed:
                entry.lastmod = text
        if entry is not None and entry.location is not None and entry.whole:
            yield entry


def _attributes_of(tag: str) -> dict[str, str]:
    return {name.lower(): value for name, _, value in _ATTRIBUTE.findall(tag)}


def _read_alternate(entry: RawEntry, tag: str) -> None:
    attributes = _attributes_of(tag)
    if (
        "hreflang" in attributes
        and "href" in attributes
        and len(entry.alternates) < _MOST_ALTERNATES
    ):
        entry.alternates += (_unescape(attributes["href"]),)


def _read_feed_field(entry: RawEntry, field: str, tag: str, text: str, closed: bool) -> None:
    attributes = _attributes_of(tag)
    if field == "guid" and closed and attributes.get("ispermalink") != "false":
        entry.fallback = _unescape(text)
    elif field == "link" and not entry.location:
        if "href" not in attributes:
            entry.location, entry.whole = _unescape(text), closed
        elif attributes.get("rel", "alternate") == "alternate":
            entry.location, entry.whole = _unescape(attributes["href"]), True


def _tokens(pieces: Iterator[str]) -> Iterator[re.Match[str]]:
    """The tags that matter, outside comments and CDATA sections."""
    buffer = ""
    section_end: re.Pattern[str] | None = None
    for piece in chain(pieces, [None]):
        buffer += piece or ""
        # A token that starts near the end of the buffer may go on in the next piece.
        limit = len(buffer) if piece is None else max(0, len(buffer) - _LOOKAHEAD)
        position = 0
        while (match := (section_end or _TOKEN).search(buffer, position)) and match.start() < limit:
            position = match.end()
            if section_end:
                section_end = None
            elif opener := match["opener"]:
                section_end = _SECTION_ENDS[opener.upper()]
            else:
                yield match
        buffer = buffer[max(position, limit) :]


def _unescape(text: str) -> str:
    """Only escapes that end in `;`, so a bare `&` stays, and `&copy=1` is no copyright sign."""
    if "&" in text or "<" in text:
        # Generators escape for HTML, and some then escape that for XML or wrap it in CDATA.
        text = _HTML_ENTITY.sub(lambda match: _letter(match[1]), _MARKUP.sub(_plain, text))
    return text.strip()


def _plain(markup: re.Match[str]) -> str:
    cdata, entity = markup.groups("")
    return _letter(entity) if entity else cdata


def _letter(entity: str) -> str:
    if not entity.startswith("#"):
        return html5.get(f"{entity};", f"&{entity};")
    code = int(entity[2:], 16) if entity[1] == "x" else int(entity[1:])
    return chr(code) if code <= sys.maxunicode else "\ufffd"
