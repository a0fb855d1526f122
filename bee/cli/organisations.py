"""`bee org`."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bee.cli.output import show, show_json
from bee.cli.shared import AsJson, open_servers
from bee.cli.tables import table
from bee.errors import InvalidInput
from bee.tiers import Tier

if TYPE_CHECKING:
    import sqlalchemy as sa

commands = typer.Typer(name="org", help="Manage organisations and their API keys.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@commands.command("create", help="Make an organisation, and print its first API key.")
@commands.command("set", help="Change an organisation's bounds, rate limit or credits.")
def create_or_set(
    context: typer.Context,
    name: Name,
    max_tier: Annotated[
        Tier | None, typer.Option(help="Its highest --tier. Default: high.")
    ] = None,
    max_concurrency: Annotated[
        int | None,
        typer.Option(metavar="N", help="Its most --concurrency, with auto too. Default: 3."),
    ] = None,
    min_cooldown: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Its least --cooldown, with auto too. Default: 0.2."),
    ] = None,
    max_open_jobs: Annotated[
        str | None, typer.Option(metavar="N|unlimited", help="Jobs not yet ended. Default: 1000.")
    ] = None,
    max_request_timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Its longest --request-timeout. Default: 120."),
    ] = None,
    max_retries: Annotated[
        int | None, typer.Option(metavar="N", help="Its most --retries. Default: 5.")
    ] = None,
    allow_ignore_robots: Annotated[
        bool | None, typer.Option(help="May use --ignore-robots. Default: no.")
    ] = None,
    allow_proxy: Annotated[bool | None, typer.Option(help="May use --proxy. Default: no.")] = None,
    allow_resolve: Annotated[
        bool | None, typer.Option(help="May use --resolve and --connect-to. Default: no.")
    ] = None,
    allow_purge: Annotated[
        bool | None, typer.Option(help="May use --purge http. Default: no.")
    ] = None,
    rate_limit: Annotated[
        int | None, typer.Option(metavar="N", help="Tokens in its bucket. Default: BEE_RATE_LIMIT.")
    ] = None,
    rate_window: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="To refill. Default: BEE_RATE_WINDOW.")
    ] = None,
    credits: Annotated[
        str | None,
        typer.Option(
            metavar="N|unlimited", help="Tasks that it may still run. Default: unlimited."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    from bee.tenants import accounts, organisations
    from bee.tenants.organisation import Bounds

    amount = None if credits is None else _number_or_unlimited(credits, "credits")
    given = {k: v for k, v in context.params.items() if k in Bounds.model_fields and v is not None}
    if max_open_jobs is not None:
        given["max_open_jobs"] = _number_or_unlimited(max_open_jobs, "max_open_jobs")

    def change(connection: "sa.Connection") -> str | None:
        is_new = context.info_name == "create"
        if is_new:
            accounts.create(connection, name)
        accounts.change_bounds(connection, name, given)
        if credits:
            organisations.set_credits(connection, organisations.named(connection, name).id, amount)
        return accounts.add_key(connection, name) if is_new else None

    _change_and_show(name, change, as_json)


@commands.command("show")
def show_one(name: Name, as_json: AsJson = False) -> None:
    """Show an organisation's bounds, credits, keys and webhook secret."""
    _change_and_show(name, lambda _: None, as_json)


@commands.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the organisations."""
    from bee.tenants import organisations

    with open_servers().use() as (database, _):
        found = database.run(organisations.everyone)
    if as_json:
        show_json({"organisations": [o.model_dump(exclude={"webhook_secret"}) for o in found]})
    else:
        rows = [(o.name, o.bounds.max_tier, o.credits, len(o.keys)) for o in found]
        show(table([("NAME", "MAX TIER", "CREDITS", "KEYS"), *rows]))


@commands.command()
def add_key(
    name: Name,
    site: Annotated[
        str | None, typer.Option(metavar="NAME", help="Make a key that can only refresh this site.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print another API key. The others stay valid."""
    from bee.tenants import accounts

    _change_and_show(name, lambda connection: accounts.add_key(connection, name, site), as_json)


@commands.command()
def revoke_key(
    name: Name,
    key: Annotated[str, typer.Argument(metavar="KEY", help="Its start, as `show` lists it.")],
    as_json: AsJson = False,
) -> None:
    """Refuse a key from now on."""
    from bee.tenants import accounts

    _change_and_show(name, lambda connection: accounts.revoke_key(connection, name, key), as_json)


def _number_or_unlimited(text: str, option: str) -> int | None:
    if not re.fullmatch("[0-9]{1,15}|unlimited", text):
        raise InvalidInput(f"Option {option}: give a whole number, or unlimited.", option)
    return None if text == "unlimited" else int(text)


def _change_and_show(
    name: str, change: Callable[["sa.Connection"], str | None], as_json: bool
) -> None:
    """`change` returns a new key, if it made one."""
    from bee.tenants import organisations

    with open_servers().use() as (database, _), database.transaction() as connection:
        key = change(connection)
        facts: dict[str, Any] = organisations.named(connection, name).model_dump()
    if as_json:
        show_json(facts | ({"api_key": key} if key else {}))
        return
    bounds = facts.pop("bounds")
    show(table(list((facts | {"keys": " ".join(facts["keys"])} | bounds).items())))
    if key:
        show(["", f"API key, shown only now: {key}"])
