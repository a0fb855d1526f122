"""`bee maintain` and `bee doctor`."""

from enum import StrEnum
from typing import Annotated

import typer

from bee.cli.exits import ExitStatus
from bee.cli.output import show, show_json
from bee.cli.shared import AsJson, open_servers
from bee.cli.tables import table
from bee.errors import InvalidInput, Unavailable
from bee.maintenance.timetable import PASSES

commands = typer.Typer()

Pass = StrEnum("Pass", {name: name.replace("_", "-") for name in PASSES})  # type: ignore[misc]


@commands.command()
def maintain(
    name: Annotated[Pass, typer.Argument(help="Which job.")],
    full: Annotated[
        bool, typer.Option("--full", help="With vacuum: rewrite each table, locking it meanwhile.")
    ] = False,
    lock_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="With --full: the wait for each table.")
    ] = 5,
) -> None:
    """Run one of beat's maintenance jobs now."""
    from bee.maintenance.passes import Maintenance

    if full and name != "vacuum":
        raise InvalidInput("--full goes only with `bee maintain vacuum`.")
    servers = open_servers()
    with servers.use() as (database, frontier):
        passes = Maintenance(database, frontier, servers.settings)
        show([passes.vacuum_full(lock_timeout) if full else getattr(passes, name.name)()])


@commands.command()
def doctor(as_json: AsJson = False) -> int:
    """Check the servers, the workers and the database's health."""
    from bee.embedded import stack
    from bee.embedded.home import data_of_missing_homes
    from bee.maintenance.doctor import examine, of_embedded_stack, wait_for_start

    servers = open_servers()
    try:
        database, frontier = servers.unchecked()
    except Unavailable as error:  # The embedded stack cannot start.
        if as_json:
            show_json({"ok": False, "checks": [], "error": str(error)})
        raise
    days, free = servers.settings.retention_days, None
    if servers.settings.is_embedded:
        wait_for_start(frontier.store, servers.failures)
        days, free = stack.retention_days(servers.settings), stack.free_bytes(servers.settings)
    checks = examine(database, frontier.store, days, free)
    if servers.settings.is_embedded:
        checks = list(of_embedded_stack(checks, servers.failures(), data_of_missing_homes()))
    failed = [check for check in checks if not check.ok]
    if as_json:
        show_json({"ok": not failed, "checks": checks})
    else:
        show(table([("ok" if c.ok else "PROBLEM", c.name, c.finding) for c in checks]))
        show(f"{check.name}: {check.advice}" for check in failed)
    if {check.name for check in failed} & {"postgresql", "redis", "schema", "workers", "disk"}:
        return ExitStatus.UNAVAILABLE
    return ExitStatus.FAILED if failed else ExitStatus.DONE
