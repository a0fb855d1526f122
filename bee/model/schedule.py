"""A recurring job."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from bee.model.states import Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class Schedule:
    id: int
    organisation: str
    domain: str
    tier: Tier
    every: float | None
    """Seconds. Either this or `cron` is set."""
    cron: str | None
    timezone: str
    next_at: datetime
    last_job_id: str | None
    skipped_because: str | None
    """Why it made no job when it was last due."""
    site: str | None = None
    targets: list[str] = field(default_factory=list)
    """Of pages that were named, only the first three, and how many more."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those that are not at their defaults, with secrets hidden."""
