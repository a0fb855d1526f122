"""URL lists as people bring them: plain text, or the export of a spreadsheet or analytics tool."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, NamedTuple

from bee.errors import InvalidInput
from bee.model.urls import BadUrl, canonical, quotable, with_scheme
from bee.parsing.lists_layout import Layout, is_path, layout_of, names_a_host, unquoted
from bee.parsing.lists_rows import PADDING, Row, numbered_lines, rows_of

_SAMPLE_LINES = 1000
_total = re.compile(r"(?:grand |sub)?totals?\b|sum(?:me)?\b|gesamt", re.IGNORECASE).match
_remark = re.compile(r"\s#")
_second_url = re.compile(r"\shttps?://", re.IGNORECASE).search


class BadLine(NamedTuple):
    number: int
    """From 1, as an editor shows it."""
    text: str
    """Fit to show."""
    problem: str
    """A clause."""


def read_list(file: IO[bytes]) -> Iterator[str | BadLine]:
    """Stream a seekable file's canonical URLs in order, repeats included."""
    lines = numbered_lines(file)
    sample = list(islice(lines, _SAMPLE_LINES))
    layout = layout_of(sample)
    first_path: BadLine | None = None
    any_url = False
    for row in rows_of(chain(sample, lines), layout.delimiter):
        if layout.header and row.number <= layout.header.number:
            continue
        text = _url_cell(row, layout)
        try:
            url = _url(text)
        except BadUrl as error:
            if _is_furniture(row, layout):
                continue
            bad = BadLine(row.number, quotable(text or " ".join(row.cells).strip()), str(error))
            if first_path is None and is_path(text):
                first_path = bad
            yield bad
        else:
            any_url = True
            yield url
    if first_path and not any_url:
        raise InvalidInput(
            f"The file holds paths with no host, such as {first_path.text} on line "
            f"{first_path.number}; write full URLs, as in https://example.com/page."
        )


def _url_cell(row: Row, layout: Layout) -> str:
    cells = row.cells
    text = cells[layout.column] if layout.column < len(cells) else ""
    if layout.header and layout.delimiter and len(layout.header.cells) == layout.column + 1:
        # In the last column, a URL's commas are its own even where nobody quoted them.
        text = layout.delimiter.join(filter(None, cells[layout.column :])) if text else ""
    if "#" in text:
        text = _remark.split(text, maxsplit=1)[0].rstrip(PADDING)
    text = unquoted(text)
    if layout.host_column is not None and layout.host_column < len(cells) and is_path(text):
        return cells[layout.host_column].rstrip("/") + text
    return text


def _url(text: str) -> str:
    if not text:
        raise BadUrl("the row has no URL")
    if is_path(text):
        raise BadUrl("it is a path with no host")
    if not names_a_host(text):
        raise BadUrl("it is not an http or https URL")
    if "\ufffd" in text:
        raise BadUrl("the URL is not in the file's encoding")
    if _second_url(text):
        raise BadUrl("it holds more than one URL")
    return canonical(with_scheme(text))


def _is_furniture(row: Row, layout: Layout) -> bool:
    """A total, a `sep=` line, or the header again where two exports were joined."""
    if layout.header and row.cells == layout.header.cells:
        return True
    if row.number == 1 and row.cells[0].lower().lstrip('"').startswith("sep="):
        return True
    return bool(layout.delimiter or layout.header) and any(map(_total, row.cells))
