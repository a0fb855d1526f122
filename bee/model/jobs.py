"""A stored job, as each of its readers needs it. `bee.db.job_views` reads just those fields."""

from dataclasses import dataclass
from datetime import datetime

from bee.model.keeping import FirstPass, Keeping
from bee.model.pace import Pace
from bee.model.plan import Plan, Secrets
from bee.model.states import Engine, JobStatus, Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class JobCounts:
    """How much of a job is left."""

    id: str
    status: JobStatus
    robots_read: bool
    open_sources: int
    waiting_sources: int
    total: int
    waiting: int
    completed: int
    failed: int
    skipped: int

    @property
    def open_tasks(self) -> int:
        return self.total - self.completed - self.failed - self.skipped


@dataclass(frozen=True, slots=True, kw_only=True)
class QueuedJob(JobCounts):
    """For the frontier: its queue, and the pace at which its domain may be asked."""

    revision: int
    organisation_id: int
    tier: Tier
    engine: Engine
    domain: str
    lanes: int
    rest: float
    finds_pace: bool
    obeys_robots: bool
    crawl_delay: float | None
    domain_paused_for: float
    awaits_sitemap: bool
    """Its visited pages wait to learn whether their links are to be followed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportedJob(JobCounts):
    """For its summary."""

    organisation: str
    credits: int | None
    tier: Tier
    engine: Engine
    domain: str
    lanes: int
    rest: float
    finds_pace: bool
    pace: Pace | None
    may_go_faster: bool
    """Whether nobody chose its pace, and its organisation's bounds allow more."""
    obeys_robots: bool
    crawl_delay: float | None
    dry_run: bool
    retries: int
    retry_backoff: float
    min_warm: float | None
    lacks_pages: bool
    reason: str | None
    verdicts: dict[str, int]
    replaces: bool
    replaced: int
    varies: list[str]
    covered_vary: list[str]
    shortest_ttl: int | None
    left_out: dict[str, int]
    notes: list[str]
    keeping: Keeping | None
    kept_since: datetime | None
    first_pass: FirstPass | None
    site: str | None
    visits: int | None
    visits_warm: int
    visits_skipped: int
    visits_lapsed: int
    lapsed: dict[str, int]
    """By verdict: warm tasks whose copies have expired, though their rows do not say so yet."""
    next_due: tuple[float, str] | None
    """Seconds from now, and the URL."""
    created_at: datetime
    start_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    now: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class JobConfig:
    """For a consumer: how to make its requests."""

    id: str
    edition: int
    tier: Tier
    engine: Engine
    domain: str
    lanes: int
    rest: float
    plan: Plan
    secrets: Secrets | None
    """None once the job has ended for good."""
    robots: str | None
    seconds_to_deadline: float | None
    seconds_running: float
    kept_since: datetime | None
    read_at: datetime | None


@dataclass(frozen=True, slots=True, kw_only=True)
class JobPurpose:
    """For a submission that repeats its idempotency key."""

    id: str
    plan: Plan
    min_warm: float | None
