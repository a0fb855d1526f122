"""`bee apply`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bee.cli.output import say, show, show_json
from bee.cli.shared import AsJson, error_as_json, open_servers

if TYPE_CHECKING:
    from bee.sites.site_rows import Applied

commands = typer.Typer()
_WOULD_BE = ("created", "updated", "ended")


@commands.command()
def apply(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")
    ] = False,
    prune: Annotated[
        bool,
        typer.Option("--prune", help="End what it made for sites that are gone from the file."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make kept jobs and schedules match the [sites.NAME] tables of bee.toml."""
    from bee.jobs.submission import Submitter
    from bee.sites.apply import Applier, read_sites
    from bee.sites.site_file import SiteFile

    steps: list[Applied] = []
    with error_as_json(as_json):
        file, servers = SiteFile(), open_servers()
        wanted = read_sites(file, servers.settings)
        with servers.use() as connections:
            submitter = Submitter(*connections, servers.settings)
            applier = Applier(submitter, servers.settings.organisation, file.path)
            for step in applier.apply(wanted, prune=prune, dry_run=dry_run):
                steps.append(step)
                if not as_json:
                    show([_line(step, dry_run)])
    if as_json:
        show_json({"dry_run": dry_run, "sites": steps})
    elif not steps:
        say(f"{file.path} has no [sites.NAME].")


def _line(step: "Applied", dry_run: bool) -> str:
    action = f"would be {step.action}" if dry_run and step.action in _WOULD_BE else step.action
    changed = f" ({', '.join(step.changed)})" if step.changed else ""
    made = f"; job {step.job_id}" if step.job_id else ""
    made = f"; schedule {step.schedule_id}" if step.schedule_id else made
    return f"{step.site}: {action}{changed}; {step.detail}{made}."
