"""What Bee tells its users about a site."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

DEFAULT_GATE = 90
"""For a site with no `min_warm`. Most have a few pages that no cache may keep."""
SAMPLE_EVERY = 60
"""Seconds between two entries in a site's history."""
Mode = Literal["keep", "schedule", "manual"]


class SiteState(StrEnum):
    """From the worst to the best."""

    COLD = "cold"
    UNKNOWN = "unknown"
    STARTING = "starting"
    PAUSED = "paused"
    WARM = "warm"


@dataclass(frozen=True, slots=True, kw_only=True)
class Period:
    """What Bee did for a site in the last day, week, month or year."""

    watched_seconds: int
    """The time in which Bee knew how the site was."""
    warm_time_percent: float | None
    """Of that time, the part in which it was warm."""
    is_estimate: bool
    """Whether that part goes by the last run's result. A kept site's is measured."""
    rendered: int
    render_seconds: float
    """Pages that Bee had the origin render ahead of visitors, and the time that those took."""
    hit_percent: float | None
    """By the logs of `traffic` that Bee had read at the time."""
    deploys: int
    refreshes: int
    alerts: int


@dataclass(frozen=True, slots=True, kw_only=True)
class SiteStatus:
    """A site at one moment."""

    name: str | None
    """None for a kept job or a schedule that has none."""
    domain: str
    organisation: str
    mode: Mode
    state: SiteState
    warm_percent: float | None
    min_warm: float | None
    cause: str | None
    """Why it is not warm."""
    advice: str | None
    checked_at: datetime | None
    next_at: datetime | None
    job_id: str | None
    """Its kept job, or the run that it is judged by."""
    history: dict[str, Period] | None = None
    """For a site that was asked for by name: `day`, `week`, `month` and `year`."""
