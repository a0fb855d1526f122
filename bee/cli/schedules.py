"""`bee schedule`."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from bee.cli.options import TakesOptions, given_options
from bee.cli.output import show, show_json
from bee.cli.shared import AsJson, Organisation, connect
from bee.cli.tables import table

if TYPE_CHECKING:
    from bee.sites.schedule_rows import Schedule

commands = typer.Typer(name="schedule", help="Manage recurring jobs.")


class _TakesOptions(TakesOptions):
    left_out = ("at", "idempotency_key", "dry_run", "keep", "ttl")


@commands.command(cls=_TakesOptions)
def add(
    context: typer.Context,
    target: Annotated[str | None, typer.Argument(metavar="TARGET", help="As for `warm`.")] = None,
    every: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Now, and then at this interval.")
    ] = None,
    cron: Annotated[
        str | None, typer.Option(metavar="'M H D M W'", help="At these times, as in '30 4 * * *'.")
    ] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="That of --cron.")] = "UTC",
    org: Organisation = None,
    as_json: AsJson = False,
) -> None:
    """Warm a target again and again. A run is skipped while the last one has not ended."""
    given, bee = given_options(context), connect(org)
    schedule = bee.add_schedule(target, every=every, cron=cron, timezone=timezone, **given)
    show_json(schedule) if as_json else _show_table([schedule])


@commands.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the schedules."""
    schedules = connect().schedules(limit=10**6)
    show_json({"schedules": schedules}) if as_json else _show_table(schedules)


@commands.command()
def remove(schedule_id: Annotated[int, typer.Argument(metavar="ID")]) -> None:
    """Remove a schedule. A job that it has already made goes on."""
    connect().remove_schedule(schedule_id)
    show([f"Schedule {schedule_id} is removed."])


def _show_table(schedules: list["Schedule"]) -> None:
    rows = [
        (
            schedule.id,
            schedule.domain,
            f"{schedule.cron} {schedule.timezone}"
            if schedule.cron
            else f"every {schedule.every:g} s",
            f"{schedule.next_at.astimezone():%Y-%m-%d %H:%M:%S}",
            schedule.last_job_id,
            schedule.skipped_because,
        )
        for schedule in schedules
    ]
    heading, *lines = table(
        [("ID", "DOMAIN", "WHEN", "NEXT", "LAST JOB", "SKIPPED BECAUSE"), *rows]
    )
    show([heading])
    for line, schedule in zip(lines, schedules, strict=True):
        site = f"site {schedule.site}: " if schedule.site else ""
        words = [*schedule.targets, *_flags(schedule.options)]
        show([line, f"    {site}{' '.join(words)}"])


def _flags(options: dict[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
            continue
        for one in value if isinstance(value, list) else [value]:
            text = f"{one:.12g}" if isinstance(one, float) else str(one)
            yield f"--{flag} {shlex.quote(text)}"
