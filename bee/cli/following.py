"""Following jobs to their end, as `warm` and `wait` both do."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from bee.cli.exits import status_of_jobs
from bee.cli.output import say, show, show_jobs_as_json, streams_are_one
from bee.cli.progress import PlainLines, Progress, RateMeter
from bee.cli.signals import Stopped, StopRequest
from bee.cli.wording import describe, grand_total, tasks_done
from bee.errors import BeeError
from bee.jobs.ending_reasons import DRY_RUN
from bee.jobs.states import TaskStatus
from bee.reports.summary import JobSummary
from bee.scheduler.queues import WaitReason

if TYPE_CHECKING:
    from bee.client.bee import Bee
    from bee.client.job import Job

_COSTLIEST = 5


class Follower:
    """Some jobs, and the last that was heard of them."""

    def __init__(self, bee: "Bee", jobs: list["Job"], summaries: list[JobSummary]) -> None:
        self._bee = bee
        self.jobs = jobs
        self.summaries = summaries

    def refresh(self) -> None:
        self.summaries[:] = self._bee.statuses(self.jobs)

    def unended(self) -> list["Job"]:
        ended = {summary.id for summary in self.summaries if summary.status.ended}
        return [job for job in self.jobs if job.id not in ended]

    def follow(self, request: StopRequest) -> None:
        """Show progress until every job has ended, or a signal has come."""
        if request.stop:
            return
        meter, has_told = RateMeter(), False
        with _display() as draw:
            for summaries in self._bee.watch(self.jobs):
                self.summaries[:] = summaries
                if request.stop:
                    return
                progress = meter.read(summaries, time.monotonic())
                if progress.stalled and not has_told and _only_retries_are_left(progress.unended):
                    has_told = True
                    say(*self._so_far(progress.unended))
                draw(progress)

    def _so_far(self, unended: list[JobSummary]) -> Iterator[str]:
        """Retries can take ten minutes, and would hide a result that is all but final."""
        yield from describe_all(self.jobs, self.summaries, is_brief=True)
        ids = " ".join(job.id for job in unended)
        yield f"To stop waiting, press Ctrl-C, or run: bee cancel {ids}"
        yield "To wait less next time, pass --retries 0, or --deadline SECONDS."

    def conclude(self, as_json: bool, stop: Stopped | None) -> int:
        """Print the closing summary, and give the exit status."""
        dry_run = any(summary.dry_run for summary in self.summaries)
        lines = list(describe_all(self.jobs, self.summaries, is_brief=True))
        if as_json:
            listing = {"urls": list(self._listed_urls())} if dry_run else {}
            say(*lines)
            show_jobs_as_json(self.summaries, **listing)
        elif dry_run:
            show(self._listed_urls())
            say(*lines)
        else:
            show(lines)
            if not streams_are_one():
                say(*(f"{job.domain}: {job.reason}" for job in self.summaries if job.reason))
        return stop.exit_status if stop else status_of_jobs(self.summaries)

    def _listed_urls(self) -> Iterator[str]:
        # A URL's tasks come one after another, so no set of a million URLs is needed.
        previous = None
        for job in self.jobs:
            for row in job.results():
                is_listed = row.status == TaskStatus.SKIPPED and row.reason == DRY_RUN
                if is_listed and row.url != previous:
                    previous = row.url
                    yield row.url


def _only_retries_are_left(jobs: list[JobSummary]) -> bool:
    waiting = [job for job in jobs if not job.kept_since]
    return bool(waiting) and all(
        0 < job.waiting[WaitReason.RETRY_BACKOFF] == job.tasks["total"] - tasks_done(job)
        for job in waiting
    )


def describe_all(
    jobs: list["Job"], summaries: list[JobSummary], *, is_brief: bool = False
) -> Iterator[str]:
    by_id = {job.id: job for job in jobs}
    for place, summary in enumerate(summaries):
        if place:
            yield ""
        job = by_id[summary.id]
        costliest = [] if summary.visits_warm_percent in (None, 100) else job.costliest(_COSTLIEST)
        yield from describe(summary, job.reasons(), job.nodes(), costliest, is_brief=is_brief)
    if len(summaries) > 1:
        yield from ("", grand_total(summaries))


@contextmanager
def json_whatever_happens(wanted: bool) -> Iterator[list[JobSummary]]:
    """Gives a list to keep up to date. If the command is cut short, it is what --json prints."""
    summaries: list[JobSummary] = []
    try:
        yield summaries
    except (BeeError, Stopped) as error:
        if wanted:
            show_jobs_as_json(summaries, error=str(error))
        raise


def _display() -> AbstractContextManager[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        return nullcontext(PlainLines().draw)
    from bee.cli.bar import live_bar

    return live_bar()
