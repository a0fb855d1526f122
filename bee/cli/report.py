"""`bee report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bee.cli.connection import connect
from bee.cli.output import show
from bee.cli.parameters import JobId
from bee.errors import InvalidInput
from bee.reports.rows import Format, report_lines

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
    """Print a row for each of a job's tasks."""
    filters: dict[Literal["broken", "slow", "not_warm"], bool] = {
        "broken": broken,
        "slow": slow,
        "not_warm": not_warm,
    }
    chosen = [name for name, given in filters.items() if given]
    if len(chosen) > 1:
        raise InvalidInput("Give only one of --broken, --slow and --not-warm.")
    rows = connect().job(job_id).results(chosen[0] if chosen else None)
    lines = report_lines(rows, form)
    if output is None:
        show(lines)
        return
    try:
        with output.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
    except OSError as error:
        raise InvalidInput(f"Cannot write {output}: {error.strerror}.") from None
