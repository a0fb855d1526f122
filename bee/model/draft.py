"""A job that is checked and not yet stored. A schedule keeps one, so it is a stored format."""

from dataclasses import dataclass, field

from bee.model.plan import Plan, Secrets
from bee.model.states import Engine, Tier
from bee.model.work import Omission


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    domain: str
    tier: Tier
    engine: Engine
    lanes: int
    rest: float
    plan: Plan
    secrets: Secrets
    max_pages: int | None = None
    min_warm: float | None = None
    deadline: float | None = None
    webhook: str | None = field(default=None, repr=False)
    pages: list[tuple[str, float]] = field(default_factory=list)
    """URLs that were named outright, each with its priority."""
    omissions: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lacks_pages: bool = False
    """Whether a sitemap in a file could not be read in full."""
    site: str | None = None
    traffic: list[str] = field(default_factory=list)
    """The files that `visited` was counted in."""
    visited: list[tuple[str, int]] = field(default_factory=list)
    visits_beyond: int = 0
    """To pages that are past a limit."""
