"""Jobs and results as JSON, CSV and tables. Each format yields a line as soon as it has a row."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from datetime import datetime
from enum import StrEnum

from bee.jobs.states import TaskStatus
from bee.reports.summary import JobSummary, ResultRow
from bee.text import printable, spreadsheet_cell

_JOB_KEYS = tuple(field.name for field in fields(JobSummary))
_ROW_KEYS = tuple(field.name for field in fields(ResultRow))

# Columns of known width come first, so that no row has to wait for the widest.
_TABLE_LINE = "{:<12}  {:>4}  {:>8}  {:>8}  {:>5}  {:<8}  {}"


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    HTML = "html"


def job_as_json(summary: JobSummary) -> dict[str, object]:
    values = {key: getattr(summary, key) for key in _JOB_KEYS}
    return {
        key: value.isoformat() if isinstance(value, datetime) else value
        for key, value in values.items()
    }


def row_as_json(row: ResultRow) -> dict[str, object]:
    return {key: getattr(row, key) for key in _ROW_KEYS}


def report_lines(rows: Iterable[ResultRow], form: Format) -> Iterator[str]:
    """The lines of any format but HTML, without their line endings."""
    writers = {Format.TABLE: _table_lines, Format.CSV: _csv_lines, Format.JSONL: _json_lines}
    return writers[form](rows)


def _json_lines(rows: Iterable[ResultRow]) -> Iterator[str]:
    for row in rows:
        yield json.dumps(row_as_json(row))


def _csv_lines(rows: Iterable[ResultRow]) -> Iterator[str]:
    yield ",".join(_ROW_KEYS)
    for row in rows:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(map(_csv_cell, row_as_json(row).values()))
        yield line.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, list):
        value = " ".join(value)
    return spreadsheet_cell(value) if isinstance(value, str) else value


def _table_lines(rows: Iterable[ResultRow]) -> Iterator[str]:
    yield _TABLE_LINE.format("RESULT", "HTTP", "COLD MS", "WARM MS", "TRIES", "PROFILE", "URL")
    for row in rows:
        line = _TABLE_LINE.format(
            row.cache or row.status,
            row.http_status or "",
            _milliseconds(row.cold_ms),
            _milliseconds(row.warm_ms),
            row.attempts,
            row.profile,
            row.url + _remarks(row),
        )
        yield printable(line)


def _milliseconds(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.1f}"


def _remarks(row: ResultRow) -> str:
    remarks = [
        row.reason,
        row.node and f"node {row.node}",
        f"redirects to {row.redirects[-1]}" if row.redirects else None,
        # Whoever mends a broken link needs the page that holds it.
        f"found on {row.found_on}" if row.found_on and row.status == TaskStatus.FAILED else None,
    ]
    text = "; ".join(filter(None, remarks))
    return text and f"  ({text})"
