"""How a list file is laid out, judged from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass

from bee.parsing.lists_rows import Line, Row, rows_of

_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_FILE_TYPES = r"(?:html?|php|aspx?|jsp|xml|txt|[ct]sv|xlsx?|pdf|json|css|js|png|jpe?g|gif|svg)"
# Without a scheme it takes a dotted name or an address to be a host: "Total" and "1.5" are not.
names_a_host = re.compile(
    rf"""https?://|(?://)?(?:
        (?:[\w-]++\.)++(?!{_FILE_TYPES}\b(?!-))(?:xn--[\w-]++|[^\W\d_]{{2,}}+)\.?
      | localhost | {_OCTET}(?:\.{_OCTET}){{3}} | \[[0-9a-f:]++\] | [a-z][\w-]*+(?=:\d++/)
    )(?::\d++)?(?:[/?\#]|\Z)""",
    re.IGNORECASE | re.VERBOSE,
).match
_url_heading = re.compile(
    r"(?:(?:top|full|landing|page|final|web)[ _-]?)*"
    r"(?:ur[li]s?|pages?|address(?:es)?|adresse|loc|location|(?:perma)?links?|paths?|seiten?)"
    r"(?: path.*| \+ query string)?:?",
    re.IGNORECASE,
).fullmatch
_host_heading = re.compile(r"host ?(?:name)?|domain", re.IGNORECASE).fullmatch
_separator_line = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE).fullmatch
_figure = re.compile(r"[-+$€£]?\d[\d\s.,:/%TZ+-]*").fullmatch
_url_tail = re.compile(r"\S*(?:[/=&]|\.[a-z]{2,5}$)\S*").fullmatch


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str | None = None
    column: int = 0
    header: Row | None = None
    """It and all above it are not data."""
    host_column: int | None = None
    """Analytics tools give the host in one column and the path in another."""


def layout_of(sample: list[Line]) -> Layout:
    if sample and (declared := _separator_line(sample[0][1])) and declared[1] not in '" ':
        rows = list(rows_of(sample[1:], declared[1]))
        return _table(rows, declared[1], declared=True) or _plain(sample)
    tables = [_table(list(rows_of(sample, mark)), mark, declared=False) for mark in "\t;,|"]
    found = [table for table in tables if table]
    return max(found, key=lambda table: table.header is not None) if found else _plain(sample)


def is_path(cell: str) -> bool:
    return cell.startswith("/") and not cell.startswith("//")


def unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] + cell[-1] in ('""', "''", "<>", "“”"):
        return cell[1:-1].strip().replace('""', '"')
    return cell


def _locates(cell: str) -> bool:
    return is_path(cell) or bool(names_a_host(unquoted(cell)))


def _plain(sample: list[Line]) -> Layout:
    for row in rows_of(sample, None):
        if _locates(row.cells[0]):
            break
        if _url_heading(unquoted(row.cells[0])):
            return Layout(header=row)
    return Layout()


def _table(rows: list[Row], delimiter: str, *, declared: bool) -> Layout | None:
    located = [row for row in rows if any(map(_locates, row.cells))]
    if not located:
        return None
    # On a tie the later rows win, because a title above the header may hold a URL too.
    width = Counter(len(row.cells) for row in reversed(located)).most_common(1)[0][0]
    data = [row for row in located if len(row.cells) == width]
    header = _header(rows, data, width)
    data = [row for row in data if header is None or row.number > header.number]
    if width == 1 and not declared and delimiter != "\t":
        return None
    if not declared and header is None and not _is_table(data, located, delimiter):
        return None
    if width == 1 and not declared and all(len(row.cells) == 1 for row in located):
        return None
    headings = dict(enumerate(header.cells if header else []))

    def merit(column: int) -> tuple[bool, int, int]:
        cells = [row.cells[column] for row in data if _locates(row.cells[column])]
        named = bool(cells and _url_heading(headings.get(column, "")))
        return named, 2 * len(cells) > len(data), any("/" in cell for cell in cells)

    hosts = [column for column, heading in headings.items() if _host_heading(heading)]
    filled = [column for column in range(width) if any(_locates(r.cells[column]) for r in data)]
    return Layout(delimiter, max(filled, key=merit), header, hosts[0] if hosts else None)


def _header(rows: list[Row], data: list[Row], width: int) -> Row | None:
    """A row of words above the data, for preference one that names a URL column."""
    candidates = [
        row
        for row in rows
        if row.number < data[-1].number
        and len(row.cells) >= min(width, 2)
        and not any(_locates(cell) or _figure(cell) for cell in row.cells[:2])
        and not any(map(_locates, row.cells))
    ]
    above = [row for row in candidates if row.number < data[0].number]
    # Spreadsheets pad a title such as "Site,example.com" to full width, so it passes for data.
    if width > 2 and not data[0].cells[-1] and len(data) > 1 and data[1].cells[-1]:
        above = [row for row in candidates if row.number < data[1].number]
    named = [row for row in above if any(map(_url_heading, row.cells))]
    worded = [row for row in above if width > 1 and len(row.cells) == width and row.cells[-1]]
    return max(named or worded, key=lambda row: sum(map(bool, row.cells)), default=None)


def _is_table(data: list[Row], located: list[Row], delimiter: str) -> bool:
    """With no header, tell columns from the commas and semicolons that URLs may hold."""
    if delimiter == "\t" or not any(_locates(row.cells[0]) for row in data):
        # "1;a.com/x,y.de" has its URL in the second cell only when split the right way.
        return delimiter == "\t" or not any(re.search("[;,\t]http", r.cells[0]) for r in data)
    if len(data) < 0.9 * len(located):
        return False
    others = [cell for row in data for cell in row.cells[1:]]
    if not any(others) or any(" " in cell or cell.startswith("http") for cell in others):
        return True
    if len(data) == 1 or all("?" in row.cells[0] for row in data):
        return False
    return not any(_url_tail(cell) and not _figure(cell) for cell in others)
