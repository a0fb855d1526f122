"""A named site, as `bee apply` left it."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredSite:
    id: int
    name: str
    file: str
    domain: str
    digests: dict[str, str] = field(repr=False)
    """Of each key's value, so that a change can be named and no secret is stored twice."""
    job_id: str | None
    """Its kept job, or its schedule's job, while that has not ended."""
    is_paused: bool
    schedule_id: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Applied:
    """What was done, or would be, for one site."""

    site: str
    action: Literal["created", "updated", "unchanged", "ended", "left"]
    detail: str
    changed: list[str] = field(default_factory=list)
    job_id: str | None = None
    schedule_id: int | None = None
