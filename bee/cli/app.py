"""The list of commands, and the one place where an error becomes a sentence and an exit status."""

from importlib import import_module
from typing import Annotated

import typer

from bee.cli.exits import ExitStatus, status_of_error
from bee.cli.help import GroupedCommands
from bee.cli.output import say, show
from bee.errors import BeeError, InvalidInput
from bee.version import VERSION

_MODULES = (
    *("warm", "check", "apply", "sites", "jobs", "report", "diff", "fleet", "maintain"),
    *("dead_letters", "schedules", "organisations"),
)
"""Each module has `commands`."""


def app_with(wanted: str | None) -> typer.Typer:
    """Loads no module beyond the one with that command, as Typer builds all that it is given."""
    app = typer.Typer(
        cls=GroupedCommands,
        callback=bee,
        invoke_without_command=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog=(
            "Exit status: 0 done; 1 a page or job failed, or nothing was found to warm; "
            "2 bad usage or input; 3 a server is out of reach, or no worker is alive; "
            "4 the --min-warm gate was missed."
        ),
    )
    for module in _MODULES:
        commands = import_module(f"bee.cli.{module}").commands
        app.add_typer(commands)
        if any(one.callback.__name__ == wanted for one in commands.registered_commands):
            break
    return app


def bee(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Warm a site's cache, and prove that it is warm.

    \b
    bee check example.com         Does its cache work, and for whom?
    bee warm example.com          Warm it once.
    bee warm example.com --keep   Keep it warm, and watch it with `bee sites`.
    """
    if version:
        show([f"bee {VERSION}"])
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(*context.get_help().splitlines())
        raise typer.Exit(ExitStatus.BAD_INPUT)


def run(arguments: list[str]) -> int:
    app = app_with(arguments[0] if arguments else None)
    try:
        return int(app(arguments, prog_name="bee", standalone_mode=False) or ExitStatus.DONE)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        problem = error.format_message().replace("Value error, ", "", 1)
        full_stop = "" if problem.endswith((".", "?")) else "."
        say(f"{problem}{full_stop} See `{context.command_path if context else 'bee'} --help`.")
        return ExitStatus.BAD_INPUT
    except BeeError as error:
        say(_as_typed(error))
        return status_of_error(error)


def _as_typed(error: BeeError) -> str:
    """The library names an option as Python spells it."""
    if isinstance(error, InvalidInput) and error.field:
        flag = "--" + error.field.replace("_", "-")
        return str(error).replace(f"Option {error.field}:", f"Option {flag}:", 1)
    return str(error)
