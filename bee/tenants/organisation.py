"""An organisation, and the bounds on its jobs."""

from pydantic import BaseModel, ConfigDict, Field

from bee.limits import DEFAULT_COOLDOWN, DEFAULT_LANES, MAX_LANES
from bee.tiers import Tier


class Bounds(BaseModel):
    """By default a key can be no harsher on a site than Bee's own defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    max_tier: Tier = Tier.HIGH
    max_concurrency: int = Field(DEFAULT_LANES, ge=1, le=MAX_LANES)
    min_cooldown: float = Field(DEFAULT_COOLDOWN, ge=0, le=3600)
    max_open_jobs: int | None = Field(1000, ge=1, le=10**9)
    max_request_timeout: float = Field(120, gt=0, le=600)
    max_retries: int = Field(5, ge=0, le=10)
    allow_ignore_robots: bool = False
    allow_proxy: bool = False
    allow_resolve: bool = False
    allow_purge: bool = False
    rate_limit: int | None = Field(None, ge=1, le=10**9)
    rate_window: float | None = Field(None, gt=0, le=31 * 86400)
    """None stands for the window in the settings."""


class Organisation(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: int = Field(exclude=True)
    name: str
    bounds: Bounds
    credits: int | None
    """Tasks that it may still run, or None for no limit."""
    webhook_secret: str = Field(repr=False)
    keys: list[str]
    """The start of each key that is not revoked."""
