"""URL lists as people bring them: one on each line, or a table with a column of them.

`csv` splits the rows. `layout_of` tries each delimiter on the first lines, and finds the header
and the column of URLs. `read_list` then reads that column.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bee.errors import InvalidInput
from bee.urls import BadUrl, canonical, quotable, with_scheme

_SAMPLE_LINES = 1000
_MAX_LINES_IN_A_ROW = 100
# Spaces of every kind, invisible marks that come with pasting, and the end-of-file mark of DOS.
_PADDING = " \t\n\v\f\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"

# Without a scheme it takes a dotted name or an address to be a host: "Total" and "1.5" are not.
_FILE_TYPE = r"(?:html?|php|aspx?|jsp|xml|txt|[ct]sv|xlsx?|pdf|json|css|js|png|jpe?g|gif|svg)\b"
_NAME = rf"(?:[\w-]++\.)++(?!{_FILE_TYPE}(?!-))(?:xn--[\w-]++|[^\W\d_]{{2,}}+)\.?"
_ADDRESS = r"localhost|(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\b\.?){4}|\[[\da-f:]++\]|[a-z][\w-]*(?=:\d+/)"
_HOST = rf"(?:{_NAME}|{_ADDRESS})(?::\d++)?"
_starts_like_url = re.compile(
    rf"""["'<“]?(?:https?://|/(?!/)|(?://)?{_HOST}(?:[/?#"'>”]|\Z))""", re.I
).match
_has_separator = re.compile(r"[\s,;|]").search
_holds_more = re.compile(
    rf'\t|[,;|] ?"|[,;|]\s+{_HOST}(?![\w.])|(?:\s|^[^?]*[,;|])(?:https?://|{_HOST}/)|\s/\w', re.I
).search
_ends_like_url = re.compile(r"(?![\d/]+$|http)\S*(?:[/=&]|\.[a-z]{2,5}$)\S*").fullmatch
# "#," starts a header, whose first column numbers the rows.
_is_comment = re.compile(r'"?(?:#(?!\d*[,;\t])|//\s|sep=|```)', re.I).match
_is_total = re.compile(r"(?:grand |sub)?totals?\b|sum(?:me)?\b|gesamt", re.I).match
_is_host_heading = re.compile(r"host ?(?:name)?|domain", re.I).fullmatch
_is_url_heading = re.compile(
    r'"?(?:(?:top|full|landing|page|final|web)[ _-]?)*'
    r"(?:ur[li]s?|pages?|address(?:es)?|adresse|loc|location|(?:perma)?links?|paths?|seiten?)"
    r'(?: path.*| \+ query string)?:?"?',
    re.I,
).fullmatch


class BadLine(NamedTuple):
    number: int
    text: str
    problem: str


