"""What Flower shows: each job as a task, and only the turns and passes that did something."""

import time
from contextlib import suppress
from datetime import datetime
from typing import Any

import redis
from celery import Task, bootsteps
from celery.worker.state import revoked
from kombu.exceptions import OperationalError

from bee.db.database import Database
from bee.jobs import job_views, transitions
from bee.jobs.frontier import Frontier
from bee.jobs.states import JobStatus
from bee.maintenance.timetable import Idle
from bee.reports.summaries import summarise
from bee.reports.summary import JobSummary, Warmth, failure_of
from bee.reports.views import ReportedJob

_EVERY = 1.0
_AGAIN_EVERY = 60
"""Turns push older tasks out of Flower's memory, and Flower may have been restarted."""
_MOST_JOBS = 200


class Events(bootsteps.Step):
    """Sends through the worker's own dispatcher, on which Flower turns tasks' events on."""

    _consumer: Any = None

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        Events._consumer = consumer

    @classmethod
    def are_wanted(cls) -> bool:
        dispatcher = getattr(cls._consumer, "event_dispatcher", None)
        return bool(dispatcher and (not dispatcher.groups or "task" in dispatcher.groups))

    @classmethod
    def send(cls, kind: str, **fields: object) -> None:
        if dispatcher := getattr(cls._consumer, "event_dispatcher", None):
            with suppress(OperationalError, redis.RedisError):
                dispatcher.send(f"task-{kind}", **fields)


class ShownUnlessIdle(Task):  # type: ignore[type-arg]
    """Celery tells of a task before it runs, when nobody knows yet if it has anything to do."""

    send_events = False

    def before_start(self, task_id: str, args: Any, kwargs: Any) -> None:
        self.request.began = time.monotonic()  # type: ignore[attr-defined]

    def on_success(self, retval: Any, task_id: str, args: Any, kwargs: Any) -> None:
        if not isinstance(retval, Idle):
            runtime = time.monotonic() - self.request.began  # type: ignore[attr-defined]
            self._show("succeeded", task_id, result=retval, runtime=runtime)

    def on_failure(self, exc: Exception, task_id: str, args: Any, kwargs: Any, einfo: Any) -> None:
        self._show("failed", task_id, exception=repr(exc), traceback=str(einfo))

    def _show(self, ending: str, task_id: str, **fields: object) -> None:
        Events.send("received", uuid=task_id, name=self.name, args="", kwargs="")
        Events.send(ending, uuid=task_id, **fields)


class JobEvents:
    """Read from PostgreSQL, as a job may be ended by any worker or client."""

    def __init__(self, database: Database, frontier: Frontier) -> None:
        self._database = database
        self._frontier = frontier
        self._shown: dict[str, datetime | None] = {}
        self._again_at = 0.0

    def show_news(self) -> float:
        """Return the seconds until it is next wanted."""
        if not Events.are_wanted():
            return _EVERY
        ends = self._database.run(job_views.lately_active, _MOST_JOBS)
        # Flower's Terminate tells every worker to revoke the id, which is no task's but a job's.
        if terminated := [job for job, end in ends.items() if not end and job in revoked]:
            reason = "The job was cancelled in Flower."
            self._database.run(transitions.end, terminated, JobStatus.CANCELLED, reason)
            self._frontier.mark_changed(*terminated)
        if time.monotonic() >= self._again_at:
            self._again_at = time.monotonic() + _AGAIN_EVERY
            self._shown = {job: end for job, end in self._shown.items() if end}
        if news := [job for job, end in ends.items() if self._shown.get(job, False) != end]:
            for job in self._database.run(job_views.by_ids, ReportedJob, news):
                _show(summarise(job, {}, None))
        self._shown = ends
        return _EVERY


def _show(job: JobSummary) -> None:
    about = [f"tier {job.tier}", job.site and f"site {job.site}", job.keep and "kept warm"]
    about.append(job.dry_run and "dry run")
    args = ", ".join([job.domain, *(part for part in about if isinstance(part, str))])
    Events.send("received", uuid=job.id, name="bee.job", args=args, kwargs="")
    # These take the place of the events' own times, as a job is told of again and again.
    received, started = job.created_at.timestamp(), (job.started_at or job.created_at).timestamp()
    Events.send("started", uuid=job.id, received=received, started=started)
    if not job.ended_at:
        return
    if job.status == JobStatus.CANCELLED:
        Events.send("revoked", uuid=job.id, result=job.reason)
    elif failure := failure_of(job):
        Events.send("failed", uuid=job.id, exception=failure, result=failure)
    else:
        (warm, counted, _), ran = Warmth.of(job), job.ended_at - (job.started_at or job.ended_at)
        result = f"{warm:,} of {counted:,} proven warm, {job.tasks['failed']:,} failed"
        Events.send("succeeded", uuid=job.id, result=result, runtime=ran.total_seconds())
