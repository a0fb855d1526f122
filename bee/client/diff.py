"""Two jobs, compared."""

from collections.abc import Iterator

from bee.client.session import InSession
from bee.errors import InvalidInput, NotFound
from bee.reports import comparison
from bee.reports.changes import Change, ChangeKind, Seen, compare
from bee.reports.comparison import Pair
from bee.reports.summary import JobSummary
from bee.reports.task_rows import Position

_ROWS_AT_ONCE = 5000


class Diff(InSession):
    """Iterate over it for each `Change`, streamed. Get one from `Job.diff`."""

    old: JobSummary
    new: JobSummary

    def __init__(self, source: InSession, old: str | None, new: str) -> None:
        super().__init__(source)
        [self.new] = self._session.snapshot([new]).summaries
        old = old or self._session.run(comparison.previous_job, new)
        if old is None:
            raise NotFound(
                f"{self.new.domain} has no completed job before {new}: name one to compare with."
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
        spread, twins = self._session.run(comparison.spread, new, old), 0
        for pair in self._pairs(new, old):
            twins += pair.twin is not None
            if pair.twin is None:
                yield _change(pair, "added", None, pair.task, pair.task.reason)
            elif found := compare(pair.twin, pair.task, spread):
                yield _change(pair, found[0], pair.twin, pair.task, found[1])
        if twins < self.old.tasks["total"]:
            for pair in self._pairs(old, new):
                if pair.twin is None:
                    yield _change(pair, "removed", pair.task, None, None)

    def _pairs(self, job: str, other: str) -> Iterator[Pair]:
        after = Position()
        while pairs := self._session.run(comparison.pairs_after, job, other, after, _ROWS_AT_ONCE):
            yield from pairs
            after = max(pair.position for pair in pairs)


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
