"""Arguments and options that several commands take."""

from typing import Annotated

import typer

JobId = Annotated[str, typer.Argument(metavar="JOB", help="A job's id, as `bee status` lists it.")]
JobIds = Annotated[
    list[str], typer.Argument(metavar="JOB", help="Ids of jobs, as `bee status` lists them.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Organisation = Annotated[
    str | None, typer.Option(metavar="NAME", help="Act as this organisation, within its limits.")
]
