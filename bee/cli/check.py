"""`bee check`."""

from typing import Annotated

import typer

from bee.cli.exits import ExitStatus
from bee.cli.options import TakesOptions, given_options
from bee.cli.output import show, show_json
from bee.cli.shared import AsJson, error_as_json
from bee.cli.tables import table

commands = typer.Typer()
_IN_JSON = ("url", "cache", "verdict", "reason", "visitors", "fix", "lifetime")


class _TakesConnectionOptions(TakesOptions):
    only = (
        *("auth", "ca_bundle", "connect_to", "header", "ignore_robots", "insecure"),
        *("proxy", "request_timeout", "resolve", "user_agent"),
    )


@commands.command(cls=_TakesConnectionOptions)
def check(
    context: typer.Context,
    url: Annotated[str, typer.Argument(metavar="URL", help="A page of the site.")],
    as_json: AsJson = False,
) -> int:
    """Say whether a page is cached, for which visitors, and what to change.

    Starts no server and stores nothing. Exits with 1 if some visitors must miss.
    """
    from bee.check import checking, wording

    with error_as_json(as_json):
        report = checking.check(url, given_options(context))
    if as_json:
        show_json({name: getattr(report, name) for name in _IN_JSON})
    else:
        rows = wording.rows(report)
        visitors = ["", *table(rows), ""] if rows else []
        show([*wording.headline(report), *visitors, *wording.advice(report)])
    return ExitStatus.DONE if report.is_good else ExitStatus.FAILED
