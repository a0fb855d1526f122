"""A list file as numbered lines, and those as rows of cells."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, NamedTuple

import charset_normalizer

from bee.errors import InvalidInput
from bee.parsing.charsets import marked_encoding

_MAX_LINE = 2**20
_MAX_LINES_IN_A_ROW = 100
_SAMPLE_LINES = 200
# What spreadsheets save in, commonest first. A few accented letters would fit dozens of others.
_ENCODINGS = ["utf_8", "cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "cp950"]
_BINARY = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0|\x1f\x8b|%PDF-|\x89PNG|\xff\xd8\xff|GIF8")
_CONTROLS = re.compile("[\0-\x08\x0e-\x19]")
# Spaces of every kind, invisible marks that come with pasting, and the end-of-file mark of DOS.
PADDING = " \t\n\v\f\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"
_comment = re.compile(r'"?(?:#(?!\d*[,;\t])|//\s)').match  # A column of ranks may start with "#".

Line = tuple[int, str]


class Row(NamedTuple):
    number: int
    cells: list[str]


def numbered_lines(file: IO[bytes]) -> Iterator[Line]:
    text = io.TextIOWrapper(file, _encoding(file), errors="replace")
    try:
        number = 0
        while line := text.readline(_MAX_LINE):
            number += 1
            yield number, line.lstrip("\ufeff")
            while line and not line.endswith("\n"):  # The rest of an overlong line is no new line.
                line = text.readline(_MAX_LINE)
    finally:
        if not file.closed:
            text.detach()  # The file is the caller's to close.


def _encoding(file: IO[bytes]) -> str:
    file.seek(0)
    head = file.read(4096)
    encoding = marked_encoding(head)
    controls = _CONTROLS.findall(head.decode(encoding or "latin-1", "replace"))
    if _BINARY.match(head) or len(controls) > 2 + len(head) // 50:
        raise InvalidInput(
            "The file is a workbook, an archive or other binary data, not a list of URLs; "
            "save it as CSV or plain text."
        )
    file.seek(0)
    if encoding is None:
        # Only the lines beyond ASCII tell, and the first of them may be far down.
        lines = iter(lambda: file.readline(_MAX_LINE), b"")
        sample = b"".join(islice((line for line in lines if not line.isascii()), _SAMPLE_LINES))
        fits = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1)
        encoding = min(fits, key=_unlikeliness).encoding if fits else "utf-8"
        file.seek(0)
    return encoding


def _unlikeliness(fit: charset_normalizer.CharsetMatch) -> tuple[bool, float, int]:
    """URLs are too little language for the library's own ranking, so ties go to the commonest."""
    return fit.encoding != "utf_8", fit.chaos, _ENCODINGS.index(fit.encoding)


def rows_of(lines: Iterable[Line], delimiter: str | None) -> Iterator[Row]:
    """Rows that hold something. With no delimiter, each line is one cell."""
    source = iter(lines)
    ahead: deque[Line] = deque()
    while numbered := (ahead.popleft() if ahead else next(source, None)):
        number, line = numbered
        if _comment(line.lstrip(PADDING)):
            continue
        if delimiter is None:
            cells = [line]
        elif '"' in line:
            cells = _quoted_cells(line, delimiter, ahead, source)
        else:
            cells = line.split(delimiter)
        cells = [cell.strip(PADDING) for cell in cells]
        if any(cells):
            yield Row(number, cells)


def _quoted_cells(
    line: str, delimiter: str, ahead: deque[Line], source: Iterator[Line]
) -> list[str]:
    """A quoted cell may span lines, but a stray quote must not swallow the rows below it."""

    def row_lines() -> Iterator[str]:
        yield line
        for index in range(_MAX_LINES_IN_A_ROW):
            if index == len(ahead):
                ahead.extend(islice(source, 1))
            if index < len(ahead):
                yield ahead[index][1]
            else:
                return

    reader = csv.reader(row_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        cell = rf'(?:^|{re.escape(delimiter)}) *+("[^"]*+"|[^{re.escape(delimiter)}]*+)'
        return [text.strip(PADDING + '"') for text in re.findall(cell, line)]
    for _ in range(reader.line_num - 1):
        ahead.popleft()
    return cells
