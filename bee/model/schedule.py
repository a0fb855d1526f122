"""A recurring job."""

from dataclasses import dataclass
from datetime import datetime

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
