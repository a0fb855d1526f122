"""`bee warm`."""

import os
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from typing import Annotated, Any

import typer

from bee.cli.connection import connect
from bee.cli.following import Follower, json_whatever_happens
from bee.cli.output import say, show, show_jobs_as_json
from bee.cli.parameters import AsJson
from bee.cli.signals import Stopped, signals_deferred
from bee.errors import InvalidInput
from bee.model.states import Engine, JobStatus, Tier

commands = typer.Typer()


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


# Defaults and limits are those of bee.model.options. Here, None means "not given".
@commands.command()
def warm(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TARGET",
            help="A site, a sitemap or feed, a page, a file of URLs, or - for standard input.",
        ),
    ] = None,
    page: Annotated[list[str] | None, _option("URL", "Warm just this page. Repeatable.")] = None,
    tier: Annotated[Tier | None, typer.Option(help="Share of the fleet. Default: medium.")] = None,
    concurrency: Annotated[int | None, _option("N", "Requests at once. Default: 3.")] = None,
    cooldown: Annotated[
        float | None, _option("SECONDS", "Each lane's rest after a response. Default: 0.2.")
    ] = None,
    verify: Annotated[
        bool | None, typer.Option(help="Request a miss again until it is a hit. Default: on.")
    ] = None,
    follow_links: Annotated[
        bool | None, typer.Option(help="Default: only for a site with no sitemap.")
    ] = None,
    max_pages: Annotated[
        int | None, _option("N", "Default: 100,000 when following links, else no limit.")
    ] = None,
    max_depth: Annotated[int | None, _option("N", "Links to follow in a row. Default: 20.")] = None,
    include: Annotated[
        list[str] | None, _option("GLOB", "Only URLs whose path and query match. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, _option("GLOB", "No URL whose path and query match. Repeatable.")
    ] = None,
    assets: Annotated[
        bool, typer.Option("--assets", help="Also styles, scripts, images and fonts.")
    ] = False,
    profile: Annotated[
        list[str] | None,
        _option("NAME", "desktop (the default), mobile, or one from bee.toml. Repeatable."),
    ] = None,
    header: Annotated[
        list[str] | None,
        _option("'K: V'|@FILE", "Sent to the job's own site and to no other. Repeatable."),
    ] = None,
    auth: Annotated[
        str | None, _option("USER:PASSWORD", "Basic authentication. Or set BEE_AUTH.")
    ] = None,
    user_agent: Annotated[str | None, _option("TEXT", "Replaces the profile's own.")] = None,
    resolve: Annotated[
        list[str] | None,
        _option("HOST:PORT:ADDRESS", "Connect there. Repeat it to warm each cache node."),
    ] = None,
    ca_bundle: Annotated[str | None, _option("FILE", "Trust these certificates.")] = None,
    insecure: Annotated[bool, typer.Option("--insecure", help="Accept any certificate.")] = False,
    proxy: Annotated[str | None, _option("URL", "Send requests through this proxy.")] = None,
    ignore_robots: Annotated[
        bool, typer.Option("--ignore-robots", help="For your own site. Lanes still apply.")
    ] = False,
    engine: Annotated[Engine | None, typer.Option(help="How to fetch. Default: http.")] = None,
    retries: Annotated[int | None, _option("N", "For each failing page. Default: 3.")] = None,
    retry_backoff: Annotated[
        float | None, _option("SECONDS", "Before the first retry, then 4 times more. Default: 30.")
    ] = None,
    request_timeout: Annotated[
        float | None, _option("SECONDS", "For one whole request. Default: 30.")
    ] = None,
    min_warm: Annotated[
        float | None, _option("PERCENT", "Exit 0 if this much is proven warm, and 4 if not.")
    ] = None,
    deadline: Annotated[
        float | None, _option("SECONDS", "End the job then, whoever is watching.")
    ] = None,
    at: Annotated[str | None, _option("TIME", "Start later, as in 2030-01-31T04:00+01:00.")] = None,
    idempotency_key: Annotated[
        str | None, _option("KEY", "Submitting the same key again gives the same job.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the URLs, and request no page.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, _option("HOST", "Another site that a browser may load from. Repeatable.")
    ] = None,
    webhook: Annotated[str | None, _option("URL", "POST the job there when it ends.")] = None,
    org: Annotated[
        str | None, _option("NAME", "Act as this organisation, within its limits.")
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Print each job's id once it is stored, and return.")
    ] = False,
    as_json: AsJson = False,
) -> int:
    """Warm sites, sitemaps, pages or lists of URLs.

    Makes one job for each domain. Ctrl-C pauses the jobs, and SIGTERM cancels them.
    """
    options = {
        name: value
        for name, value in context.params.items()
        if name not in ("targets", "org", "detach", "as_json") and value not in ((), [])
    }
    with json_whatever_happens(as_json) as summaries:
        if not (targets or page):
            raise InvalidInput("Name something to warm, as in `bee warm example.com`.")
        if "-" in (targets or ()):
            _await_standard_input()
        bee = connect(org)
        # Deferred from before the submission, so that no stored job goes unaccounted for.
        with signals_deferred() as request:
            follower = Follower(bee, bee.warm_many(targets or [], **options), summaries)
            follower.refresh()
            _announce(follower)
            if detach and not request.stop:
                _hand_over(follower, as_json)
                return 0
            follower.follow(request)
            stop = request.stop
            if stop:
                _interrupt(follower, stop)
            status = follower.conclude(as_json, stop)
            if stop:
                _say_how_to_resume(follower)
            return status


def _await_standard_input() -> None:
    """Take all of it while a signal still ends the command at once, as it may never close."""
    with tempfile.TemporaryFile() as spool:
        shutil.copyfileobj(sys.stdin.buffer, spool)
        spool.seek(0)
        os.dup2(spool.fileno(), sys.stdin.fileno())


def _announce(follower: Follower) -> None:
    say(*(f"Job {job.id}: {job.domain}, tier {job.tier}." for job in follower.summaries))


def _hand_over(follower: Follower, as_json: bool) -> None:
    ids = [job.id for job in follower.jobs]
    if as_json:
        show_jobs_as_json(follower.summaries)
    else:
        show(ids)
    say(f"Follow with: bee wait {' '.join(ids)}")


def _interrupt(follower: Follower, stop: Stopped) -> None:
    for job in follower.unended():
        # It may have ended, or been paused by someone else, since it was last seen.
        with suppress(InvalidInput):
            if stop.signal == signal.SIGINT:
                job.pause()
            else:
                job.cancel()
    follower.refresh()


def _say_how_to_resume(follower: Follower) -> None:
    ids = " ".join(job.id for job in follower.summaries if job.status == JobStatus.PAUSED)
    if ids:
        say(f"Paused. Go on with: bee resume {ids} && bee wait {ids}")
