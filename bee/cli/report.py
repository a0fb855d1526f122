"""`bee report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bee.cli.output import show
from bee.cli.shared import JobId, connect
from bee.cli.wording import describe
from bee.errors import InvalidInput
from bee.reports.rows import Format, report_lines
from bee.text import printable

if TYPE_CHECKING:
    from bee.client.job import Job
    from bee.jobs.results import Filter

commands = typer.Typer()


@commands.command()
def report(
    job_id: JobId,
    form: Annotated[Format, typer.Option("--format", help="How to write it.")] = Format.TABLE,
    broken: Annotated[bool, typer.Option("--broken", help="Only pages that failed.")] = False,
    slow: Annotated[
        bool, typer.Option("--slow", help="Only pages that took a second or more.")
    ] = False,
    not_warm: Annotated[
        bool, typer.Option("--not-warm", help="Only pages that are not proven warm.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write there, not to standard output.")
    ] = None,
) -> None:
    """Print a row for each of a job's tasks. The table and HTML formats also sum the job up.

    For a large job, HTML has the rows that most need a look, and counts the rest.
    """
    filters: dict[Filter, bool] = {"broken": broken, "slow": slow, "not_warm": not_warm}
    chosen = [name for name, given in filters.items() if given]
    if len(chosen) > 1:
        raise InvalidInput("Give only one of --broken, --slow and --not-warm.")
    lines = _lines(connect().job(job_id), form, chosen[0] if chosen else None)
    if output is None:
        show(lines)
        return
    try:
        with output.open("w", encoding="utf-8") as file:
            file.writelines(f"{printable(line)}\n" for line in lines)
    except OSError as error:
        raise InvalidInput(f"Cannot write {output}: {error.strerror}.") from None


def _lines(job: "Job", form: Format, only: "Filter | None") -> Iterator[str]:
    from bee.reports.overview import overview_lines

    if form == Format.HTML:
        from bee.client.html import html_lines

        yield from html_lines(job, only)
        return
    yield from report_lines(job.results(only), form)
    if form == Format.TABLE and only is None:
        report = job.report()
        summary = describe(report.summary, report.reasons, report.nodes, report.costliest)
        yield from ("", *summary, "", *overview_lines(report))
