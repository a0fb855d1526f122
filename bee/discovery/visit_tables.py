"""A table of URLs and how often each was visited, such as an analytics export."""

import re
from collections.abc import Iterator

from bee.discovery import lists
from bee.discovery.lists import Layout
from bee.errors import InvalidInput
from bee.urls import quotable

# The best first: a page's views are nearer to its requests than its visitors are.
_HEADINGS = (
    r"(?:screen ?)?(?:page[ _]?)?views|(?:seiten)?aufrufe|(?:pages )?vues|vistas|visualiza\w+"
    r"|visualizzazioni|weergaven|wyświetlenia|просмотры|表示回数|浏览量|(?:nb_)?hits|requests",
    r"(?:nb_)?visits|besuche|visit[ae]s?|bezoeken|count|sessions|sitzungen|sesiones|sess\w+"
    r"|(?:url )?(?:clicks|klicks|clics?|cliques|klikken|kliknięcia|клики|クリック数|点击次数)"
    r"|unique page ?views",
    r"(?:unique |total |active )?(?:visitors|users)|besucher|nutzer|utilisateurs|usuarios|utenti",
)
_STATUSES = {200, 204, 301, 302, 304, 307, 308, 401, 403, 404, 410, 500, 502, 503}
_is_scientific = re.compile(r"\d(?:[.,]\d+)?E\+?(?:0?\d|1[0-2])", re.IGNORECASE).fullmatch
# Visits are whole, so three digits after a point or a comma are thousands in any country.
_whole_number = re.compile(
    r"(\d{1,3}(?:[,.'\u2019\s]\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d+)(?:[.,]00?)?"
)
_UNIQ_C = re.compile(r"^ *(\d+) (?=\S+\s*$)")


def read_table(
    lines: list[str], base: str, column: str | None, visits_column: str | None
) -> Iterator[tuple[str, int] | None]:
    """Each row's URL and visits, or None for a bad row. Nothing if the lines are no such table."""
    layout = lists.layout_of(lines, column)
    if not layout.delimiter:
        lines = [_UNIQ_C.sub("\\1\t", line) for line in lines]
        layout = lists.layout_of(lines, column)
    if not layout.delimiter:
        return
    counts = _named_column(layout, visits_column) if visits_column else _column_of_visits(layout)
    for row, url in lists.read_rows(lines, layout, base):
        # From the right, as the row's URL may hold commas that nobody quoted.
        surplus = max(len(row.cells) - (len(layout.header.cells) or len(row.cells)), 0)
        visits = _number(row.cell(counts + surplus * (counts > layout.column)))
        yield (url, visits) if isinstance(url, str) and visits is not None else None


def _named_column(layout: Layout, name: str) -> int:
    headings = [cell.strip().casefold() for cell in layout.header.cells]
    if name.strip().casefold() in headings:
        return headings.index(name.strip().casefold())
    if name.isdecimal() and 0 < int(name) <= max(len(row.cells) for row in layout.url_rows):
        return int(name) - 1
    known = ", ".join(map(quotable, layout.header.cells)) or "it has no header, so give a number"
    raise InvalidInput(
        f"Option visits_column: no column is headed {quotable(name)} ({known}).", "visits_column"
    )


def _column_of_visits(layout: Layout) -> int:
    rows = layout.url_rows
    numbers = [
        place
        for place in range(max(len(row.cells) for row in rows))
        if 2 * sum(_number(row.cell(place)) is not None for row in rows) > len(rows)
    ]
    # In any language, Search Console's export is the URL, clicks, impressions, CTR and position.
    if len(layout.header.cells) == 5 and numbers[:2] == [1, 2] and "%" in rows[0].cell(3):
        return 1
    for heading in _HEADINGS:
        for place in numbers:
            if re.fullmatch(rf"(?:{heading})(?: \(.*\))?:?", layout.header.cell(place), re.I):
                return place
    # The only numbers under a heading such as Status or Rank are no visits.
    if len(numbers) == 1 and not layout.header.cells:
        found = [_number(row.cell(numbers[0])) for row in rows]
        if not _STATUSES.issuperset(found) or 200 not in found or len(found) == 1:
            return numbers[0]
        raise InvalidInput(
            "its only numbers are HTTP statuses such as 200, and no counts of visits. If they are "
            f"counts, pass --visits-column {numbers[0] + 1}",
            "traffic",
        )
    names = ", ".join(quotable(layout.header.cell(place)) or str(place + 1) for place in numbers)
    choice = f"Its columns of whole numbers are {names}: name one with --visits-column"
    advice = choice if names else "No column has whole numbers"
    raise InvalidInput(f"no column is headed Views, Visits or Count. {advice}", "traffic")


def _number(cell: str) -> int | None:
    if _is_scientific(cell):  # As a spreadsheet writes a number in a narrow column.
        return round(float(cell.replace(",", ".")))
    match = _whole_number.fullmatch(cell) if len(cell) < 20 else None
    return int(re.sub(r"\D", "", match[1])) if match else None
