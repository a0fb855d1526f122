"""`bee sites`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

import typer

from bee.cli.output import say, show, show_json
from bee.cli.shared import AsJson, connect, error_as_json
from bee.cli.tables import table
from bee.sites.status import DEFAULT_GATE, Period, SiteStatus
from bee.text import duration, from_now

commands = typer.Typer()


@commands.command()
def sites(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A site's name or domain.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how each site is, why, and what comes next. With a name, also what Bee did for it."""
    with error_as_json(as_json):
        found = connect().sites(name)
    if as_json:
        show_json({"sites": found})
    elif found:
        show(_lines(found))
    else:
        say("There is no site yet. Run `bee apply`, or `bee warm example.com --keep`.")


def _lines(found: list[SiteStatus]) -> Iterator[str]:
    now = datetime.now(UTC)
    rows = [
        (
            site.name,
            site.domain,
            site.mode,
            site.state,
            _percent(site.warm_percent),
            _percent(DEFAULT_GATE if site.min_warm is None else site.min_warm),
            site.checked_at and from_now(site.checked_at, now),
            site.next_at and (from_now(site.next_at, now) if site.next_at > now else "due"),
            site.job_id,
        )
        for site in found
    ]
    names = ("SITE", "DOMAIN", "MODE", "STATE", "WARM", "GATE", "CHECKED", "NEXT", "JOB")
    heading, *lines = table([names, *rows])
    yield heading
    for line, site in zip(lines, found, strict=True):
        yield line
        yield from (f"    {text}" for text in (site.cause, site.advice) if text)
        if site.history:
            yield from ("", *_history(site.history), "")


def _history(periods: dict[str, Period]) -> Iterator[str]:
    each = periods.values()
    how = "estimated from each last run" if periods["day"].is_estimate else "measured"
    return table(
        [
            ("In the last", *periods, ""),
            ("Time watched", *(duration(one.watched_seconds) for one in each), ""),
            ("Of that, warm", *(_percent(one.warm_time_percent) for one in each), how),
            ("Pages rendered", *(f"{one.rendered:,}" for one in each), "measured"),
            ("Their time", *(duration(one.render_seconds) for one in each), "measured"),
            ("Hits", *(_percent(one.hit_percent) for one in each), "by the logs"),
            *(
                (kind.capitalize(), *(f"{getattr(one, kind):,}" for one in each), "")
                for kind in ("deploys", "refreshes", "alerts")
            ),
        ]
    )


def _percent(value: float | None) -> str | None:
    return None if value is None else f"{value:g}%"
