"""URL lists as people bring them: one on each line, or a table with a column of them."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from bee.errors import InvalidInput
from bee.model.urls import BadUrl, canonical, quotable, with_scheme

_SAMPLE_LINES = 1000
_MAX_LINES_IN_A_ROW = 100
# Spaces of every kind, invisible marks that come with pasting, and the end-of-file mark of DOS.
_PADDING = " \t\n\v\f\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"

# Without a scheme it takes a dotted name or an address to be a host: "Total" and "1.5" are not.
_FILE_TYPE = r"(?:html?|php|aspx?|jsp|xml|txt|[ct]sv|xlsx?|pdf|json|css|js|png|jpe?g|gif|svg)\b"
_NAME = rf"(?:[\w-]++\.)++(?!{_FILE_TYPE}(?!-))(?:xn--[\w-]++|[^\W\d_]{{2,}}+)\.?"
_ADDRESS = r"localhost|(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\b\.?){4}|\[[\da-f:]++\]|[a-z][\w-]*(?=:\d+/)"
_HOST = rf"(?:{_NAME}|{_ADDRESS})(?::\d++)?"
_locates = re.compile(
    rf"""["'<“]?(?:https?://|/(?!/)|(?://)?{_HOST}(?:[/?#"'>”]|\Z))""", re.I
).match
_separator = re.compile(r"[\s,;|]").search
_more = re.compile(
    rf'\t|[,;|] ?"|[,;|]\s+{_HOST}(?![\w.])|(?:\s|^[^?]*[,;|])(?:https?://|{_HOST}/)|\s/\w', re.I
).search
_url_tail = re.compile(r"(?![\d/]+$|http)\S*(?:[/=&]|\.[a-z]{2,5}$)\S*").fullmatch
_comment = re.compile(r'"?(?:#(?!\d*[,;\t])|//\s|sep=|```)', re.I).match  # "#," is a heading.
_total = re.compile(r"(?:grand |sub)?totals?\b|sum(?:me)?\b|gesamt", re.I).match
_host_heading = re.compile(r"host ?(?:name)?|domain", re.I).fullmatch
_url_heading = re.compile(
    r'"?(?:(?:top|full|landing|page|final|web)[ _-]?)*'
    r"(?:ur[li]s?|pages?|address(?:es)?|adresse|loc|location|(?:perma)?links?|paths?|seiten?)"
    r'(?: path.*| \+ query string)?:?"?',
    re.I,
).fullmatch

Row = tuple[int, list[str]]


class BadLine(NamedTuple):
    number: int
    text: str
    problem: str


class Layout(NamedTuple):
    delimiter: str
    """With none, each line is one cell."""
    column: int
    header: Row
    note: str | None
    """What Bee chose, as a clause."""


_PLAIN = Layout("", 0, (0, []), None)


def read_list(lines: list[str], layout: Layout, base: str | None) -> Iterator[str | BadLine]:
    """Canonical URLs in order, repeats included. `base` is the origin of bare paths."""
    delimiter, at, (top, names), _ = layout
    host_at = next((i for i, name in enumerate(names) if _host_heading(name)), None)
    for number, cells in _rows(lines, delimiter):
        cell = _cell(cells, at)
        is_title = number < top and (not _locates(cell) or (at and _filled(cells) < _filled(names)))
        if is_title or cells == names:
            continue
        spare = cells[at + 1 : at + 1 + len(cells) - len(names)] if len(cells) > len(names) else []
        if names and spare and (len(names) == at + 1 or _url_tail(spare[-1])):
            cell = delimiter.join(filter(None, [cell, *spare]))  # Nobody quoted the URL's commas.
        host = "" if host_at is None else _cell(cells, host_at).rstrip("/")
        try:
            yield _url(cell, host or base)
        except BadUrl as error:
            if _locates(cell) or not (delimiter or names) or not any(map(_total, cells)):
                yield BadLine(number, quotable(cell or " ".join(cells).strip()), str(error))


def _url(text: str, base: str | None) -> str:
    if "#" in text:
        text = re.split(r"\s#", text)[0].rstrip(_PADDING)
    if text[:1] + text[-1:] in ('""', "''", "<>", "“”"):
        text = text[1:-1].strip().replace('""', '"')
    if not _locates(text) or text[0] in "\"'<“":
        raise BadUrl("it is not an http or https URL" if text else "the row has no URL")
    if _separator(text) and _more(text):  # The first is far quicker, and rules out most URLs.
        raise BadUrl("it holds more than one URL, or more than a URL")
    if text.startswith("/") and not text.startswith("//"):
        if not base:
            raise BadUrl("it is a path with no host, so pass --base https://example.com")
        text = base + text
    return canonical(with_scheme(text))


def _rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    """Those that hold something, numbered as an editor shows them."""
    end = 0
    for start, line in enumerate(lines):
        if start < end or _comment(line.lstrip(_PADDING)):
            continue
        cells = [line]
        if delimiter:
            ahead = (f"{line}\n" for line in lines[start : start + _MAX_LINES_IN_A_ROW])
            reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                cells, end = next(reader), start + reader.line_num
            except csv.Error:  # A stray quote must not swallow the rows below it.
                alone = (line.replace('"', "") if line.count('"') % 2 else line)[:100_000]
                cells = next(csv.reader([alone], delimiter=delimiter, skipinitialspace=True))
        if any(cells := [cell.strip(_PADDING) for cell in cells]):
            yield start + 1, cells


