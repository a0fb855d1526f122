"""How far some jobs have come, and the plain lines that say so where there is no terminal."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from bee.cli.output import say
from bee.cli.wording import tasks_done
from bee.jobs.states import TaskStatus
from bee.reports.summary import JobSummary, Warmth
from bee.text import duration

_RATE_WINDOW_SECONDS = 10.0
_STALL_SECONDS = 2.0
_LINE_SECONDS = 3.0
_REPEAT_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class Progress:
    jobs: Sequence[JobSummary]
    done: int
    rate: float | None
    stalled: bool

    @property
    def total(self) -> int:
        return sum(job.tasks["total"] for job in self.jobs)

    @property
    def unended(self) -> list[JobSummary]:
        return [job for job in self.jobs if not job.status.ended]

    def figures(self) -> str:
        growing = "+" if any(job.discovering for job in self.unended) else ""
        parts = [f"{self.done:,}/{self.total:,}{growing} done"]
        parts.append(f"{Warmth.of(*self.jobs).warm:,} warm")
        if failed := sum(job.tasks[TaskStatus.FAILED] for job in self.jobs):
            parts.append(f"{failed:,} failed")
        if self.rate is not None:
            parts.append(f"{self.rate:,.1f}/s")
        estimates = [job.seconds_left for job in self.unended if job.seconds_left is not None]
        if estimates:
            parts.append(f"{duration(max(estimates))} left")
        return ", ".join(parts)

    def title(self) -> str:
        if len(self.jobs) == 1:
            return self.jobs[0].domain
        return f"{len(self.jobs) - len(self.unended)}/{len(self.jobs)} jobs ended"

    def hold_up(self) -> str | None:
        """Why nothing moves, if nothing does."""
        if not (self.stalled and self.unended):
            return None
        job = self.unended[0]
        return job.why if len(self.jobs) == 1 else f"{job.domain}: {job.why}"


class RateMeter:
    """Measures the rate over the last few seconds, so that it follows a slow-down."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()
        self._moved_at = 0.0

    def read(self, jobs: Sequence[JobSummary], now: float) -> Progress:
        done = sum(map(tasks_done, jobs))
        if not self._samples or done != self._samples[-1][1]:
            self._moved_at = now
        self._samples.append((now, done))
        while now - self._samples[0][0] > _RATE_WINDOW_SECONDS:
            self._samples.popleft()
        then, done_then = self._samples[0]
        rate = max(done - done_then, 0) / (now - then) if now - then >= 1 else None
        return Progress(jobs, done, rate, stalled=now - self._moved_at >= _STALL_SECONDS)


class PlainLines:
    """A line every few seconds, and far fewer while there is nothing new to say."""

    def __init__(self) -> None:
        self._said_at = time.monotonic()
        self._said_done: int | None = None

    def draw(self, progress: Progress) -> None:
        gap = _REPEAT_SECONDS if progress.done == self._said_done else _LINE_SECONDS
        if progress.unended and time.monotonic() - self._said_at >= gap:
            hold_up = progress.hold_up()
            say(f"{progress.title()}: {progress.figures()}. {hold_up or ''}".rstrip())
            self._said_at = time.monotonic()
            self._said_done = progress.done if hold_up else None
