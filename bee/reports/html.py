"""The HTML report: one file that needs no network and runs no script."""

import re

import jinja2
import sqlalchemy as sa
from markupsafe import Markup

from bee.jobs.results import Filter
from bee.reports import statistics
from bee.reports.overview import build_report, percent
from bee.reports.summary import JobSummary
from bee.text import duration

_MOST_ROWS = 2500
"""A browser takes seconds over many more, and nobody reads them."""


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
        "duration": duration,
        "ms": lambda ms: "" if ms is None else f"{ms:,.1f}",
        "percent": percent,
        "worded": with_code,
        "words": lambda name: str(name).replace("_", " "),
    }
    return environment


def with_code(text: str) -> Markup:
    """What a sentence has between backticks becomes code."""
    parts = re.split("`([^`]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else part
        for place, part in enumerate(parts)
    )


def html_report(connection: sa.Connection, summary: JobSummary, only: Filter | None = None) -> str:
    """The report's figures cover every task. `only` narrows its tables of tasks."""
    report = build_report(connection, summary)
    listings = statistics.listings(connection, summary, only, _MOST_ROWS)
    template = template_environment().get_template("report.html")
    return template.render(report=report, listings=listings, only=only)
