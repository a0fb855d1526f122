"""What several commands share: arguments, options, and their way to the servers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bee.cli.output import relay_news, say, show_json
from bee.errors import BeeError

if TYPE_CHECKING:
    from bee.client.bee import Bee
    from bee.client.servers import Servers

JobId = Annotated[str, typer.Argument(metavar="JOB", help="A job's id, as `bee status` lists it.")]
JobIds = Annotated[
    list[str], typer.Argument(metavar="JOB", help="Ids of jobs, as `bee status` lists them.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Organisation = Annotated[
    str | None, typer.Option(metavar="NAME", help="Act as this organisation, within its limits.")
]


@contextmanager
def error_as_json(wanted: bool) -> Iterator[None]:
    try:
        yield
    except BeeError as error:
        if wanted:
            show_json({"error": str(error)})
        raise


def connect(organisation: str | None = None) -> "Bee":
    from bee.client.bee import Bee

    relay_news()
    bee = Bee(organisation=organisation)
    say(f"Using {bee.mode}.")
    return bee


def open_servers() -> "Servers":
    """Connect for the operator's commands, which are no part of the client's API."""
    from bee.client.servers import Servers
    from bee.settings import load_settings

    relay_news()
    servers = Servers(load_settings())
    say(f"Using {servers.mode}.")
    return servers
