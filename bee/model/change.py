"""What differs between two jobs."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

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
