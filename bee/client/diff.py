"""Two jobs, compared."""

from collections.abc import Iterator

from bee.client.session import InSession
from bee.discovery.found import LeftOut
from bee.errors import InvalidInput, NotFound
from bee.reports import comparison
from bee.reports.changes import Change, ChangeKind, Seen, compare
from bee.reports.comparison import Pair
from bee.reports.summary import JobSummary
from bee.reports.task_rows import Position
from bee.reports.views import ReportedJob

_ROWS_AT_ONCE = 5000


class Diff(InSession):
    """Iterate over it for each `Change`, streamed. Get one from `Job.diff`."""

    old: JobSummary
    new: JobSummary
    not_compared: int = 0
    """Once it has been iterated over: the tasks that one of the jobs never came to."""

    def __init__(self, source: InSession, old: str | None, new: str) -> None:
        super().__init__(source)
        self._cut_short: list[JobSummary] = []
        [self.new] = self._session.snapshot([new]).summaries
        old = old or self._session.run(comparison.previous_job, new)
        if old is None:
            raise NotFound(
                f"{self.new.domain} has no completed job before {new} with the same target and "
                "profiles: name one to compare with."
            )
        [self.old] = self._session.snapshot([old]).summaries
        if self.old.domain != self.new.domain:
            raise InvalidInput(
                f"Job {old} is of {self.old.domain} and job {new} of {self.new.domain}, "
                "so they share no page."
            )
        for job in (self.old, self.new):
            if not (job.status.ended or job.kept_since):
                raise InvalidInput(f"Job {job.id} is still {job.status}: wait for it first.")

    def __iter__(self) -> Iterator[Change]:
        old, new = self.old.id, self.new.id
        spread, twins, self.not_compared = self._session.run(comparison.spread, new, old), 0, 0
        # Such a job lacks pages that it never came to list.
        partial = {job.id for job in self._session.find([old, new]) if _lacks_pages(job)}
        partial |= {job.id for job in (self.old, self.new) if _is_capped(job)}
        for pair in self._pairs(new, old):
            twins += pair.twin is not None
            if pair.task.is_unreached or (pair.twin.is_unreached if pair.twin else old in partial):
                self.not_compared += 1
            elif pair.twin is None:
                yield _change(pair, "added", None, pair.task, pair.task.reason)
            elif found := compare(pair.twin, pair.task, spread):
                yield _change(pair, found[0], pair.twin, pair.task, found[1])
        if new in partial:
            self.not_compared += max(self.old.tasks["total"] - twins, 0)
        elif twins < self.old.tasks["total"]:
            for pair in self._pairs(old, new):
                if pair.twin is None:
                    yield _change(pair, "removed", pair.task, None, None)
        self._cut_short = [job for job in (self.new, self.old) if _is_cut_short(job, partial)]

    @property
    def is_cut_short(self) -> bool:
        """Once it has been iterated over: whether the new job ended before it had seen them all."""
        is_as_usual = _is_capped(self.old) and _is_capped(self.new) and not self.new.reason
        return bool(self.not_compared) and self.new in self._cut_short and not is_as_usual

    @property
    def caveat(self) -> str | None:
        """Once it has been iterated over: a sentence on what was not compared."""
        if not self.not_compared:
            return None
        left = f"{self.not_compared:,} {'page was' if self.not_compared == 1 else 'pages were'}"
        if not self._cut_short:
            return f"{left} not compared, as they are being fetched again."
        job = self._cut_short[0]
        why = (
            "It reached its limit of pages or depth."
            if _is_capped(job)
            else "A sitemap was unread."
        )
        return f"Job {job.id} was cut short, so {left} not compared. {job.reason or why}"

    def _pairs(self, job: str, other: str) -> Iterator[Pair]:
        after = Position()
        while pairs := self._session.run(comparison.pairs_after, job, other, after, _ROWS_AT_ONCE):
            yield from pairs
            after = max(pair.position for pair in pairs)


def _lacks_pages(job: ReportedJob) -> bool:
    is_crawling = job.open_tasks and job.status.ended
    return not job.kept_since and bool(
        job.lacks_pages or job.open_sources or is_crawling or not job.robots_read
    )


def _is_capped(job: JobSummary) -> bool:
    return bool(job.left_out.get(LeftOut.MAX_PAGES) or job.left_out.get(LeftOut.MAX_DEPTH))


def _is_cut_short(job: JobSummary, partial: set[str]) -> bool:
    return job.id in partial or bool(job.unreached or job.cancelled)


def _change(
    pair: Pair, kind: ChangeKind, before: Seen | None, after: Seen | None, reason: str | None
) -> Change:
    return Change(
        kind=kind,
        url=pair.url,
        profile=pair.variant.profile,
        node=pair.variant.node,
        before=before and (before.cache or before.status),
        after=after and (after.cache or after.status),
        reason=reason,
    )
