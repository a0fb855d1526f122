"""The HTML report: one file that needs no network and runs no script."""

from collections.abc import Iterable, Iterator

import jinja2

from bee.model.report import Report
from bee.model.summary import ResultRow
from bee.reports.overview import percent


def template_environment(*packages: str) -> jinja2.Environment:
    """Everything is escaped, so that site text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(name) for name in (*packages, __package__)]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "ms": lambda ms: "" if ms is None else f"{ms:,.1f}",
        "percent": percent,
        "words": lambda name: str(name).replace("_", " "),
    }
    return environment


def html_lines(report: Report, rows: Iterable[ResultRow]) -> Iterator[str]:
    """Streamed: rows are read only as they are written."""
    unfinished = ""
    for chunk in (
        template_environment().get_template("report.html").generate(report=report, rows=rows)
    ):
        *lines, unfinished = (unfinished + str(chunk)).split("\n")
        yield from lines
    yield unfinished
