"""Plain aligned columns."""

from collections.abc import Iterator, Sequence


def table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """None, a figure that was not measured, shows as a dash."""
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
