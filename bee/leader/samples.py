"""Telling a site that is down from one with a run of broken pages."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from bee.db import claims, counters, results
from bee.db.database import Database
from bee.frontier.streams import Frontier
from bee.leader import isolation
from bee.model.jobs import ActiveJob
from bee.model.states import JobStatus
from bee.model.stream_state import StreamState
from bee.model.work import Claim, Stream, Work
from bee.policy.retry import site_down_limit
from bee.reports.text import duration


@dataclass(slots=True)
class _Streak:
    """Of failures. A round of probes is made as it starts, and again before the job is failed."""

    revision: int
    seen_at: float = field(default_factory=time.monotonic)
    unsent: list[Work] = field(default_factory=list)
    sent: Claim | None = None
    was_probed: bool = False


class Probes:
    """One answer ends the streak in the frontier. A probe's result belongs to no row."""

    def __init__(self, frontier: Frontier, database: Database) -> None:
        self._frontier = frontier
        self._database = database
        self._streaks: dict[str, _Streak] = {}

    def advance(self, jobs: Iterable[ActiveJob], states: Mapping[Stream, StreamState]) -> None:
        streaks, self._streaks = self._streaks, {}
        for job in jobs:
            state = states.get(Stream(job.id))
            if job.status != JobStatus.RUNNING or not state or state.down_for is None:
                continue
            streak = streaks.get(job.id)
            # A job that was resumed or reopened gets the whole time again.
            if not streak or streak.revision != job.revision:
                streak = _Streak(job.revision)
            self._streaks[job.id] = streak
            if not streak.sent or not self._frontier.holds_claims([streak.sent])[0]:
                self._next(job, streak, min(state.down_for, time.monotonic() - streak.seen_at))

    def _next(self, job: ActiveJob, streak: _Streak, down_for: float) -> None:
        is_overdue = not job.kept_since and down_for > site_down_limit(
            job.retries, job.retry_backoff
        )
        round_failed, streak.sent = streak.sent and not streak.unsent, None
        if round_failed and is_overdue:
            self._fail(job, down_for)
            return
        if not streak.unsent and job.total and (is_overdue or not streak.was_probed):
            streak.unsent, streak.was_probed = self._database.run(claims.probes, job.id), True
        if streak.unsent:
            probe = streak.unsent.pop(0)
            self._frontier.probe(Stream(job.id), probe)
            streak.sent = Claim(Stream(job.id), probe.number, probe.claim)

    def _fail(self, job: ActiveJob, down_for: float) -> None:
        cause = self._database.run(results.latest_error, job.id) or "no answer"
        reason = (
            f"{job.domain} stayed down for {duration(down_for)} ({cause}). Warm it when it is back."
        )
        isolation.for_jobs(
            self._frontier.store,
            self._database,
            [job.id],
            lambda database, _: database.run(counters.fail_unless_ended, job.id, reason),
        )
        self._frontier.mark_changed(job.id)
