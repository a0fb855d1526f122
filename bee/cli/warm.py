"""`bee warm` and `bee refresh`."""

import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from bee.cli.following import Follower, json_whatever_happens
from bee.cli.options import TakesOptions, given_options
from bee.cli.output import say, show, show_jobs_as_json
from bee.cli.shared import AsJson, Organisation, connect
from bee.cli.signals import Stopped, signals_deferred
from bee.errors import InvalidInput
from bee.jobs.states import JobStatus
from bee.reports.summary import JobSummary

if TYPE_CHECKING:
    from bee.client.bee import Bee
    from bee.client.job import Job

commands = typer.Typer()
Detach = Annotated[
    bool, typer.Option("--detach", help="Print each job's id once it is stored, and return.")
]


@commands.command(cls=TakesOptions)
def warm(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TARGET",
            help="A site, a sitemap or feed, a page, a file of URLs, or - for standard input.",
        ),
    ] = None,
    org: Organisation = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Warm sites, sitemaps, pages or lists of URLs.

    Makes one job for each domain. Ctrl-C pauses the jobs, and SIGTERM cancels them.

    \b
    bee warm example.com                  The pages of its sitemaps, or else of its links.
    bee warm example.com --min-warm 95    Exit with 4 unless 95% are proven warm.
    bee warm example.com --keep           Go on keeping each page warm.
    bee warm urls.txt --concurrency auto  A list, as fast as the origin can bear.
    bee warm example.com --refresh-header @secret.txt --expect v42
                                          Replace a release, and prove that it is the new one.
    """
    with json_whatever_happens(as_json) as summaries:
        options = given_options(context)
        if not (targets or "page" in options or "site" in options):
            raise InvalidInput("Name something to warm, as in `bee warm example.com`.")
        if "-" in (targets or ()):
            _await_standard_input()
        bee = connect(org)
        return _run(
            bee, lambda: bee.warm_many(targets or [], **options), summaries, detach, as_json
        )


@commands.command()
def refresh(
    urls: Annotated[list[str], typer.Argument(metavar="URL", help="Pages that were edited.")],
    site: Annotated[
        str | None, typer.Option(metavar="NAME", help="The site, if its domain has several.")
    ] = None,
    org: Organisation = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Replace pages that were edited, and every page that shows them.

    The options and secrets are those of the site's kept job, or of its entry in bee.toml.
    Ctrl-C ends only the command: the refresh goes on.
    """
    with json_whatever_happens(as_json) as summaries:
        bee = connect(org)
        return _run(
            bee, lambda: [bee.refresh(urls, site=site)], summaries, detach, as_json, is_shared=True
        )


def _run(
    bee: "Bee",
    submit: "Callable[[], list[Job]]",
    summaries: list[JobSummary],
    detach: bool,
    as_json: bool,
    *,
    is_shared: bool = False,
) -> int:
    """A job that `is_shared` holds other callers' pages too, so a signal leaves it running."""
    # Deferred from before the submission, so that no stored job goes unaccounted for.
    with signals_deferred() as request:
        follower = Follower(bee, submit(), summaries)
        follower.refresh()
        say(*(f"Job {job.id}: {job.domain}, tier {job.tier}." for job in summaries))
        if detach and not request.stop:
            _hand_over(follower, as_json)
            return 0
        follower.follow(request)
        if request.stop and not is_shared:
            return _interrupt(follower, as_json, request.stop)
        return follower.conclude(as_json, request.stop)


def _await_standard_input() -> None:
    """Take all of it while a signal still ends the command at once, as it may never close."""
    with tempfile.TemporaryFile() as spool:
        shutil.copyfileobj(sys.stdin.buffer, spool)
        spool.seek(0)
        os.dup2(spool.fileno(), sys.stdin.fileno())


def _hand_over(follower: Follower, as_json: bool) -> None:
    ids = [job.id for job in follower.jobs]
    if as_json:
        show_jobs_as_json(follower.summaries)
    else:
        show(ids)
    say(f"Follow with: bee wait {' '.join(ids)}")


def _interrupt(follower: Follower, as_json: bool, stop: Stopped) -> int:
    for job in follower.unended():
        # It may have ended, or been paused by someone else, since it was last seen.
        with suppress(InvalidInput):
            if stop.signal == signal.SIGINT:
                job.pause()
            else:
                job.cancel()
    follower.refresh()
    status = follower.conclude(as_json, stop)
    if ids := " ".join(job.id for job in follower.summaries if job.status == JobStatus.PAUSED):
        say(f"Paused. Go on with: bee resume {ids} && bee wait {ids}")
    return status
