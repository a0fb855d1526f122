"""The client, as every command that deals with jobs opens it."""

from typing import TYPE_CHECKING

from bee.cli.output import relay_news, say

if TYPE_CHECKING:
    from bee.client.bee import Bee
    from bee.servers import Servers


def connect(organisation: str | None = None) -> "Bee":
    from bee.client.bee import Bee

    relay_news()
    bee = Bee(organisation=organisation)
    say(f"Using {bee.mode}.")
    return bee


def open_servers() -> "Servers":
    """For the operator's commands, which are no part of the client's API."""
    from bee.servers import Servers
    from bee.settings import load_settings

    relay_news()
    servers = Servers(load_settings())
    say(f"Using {servers.mode}.")
    return servers