class Row(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def filled(self) -> int:
        return sum(map(bool, self.cells))


_NO_HEADER = Row(0, [])


class Layout(NamedTuple):
    delimiter: str = ""
    """Without a delimiter, each line is one cell."""
    column: int = 0
    header: Row = _NO_HEADER
    url_rows: tuple[Row, ...] = ()
    """The rows of the sample that hold a URL."""


def read_list(lines: list[str], layout: Layout, base: str | None) -> Iterator[str | BadLine]:
    """Canonical URLs in order, repeats included. `base` is the origin of bare paths."""
    return (url for _, url in read_rows(lines, layout, base))


def read_rows(
    lines: list[str], layout: Layout, base: str | None
) -> Iterator[tuple[Row, str | BadLine]]:
    delimiter, header = layout.delimiter, layout.header
    host_column = next((i for i, name in enumerate(header.cells) if _is_host_heading(name)), None)
    for row in _rows(lines, delimiter):
        if row.cells == header.cells or (row.number < header.number and _is_title(row, layout)):
            continue
        text = _url_cell(row, layout)
        host = None if host_column is None else row.cell(host_column).rstrip("/")
        try:
            yield row, _url(text, host or base)
        except BadUrl as error:
            is_total = (delimiter or header.cells) and any(map(_is_total, row.cells))
            if _starts_like_url(text) or not is_total:
                shown = quotable(text or " ".join(row.cells).strip())
                yield row, BadLine(row.number, shown, str(error))


def _is_title(row: Row, layout: Layout) -> bool:
    """Above the header, only what looks like the rows below it is one of them."""
    is_short = layout.column > 0 and row.filled() < layout.header.filled()
    return is_short or not _starts_like_url(row.cell(layout.column))


def _url_cell(row: Row, layout: Layout) -> str:
    """A row that is wider than its header may hold a URL whose commas nobody quoted."""
    surplus = max(len(row.cells) - len(layout.header.cells), 0) if layout.header.cells else 0
    pieces = row.cells[layout.column : layout.column + 1 + surplus]
    is_last_column = layout.column == len(layout.header.cells) - 1
    if len(pieces) > 1 and (is_last_column or _ends_like_url(pieces[-1])):
        return layout.delimiter.join(filter(None, pieces))
    return row.cell(layout.column)


def _url(text: str, base: str | None) -> str:
    if "#" in text:
        text = re.split(r"\s#", text)[0].rstrip(_PADDING)
    if text[:1] + text[-1:] in ('""', "''", "<>", "“”"):
        text = text[1:-1].strip().replace('""', '"')
    if not _starts_like_url(text) or text[0] in "\"'<“":
        raise BadUrl("it is not an http or https URL" if text else "the row has no URL")
    if _has_separator(text) and _holds_more(text):  # The first is quick, and rules out most URLs.
        raise BadUrl("it holds more than one URL, or more than a URL")
    if text.startswith("/") and not text.startswith("//"):
        if not base:
            raise BadUrl("it is a path with no host, so pass --base https://example.com")
        text = base + text
    return canonical(with_scheme(text))


def _rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows that are not empty, numbered as an editor shows them."""
    end = 0
    for start, line in enumerate(lines):
        if start < end or _is_comment(line.lstrip(_PADDING)):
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
            yield Row(start + 1, cells)


def layout_of(lines: list[str], wanted: str | None) -> Layout:
    """A table if some delimiter makes one, else a plain list. `wanted` is --column."""
    sample = lines[:_SAMPLE_LINES]
    if declared := re.match(r'"?sep=([^\w" ])', sample[0], re.I):
        layout = _split(sample, declared[1], wanted)
    else:
        splits = (_split(sample, delimiter, wanted) for delimiter in "\t;,|")
        tables = [split for split in splits if split and _is_table(split, sample, wanted)]
        tables = [table for table in tables if table.header.cells] or tables
        layout = max(tables, key=_fit) if tables else _split(sample, "", wanted)
    if wanted and not layout:
        names = ", ".join(map(quotable, filter(None, layout_of(sample, None).header.cells[:20])))
        advice = f"choose from {names}" if names else "with no header, give its number, from 1"
        raise InvalidInput(f"Option column: no column {wanted!r} holds URLs: {advice}.", "column")
    if layout and not (wanted or layout.header.cells) and _is_one_line_of_urls(layout):
        return Layout()  # A column would keep only one of them.
    return layout or Layout()


def _split(sample: list[str], delimiter: str, wanted: str | None) -> Layout | None:
    """The layout under one delimiter, if that gives a column of URLs."""
    rows = list(_rows(sample, delimiter))
    url_rows = [row for row in rows if any(map(_starts_like_url, row.cells))]
    if not url_rows:
        return None
    header = _header(rows, url_rows[: 3 if delimiter else 1], delimiter, wanted)
    url_rows = [row for row in url_rows if row.number > header.number]
    urls = _urls_by_column(url_rows)
    # The column asked for or headed like "URL", else the first of URLs, else of bare hosts.
    named = [i for i in urls if _is_named(header.cell(i), wanted) or wanted == str(i + 1)]
    columns = named if named or wanted else list(urls)
    columns = [i for i in columns if 2 * len(urls[i]) > len(url_rows)] or columns
    columns = [i for i in columns if any("/" in url for url in urls[i])] or columns
    return Layout(delimiter, min(columns), header, tuple(url_rows)) if columns else None


def _header(rows: list[Row], first_urls: list[Row], delimiter: str, wanted: str | None) -> Row:
    """The fullest row of words that names a column of URLs, else that is as wide as the table.

    It may come after the first URLs, as a title above the table may hold some of its own.
    """
    first, last = first_urls[0], first_urls[-1]
    words = [row for row in rows if row.number < last.number and row not in first_urls]
    words = [row for row in words if len(row.cells) > 1 or not delimiter]
    named = [row for row in words if any(_is_named(cell, wanted) for cell in row.cells)]
    above = [row for row in reversed(words) if row.number < first.number]
    as_wide = [row for row in above if len(row.cells) == len(last.cells) > 1]
    return max(named or as_wide, key=Row.filled, default=_NO_HEADER)


def _is_table(layout: Layout, sample: list[str], wanted: str | None) -> bool:
    """Tell columns from the commas and semicolons that the URLs of a plain list may hold."""
    rows = layout.url_rows
    split = [row for row in rows if len(row.cells) > 1]
    if layout.header.cells or (wanted and split):
        return True
    if layout.delimiter == "\t":  # No URL holds one, but it may be mere indentation.
        return len(split) == len(rows) or any(row.filled() > 1 for row in split)
    lines = [sample[row.number - 1].strip(_PADDING) for row in split]
    if 2 * sum(map(_is_more_than_a_url, lines)) > len(rows):
        return True
    rests = [row.cells[1:] for row in split if any(row.cells[1:])]
    cuts_paths = 2 * sum(any(map(_ends_like_url, rest)) for rest in rests) >= len(rests)
    cuts_queries = all("?" in row.cells[0] for row in split)
    may_be_whole_urls = rests and (cuts_paths or cuts_queries or len(rows) == 1)
    return len(split) >= 0.9 * len(rows) and not may_be_whole_urls


def _fit(table: Layout) -> tuple[int, int]:
    """The delimiter that does the URLs least harm wins. Of equals, a tab, or else the first."""
    score = 0
    for row in table.url_rows:
        next_word = row.cell(table.column + 1).partition(" ")[0]
        if len(row.cells) > 1 and not re.search(r'[\s"]', row.cell(table.column)):
            score += 2  # No other cell is stuck to the URL.
        if table.delimiter != "\t" and _ends_like_url(next_word):
            score -= 1  # Its end may have been cut off.
    return score, 0 if table.delimiter == "\t" else -len(table.url_rows[0].cells[0])


def note_on(layout: Layout) -> str | None:
    """What Bee chose that --column could change, as a clause."""
    urls = _urls_by_column(layout.url_rows)
    if layout.delimiter:
        names = {i: layout.header.cell(i) for i in sorted(urls)}
        titles = {i: repr(quotable(name)) if name else str(i + 1) for i, name in names.items()}
        note = f"took the URLs from column {titles.pop(layout.column)}"
        others = ", ".join(list(titles.values())[:20])
        return f"{note}, and not from {others}; --column chooses" if others else note
    lines = urls.get(0, [])
    if layout.header.cells or 2 * len(list(filter(_has_separator, lines))) <= len(lines):
        return None
    example = quotable(lines[0])
    return f"took each whole line as a URL, as in {example}; in a table, --column chooses"


def _urls_by_column(rows: Iterable[Row]) -> dict[int, list[str]]:
    urls: dict[int, list[str]] = {}
    for row in rows:
        for column, cell in enumerate(row.cells):
            if _starts_like_url(cell):
                urls.setdefault(column, []).append(cell)
    return urls


def _is_one_line_of_urls(layout: Layout) -> bool:
    return len(layout.url_rows) == 1 and len(_urls_by_column(layout.url_rows)) > 1


def _is_more_than_a_url(line: str) -> bool:
    return not _starts_like_url(line) or " " in line or bool(_holds_more(line))


def _is_named(heading: str, wanted: str | None) -> bool:
    return heading.lower() == wanted.strip().lower() if wanted else bool(_is_url_heading(heading))
