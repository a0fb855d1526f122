"""What `Bee` and `Job` share: the servers, and who is asking."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from bee.db import job_views
from bee.errors import NotFound, NoWorker, Unavailable, Unusable, WaitTimeout
from bee.local import stack
from bee.local.home import log_of
from bee.model.jobs import ReportedJob
from bee.model.states import Engine
from bee.model.summary import JobSummary
from bee.reports.snapshot import Snapshot, read_snapshot
from bee.reports.waits import worker_command
from bee.servers import Connections, Servers

_POLL_SECONDS = 0.2
_NO_WORKER_SECONDS = 10
_OUTAGE_SECONDS = 30
"""How long a wait that was under way rides out a server's restart."""


@dataclass(frozen=True, slots=True)
class Session:
    servers: Servers
    organisation: str | None
    """It sees only this one's jobs, and keeps to its bounds. None for the operator."""
    is_local: bool
    """Whether it may name this machine's files, and reach private addresses."""

    def use(self) -> AbstractContextManager[Connections]:
        return self.servers.use()

    def find(self, ids: Sequence[str]) -> list[ReportedJob]:
        well_formed = [job_id for job_id in ids if re.fullmatch("[0-9a-f]+", job_id)]
        with self.use() as (database, _):
            found = database.run(job_views.by_ids, ReportedJob, well_formed, self.organisation)
        by_id = {job.id: job for job in found}
        for job_id in ids:
            if job_id not in by_id:
                raise NotFound(f"There is no job {job_id[:40]!r}: `bee status` lists recent ones.")
        return [by_id[job_id] for job_id in ids]

    def snapshot(self, ids: Sequence[str]) -> Snapshot:
        jobs = self.find(ids)
        return read_snapshot(self.servers.unchecked().frontier, jobs)

    def watch(self, ids: Sequence[str], timeout: float | None) -> Iterator[list[JobSummary]]:
        started = reached_at = served_at = time.monotonic()
        patience = 0
        session = replace(self, servers=self.servers.until_down())
        while True:
            try:
                summaries, unserved, has_workers, fault = session.snapshot(ids)
                if fault:
                    with session.use():
                        raise fault
            except Unavailable as error:
                if isinstance(error, Unusable) or time.monotonic() - reached_at >= patience:
                    raise
                served_at = time.monotonic()
            else:
                reached_at, patience = time.monotonic(), _OUTAGE_SECONDS
                served_at = served_at if unserved else reached_at
                yield summaries
                if all(summary.status.ended for summary in summaries):
                    return
                if failure := self.servers.failures().get("worker"):
                    raise NoWorker(f"{failure} The job is stored.")
                # Workers may be restarting, but those that run will not grow a browser.
                hopeless = has_workers and unserved - {Engine.HTTP}
                if hopeless or reached_at - served_at >= _NO_WORKER_SECONDS:
                    raise NoWorker(self._how_to_serve(min(unserved)))
            if timeout is not None and time.monotonic() - started >= timeout:
                raise WaitTimeout(f"The job has not ended after {timeout:g} s. It goes on.")
            time.sleep(_POLL_SECONDS)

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
