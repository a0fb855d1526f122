"""What `Bee` and `Job` share: the servers, and who is asking."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import redis
import sqlalchemy as sa

from bee.client.servers import Servers
from bee.deadlines import within
from bee.embedded import stack
from bee.embedded.home import log_of
from bee.errors import NotFound, NoWorker, Unavailable, Unusable, WaitTimeout
from bee.jobs import dead_letters, job_views
from bee.jobs.job_views import QueuedJob
from bee.jobs.submission import Submitter
from bee.reports.keeping import after_first_pass
from bee.reports.snapshot import Snapshot, read_snapshot
from bee.reports.summary import JobSummary
from bee.reports.views import ReportedJob
from bee.reports.waits import worker_command
from bee.scheduler.store import is_full
from bee.tenants import organisations
from bee.tiers import Engine, Tier

POLL_SECONDS = 0.2
_NO_WORKER_SECONDS = 10
_OWN_WORKER_SECONDS = 40
"""The embedded stack says by itself when its worker cannot start."""
_OUTAGE_SECONDS = 30
"""How long a wait that was under way rides out a server's restart."""
_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Session:
    servers: Servers
    organisation: str | None
    """It sees only this one's jobs, and keeps to its bounds. None for the operator."""
    is_local: bool
    """Whether it may name this machine's files, and reach private addresses."""

    def run(
        self, step: Callable[Concatenate[sa.Connection, _P], _T], *args: _P.args, **named: _P.kwargs
    ) -> _T:
        with self.servers.use() as (database, _):
            return database.run(step, *args, **named)

    @contextmanager
    def submitter(self) -> Iterator[Submitter]:
        self.servers.require_an_answer()
        with self.servers.use() as connections:
            yield Submitter(*connections, self.servers.settings)

    def find(self, ids: Sequence[str]) -> list[ReportedJob]:
        well_formed = [job_id for job_id in ids if re.fullmatch("[0-9a-f]+", job_id)]
        found = self.run(job_views.by_ids, ReportedJob, well_formed, self.organisation)
        by_id = {job.id: job for job in found}
        for job_id in ids:
            if job_id not in by_id:
                raise NotFound(f"There is no job {job_id[:40]!r}: `bee status` lists recent ones.")
        return [by_id[job_id] for job_id in ids]

    def snapshot(self, ids: Sequence[str], *, of_first_pass: bool = False) -> Snapshot:
        jobs = self.find(ids)
        if of_first_pass:
            jobs = [job if job.status.ended else after_first_pass(job) for job in jobs]
        return read_snapshot(self.servers.unchecked().frontier, jobs)

    def watch(self, ids: Sequence[str], timeout: float | None) -> Iterator[list[JobSummary]]:
        for summaries in self.poll(ids, timeout):
            if summaries is None:
                time.sleep(POLL_SECONDS)
            else:
                yield summaries

    def poll(self, ids: Sequence[str], timeout: float | None) -> Iterator[list[JobSummary] | None]:
        """None asks the caller for a pause."""
        reached_at = served_at = time.monotonic()
        deadline = None if timeout is None else reached_at + timeout
        patience = 0
        session = replace(self, servers=self.servers.for_polling())
        while True:
            try:
                summaries, unserved, has_workers, fault = session._snapshot_by(deadline, ids)
                if unserved and not has_workers and not patience:
                    # It may be a Redis that no worker can use.
                    with session.servers.use() as (_, frontier):
                        frontier.store.require_fit()
                if fault:
                    if is_full(fault):  # The address is right, so even a new wait is patient.
                        patience = _OUTAGE_SECONDS
                    with session.servers.use():
                        raise fault
            except Unavailable as error:
                if isinstance(error, Unusable) or time.monotonic() - reached_at >= patience:
                    raise
                served_at = time.monotonic()
            else:
                reached_at, patience = time.monotonic(), _OUTAGE_SECONDS
                served_at = served_at if unserved else reached_at
                yield summaries
                if all(summary.status.ended or summary.kept_since for summary in summaries):
                    return
                if failure := self.servers.failures().get("worker"):
                    raise NoWorker(f"{failure} The job is stored.")
                # Workers may be restarting, but those that run will not grow a browser.
                hopeless = has_workers and unserved - {Engine.HTTP}
                is_embedded = self.servers.settings.is_embedded
                limit = _OWN_WORKER_SECONDS if is_embedded else _NO_WORKER_SECONDS
                if hopeless or reached_at - served_at >= limit:
                    raise NoWorker(self._how_to_serve(min(unserved)))
            if deadline is not None and time.monotonic() >= deadline:
                raise WaitTimeout(f"The job has not ended after {timeout:g} s. It goes on.")
            yield None

    def change(self, job_id: str, change: Callable[[sa.Connection, str], _T]) -> _T:
        with self.servers.use() as (database, frontier):
            result = database.run(change, job_id)
            jobs = database.run(job_views.by_ids, QueuedJob, [job_id])
            # Straight to the frontier, so that no request starts once this returns.
            # If Redis is down, none can, and the leader's sweep tells it afterwards.
            with suppress(redis.RedisError):
                frontier.sync(jobs)
                if any(job.tier == Tier.ULTRA and not job.status.is_working for job in jobs):
                    frontier.set_preemptions({job_id: False})
                frontier.mark_changed(job_id)
        return result

    def retry_dead_letters(self, job_id: str, letter_id: int | None) -> int:
        """For an organisation, a retry is a submission like any other."""
        owner = self.run(organisations.named, self.organisation) if self.organisation else None
        if owner:
            with self.submitter() as submitter:
                submitter.charge_again(job_id, owner)
        return self.change(job_id, partial(dead_letters.retry, letter_id=letter_id, bounded=owner))

    def _snapshot_by(self, deadline: float | None, ids: Sequence[str]) -> Snapshot:
        read = partial(self.snapshot, ids, of_first_pass=True)
        if deadline is None:
            return read()
        seconds = max(deadline - time.monotonic(), self.servers.settings.submit_seconds)
        try:
            return within(seconds, read)
        except TimeoutError:
            raise WaitTimeout(
                "PostgreSQL or Redis gave no answer in time: see `bee doctor`. The job is stored."
            ) from None

    def _how_to_serve(self, engine: Engine) -> str:
        remedy = f"start one with `{worker_command(engine)}`"
        if self.servers.settings.is_embedded:
            log = log_of(stack.home_of(self.servers.settings))
            remedy = f"see {log}, run `bee down`, and go on with `bee wait`"
        return f"No worker serves the {engine} engine. The job is stored: {remedy}."


class InSession:
    """The base of `Bee` and `Job`. It keeps the session out of their public API."""

    def __init__(self, source: "Session | InSession") -> None:
        self._session: Session = source if isinstance(source, Session) else source._session
