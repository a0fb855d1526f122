"""A task that is out of retries."""

from dataclasses import dataclass
from datetime import datetime

from bee.model.states import Engine, Tier


@dataclass(frozen=True, slots=True)
class Attempt:
    at: datetime
    error: str


@dataclass(frozen=True, slots=True, kw_only=True)
class DeadLetter:
    id: int
    job_id: str
    url: str
    profile: str
    node: str | None
    tier: Tier
    engine: Engine
    priority: float
    found_on: str | None
    error: str
    http_status: int | None
    trace: str
    """The stack trace. An error status raises nothing, and has only its status line."""
    attempts: list[Attempt]
    created_at: datetime
