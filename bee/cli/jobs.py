"""Commands that look at jobs, or steer them."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from bee.cli.exits import ExitStatus
from bee.cli.following import Follower, describe_all, json_whatever_happens
from bee.cli.output import say, show, show_jobs_as_json
from bee.cli.shared import AsJson, JobId, JobIds, connect
from bee.cli.signals import signals_deferred
from bee.cli.tables import table
from bee.cli.wording import job_table
from bee.errors import InvalidInput
from bee.jobs.states import JobStatus
from bee.reports.summary import JobSummary

if TYPE_CHECKING:
    from bee.reports.fleet import FleetStatus

if TYPE_CHECKING:
    from bee.client.bee import Bee
    from bee.client.job import Job

commands = typer.Typer()


@commands.command()
def wait(ids: JobIds, as_json: AsJson = False) -> int:
    """Follow jobs to their end, and exit as `warm` does.

    Ctrl-C and SIGTERM leave the jobs as they are. It goes on waiting for a paused job.
    """
    with json_whatever_happens(as_json) as summaries:
        bee = connect()
        follower = Follower(bee, _find(bee, ids), summaries)
        follower.refresh()
        with signals_deferred() as request:
            follower.follow(request)
            return follower.conclude(as_json, request.stop)


@commands.command()
def status(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="JOB", help="Default: the recent jobs.")
    ] = None,
    domain: Annotated[
        str | None, typer.Option("--domain", metavar="DOMAIN", help="Only this site's jobs.")
    ] = None,
    state: Annotated[JobStatus | None, typer.Option("--status", help="Only such jobs.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The newest so many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show some jobs in full, or the recent ones and the fleet."""
    with json_whatever_happens(as_json):
        if ids and (domain or state):
            raise InvalidInput("Name jobs, or find them with --domain and --status, but not both.")
        bee = connect()
        jobs = _find(bee, ids) if ids else bee.jobs(limit, domain=domain, status=state)
        summaries = bee.statuses(jobs)
        fleet = None if ids else bee.fleet()
    if as_json:
        show_jobs_as_json(summaries, **({"fleet": asdict(fleet)} if fleet else {}))
    elif fleet:
        none = "No such job." if domain or state else "No jobs yet. Start one with: bee warm SITE"
        show(job_table(summaries) if jobs else [none])
        show(["", *_describe_fleet(fleet)])
    else:
        show(describe_all(jobs, summaries))


@commands.command()
def why(job_id: JobId) -> None:
    """Say what a job is waiting for, and when it should end."""
    show([connect().job(job_id).status().why])


@commands.command()
def pause(ids: JobIds) -> int:
    """Start no more of these jobs' requests until `resume`."""
    return _steer(ids, lambda job: job.pause())


@commands.command()
def resume(ids: JobIds) -> int:
    """Let paused jobs go on from where they were."""
    return _steer(ids, lambda job: job.resume())


@commands.command()
def cancel(ids: JobIds) -> int:
    """End jobs for good. Their results stay, and unfinished tasks count as skipped."""
    return _steer(ids, lambda job: job.cancel())


def _find(bee: "Bee", ids: list[str]) -> list["Job"]:
    return [bee.job(job_id) for job_id in dict.fromkeys(ids)]


def _steer(ids: list[str], action: Callable[["Job"], JobSummary]) -> ExitStatus:
    """A job whose state forbids the action does not keep it from the others."""
    exit_status = ExitStatus.DONE
    for job in _find(connect(), ids):
        try:
            summary = action(job)
        except InvalidInput as refusal:
            say(str(refusal))
            exit_status = ExitStatus.BAD_INPUT
        else:
            show([f"{summary.domain}: job {summary.id} is {summary.status}."])
    return exit_status


def _describe_fleet(fleet: "FleetStatus") -> Iterator[str]:
    scaling = fleet.scaling
    if scaling is None:
        yield "No worker is alive. The embedded stack starts its own; elsewhere, run: bee worker"
        return
    tiers = [
        (name, _percent(t.target_percent), _percent(t.share_percent), t.consumers, f"{t.backlog:,}")
        for name, t in fleet.tiers.items()
    ]
    yield from table([("TIER", "TARGET", "SHARE", "CONSUMERS", "BACKLOG"), *tiers])
    waits = [
        (reason, f"{wait.tasks:,}", wait.p50, wait.p95, wait.p99)
        for reason, wait in fleet.waiting.items()
        if wait.tasks or wait.p50 is not None
    ]
    if waits:
        yield ""
        yield from table([("WAITING FOR", "TASKS", "P50 S", "P95 S", "P99 S"), *waits])
    yield ""
    yield f"Workers: {fleet.workers}, serving {', '.join(fleet.engines)}."
    yield (
        f"Last scaling decision: {scaling.decision} ({scaling.reason}); "
        f"{scaling.consumers} of at most {scaling.max_consumers} consumers; "
        f"{scaling.pending_tasks:,} tasks pending and {scaling.waiting_tasks:,} waiting; "
        f"{scaling.db_connections} of {scaling.db_max_connections} database connections."
    )


def _percent(value: float | None) -> str | None:
    return None if value is None else f"{value:g}%"
