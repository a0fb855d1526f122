"""The client, as every command that deals with jobs opens it."""

from typing import TYPE_CHECKING

from bee.cli.output import relay_news, say

if TYPE_CHECKING:
    from bee.client import Bee


def connect() -> "Bee":
    from bee.client import Bee

    relay_news()
    bee = Bee()
    say(f"Using {bee.mode}.")
    return bee
