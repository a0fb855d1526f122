"""What differs between two jobs, and whether a page got worse or better."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from bee.cache.causes import CANCELLED, NOT_REACHED
from bee.cache.states import WARM, Verdict
from bee.jobs.states import TaskStatus

ChangeKind = Literal["broken", "cold", "slower", "better", "added", "removed"]
WORSE: tuple[ChangeKind, ...] = ("broken", "cold", "slower")


class Seen(NamedTuple):
    """One task, as far as a comparison needs it."""

    status: str
    cache: str | None
    attempts: int
    reason: str | None
    cold_ms: float | None
    warm_ms: float | None

    @property
    def is_unreached(self) -> bool:
        is_open = self.status in (TaskStatus.PENDING, TaskStatus.WAITING)
        return is_open or self.reason in (NOT_REACHED, CANCELLED)


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    kind: ChangeKind
    url: str
    profile: str
    node: str | None
    before: str | None
    after: str | None
    """A verdict, or `failed` or `skipped`. None in the job that lacks the page."""
    reason: str | None

    @property
    def is_worse(self) -> bool:
        return self.kind in WORSE


_TIMES = 2
_LEAST_MS = 250
_SPREADS = 4
"""A tenth of normal noise lies past one spread, and one page in seven million past four."""


class Spread(NamedTuple):
    """Milliseconds by which a tenth of the pages moved each way. A real change goes one way."""

    cold_ms: float = 0
    warm_ms: float = 0


def compare(old: Seen, new: Seen, spread: Spread) -> tuple[ChangeKind, str | None] | None:
    """Return the change and its reason. A task that either job did not judge has none."""
    before, after = _rank(old), _rank(new)
    if before is None or after is None:
        return None
    if after < before and _is_broken(new):
        return "broken", new.reason
    if before == _WARM and after < _WARM and new.cache != Verdict.UNVERIFIED:
        return "cold", new.reason
    is_proven = after == _WARM and old.cache != Verdict.UNVERIFIED
    if after > before and (is_proven or (_is_broken(old) and new.status != TaskStatus.FAILED)):
        return "better", old.reason and f"was: {old.reason}"
    return None if new.status == TaskStatus.FAILED else _by_time(old, new, spread)


_BROKEN, _NOT_WARM, _WARM = range(3)


def _is_broken(task: Seen) -> bool:
    return task.status == TaskStatus.FAILED and task.attempts > 0


def _rank(task: Seen) -> int | None:
    if task.status not in (TaskStatus.COMPLETED, TaskStatus.FAILED):
        return None
    return _BROKEN if _is_broken(task) else _WARM if task.cache in WARM else _NOT_WARM


def _by_time(old: Seen, new: Seen, spread: Spread) -> tuple[ChangeKind, str] | None:
    """A miss is held against a miss, and a hit against a hit."""
    found: dict[ChangeKind, str] = {}
    for name, before, after, noise in (
        ("a hit", old.warm_ms, new.warm_ms, spread.warm_ms),
        ("a miss", old.cold_ms, new.cold_ms, spread.cold_ms),
    ):
        if before is not None and after is not None:
            less, more = sorted((before, after))
            if more >= _TIMES * less and more - less >= max(_LEAST_MS, _SPREADS * noise):
                kind: ChangeKind = "slower" if after > before else "better"
                found[kind] = f"{name} took {before:,.0f} ms, and now {after:,.0f} ms"
    return max(found.items(), default=None)
