"""A table of URLs and how often each was visited, such as an analytics export."""

import re
from collections.abc import Iterator

from bee.discovery import lists
from bee.discovery.lists import Layout
from bee.errors import InvalidInput
from bee.urls import quotable

# The best first: a page's views are nearer to its requests than its visitors are.
_HEADINGS = (
    r"(?:screen ?)?(?:page[ _]?)?views|(?:seiten)?aufrufe|vues|hits|requests",
    r"visits|besuche|visites|count|sessions|clicks|klicks|unique page ?views",
    r"(?:unique |total |active )?(?:visitors|users)|besucher|nutzer",
)
# Visits are whole, so three digits after a point or a comma are thousands in any country.
_whole_number = re.compile(
    r"(\d{1,3}(?:[,.'\u2019\s]\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d+)(?:[.,]00?)?"
)
_UNIQ_C = re.compile(r"^ *(\d+) (?=\S+\s*$)")


def read_table(lines: list[str], base: str, column: str | None) -> Iterator[tuple[str, int] | None]:
    """Each row's URL and visits, or None for a bad row. Nothing if the lines are no such table."""
    layout = lists.layout_of(lines, column)
    if not layout.delimiter:
        lines = [_UNIQ_C.sub("\\1\t", line) for line in lines]
        layout = lists.layout_of(lines, column)
    if not layout.delimiter:
        return
    counts = _column_of_visits(layout)
    for row, url in lists.read_rows(lines, layout, base):
        # From the right, as the row's URL may hold commas that nobody quoted.
        surplus = max(len(row.cells) - (len(layout.header.cells) or len(row.cells)), 0)
        visits = _number(row.cell(counts + surplus * (counts > layout.column)))
        yield (url, visits) if isinstance(url, str) and visits is not None else None


def _column_of_visits(layout: Layout) -> int:
    rows = layout.url_rows
    numbers = [
        place
        for place in range(max(len(row.cells) for row in rows))
        if 2 * sum(_number(row.cell(place)) is not None for row in rows) > len(rows)
    ]
    for heading in _HEADINGS:
        for place in numbers:
            if re.fullmatch(rf"(?:{heading})(?: \(.*\))?:?", layout.header.cell(place), re.I):
                return place
    # The only numbers under a heading such as Status or Rank are no visits.
    if len(numbers) == 1 and not layout.header.cells:
        return numbers[0]
    names = ", ".join(quotable(layout.header.cell(place)) or str(place + 1) for place in numbers)
    found = f"Its columns of whole numbers are {names}" if names else "No column has whole numbers"
    raise InvalidInput(f"no column is headed Views, Visits or Count. {found}", "traffic")


def _number(cell: str) -> int | None:
    match = _whole_number.fullmatch(cell) if len(cell) < 20 else None
    return int(re.sub(r"\D", "", match[1])) if match else None