def layout_of(lines: list[str], wanted: str | None) -> Layout:
    """Try each delimiter, and keep the one that best sets a column of URLs apart."""
    lines = lines[:_SAMPLE_LINES]
    declared = re.match(r'"?sep=([^\w" ])', lines[0], re.I)
    marks = [declared[1]] if declared else ["\t", ";", ",", "|", ""]
    tried = [found for mark in marks if (found := _try(lines, mark, wanted, bool(declared)))]
    if wanted and not tried:
        names = ", ".join(map(quotable, filter(None, layout_of(lines, None).header[1][:20])))
        advice = f"choose from {names}" if names else "with no header, give its number, from 1"
        raise InvalidInput(f"Option column: no column {wanted!r} holds URLs: {advice}.", "column")
    return max(tried, key=lambda found: found[0])[1] if tried else _PLAIN


def _try(
    lines: list[str], mark: str, wanted: str | None, declared: bool
) -> tuple[tuple[int, ...], Layout] | None:
    rows = list(_rows(lines, mark))
    data = [(number, cells) for number, cells in rows if any(map(_locates, cells))]
    if not data:
        return None
    top, names = _header(rows, data, mark, wanted)
    data = [row for row in data if row[0] > top]
    held: dict[int, list[str]] = {}
    for _, cells in data:
        for i in (i for i, cell in enumerate(cells) if _locates(cell)):
            held.setdefault(i, []).append(cells[i])
    # The rule: a column headed like "URL", else one that is mostly URLs, else the leftmost.
    merits = {
        i: (_is_named(_cell(names, i), wanted), 2 * len(urls) > len(data), "/" in "".join(urls), -i)
        for i, urls in held.items()
        if not wanted or wanted == str(i + 1) or _is_named(_cell(names, i), wanted)
    }
    wide = [row for row in data if len(row[1]) > 1]
    is_table = names or declared or (wanted and wide) or _has_columns(lines, data, wide, mark)
    if not merits or (mark and not is_table):
        return None
    at = max(merits, key=merits.__getitem__)
    titles = {i: repr(quotable(name)) if (name := _cell(names, i)) else str(i + 1) for i in held}
    note = None
    if mark and not wanted:
        others = ", ".join(titles[i] for i in sorted(held)[:20] if i != at)
        note = f"took the URLs from column {titles[at]}"
        note += f", and not from {others}; --column chooses" if others else ""
    elif not mark and not names and 2 * sum(bool(_separator(u)) for u in held[0]) > len(data):
        note = f"took each whole line as a URL, as in {quotable(held[0][0])}; in a table, "
        note += "--column chooses"
    # The wrong delimiter leaves other cells stuck to a URL, or cuts its end off.
    pairs = [(_cell(cells, at), _cell(cells, at + 1).partition(" ")[0]) for _, cells in wide]
    clean = sum(
        2 * (not re.search(r'[\s"]', url)) - bool(mark != "\t" and _url_tail(after))
        for url, after in pairs
    )
    rank = bool(mark and names), merits[at][0], bool(mark), clean, mark == "\t", -len(data[0][1][0])
    if len(data) == 1 and len(held) > 1 and not (names or wanted):
        return rank, _PLAIN  # Several URLs on one line, of which a column would keep only one.
    return rank, Layout(mark, at, (top, names), note)


def _header(rows: list[Row], data: list[Row], mark: str, wanted: str | None) -> Row:
    """The fullest row of words above the URLs, for preference one that names their column."""
    # A title above a table may hold a URL or two of its own.
    first, limit = data[0], data[:3][-1] if mark else data[0]
    words = [row for row in rows if row[0] < limit[0] and row not in data[:3]]
    words = [row for row in words if len(row[1]) > 1 or not mark]
    named = [row for row in words if any(_is_named(cell, wanted) for cell in row[1])]
    above = [row for row in words[::-1] if row < first and len(row[1]) == len(limit[1]) > 1]
    return max(named or above, key=lambda row: _filled(row[1]), default=(0, []))


def _has_columns(lines: list[str], data: list[Row], wide: list[Row], mark: str) -> bool:
    """With no header, tell columns from the commas and semicolons that URLs may hold."""
    if mark == "\t":
        return wide == data or any(_filled(cells) > 1 for _, cells in wide)
    whole = [lines[number - 1].strip(_PADDING) for number, _ in wide]
    if 2 * sum(not _locates(line) or " " in line or bool(_more(line)) for line in whole) > len(
        data
    ):
        return True
    rest = [cells[1:] for _, cells in wide if any(cells[1:])]
    tails = sum(any(map(_url_tail, cells)) for cells in rest)
    is_tail = len(data) == 1 or all("?" in c[0] for _, c in wide) or 2 * tails >= len(rest)
    return len(wide) >= 0.9 * len(data) and not (rest and is_tail)


def _is_named(heading: str, wanted: str | None) -> bool:
    return heading.lower() == wanted.strip().lower() if wanted else bool(_url_heading(heading))


def _cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))
