"""A stored job, as its summary needs it."""

from dataclasses import dataclass
from datetime import datetime

from bee.cache.causes import Reason
from bee.cache.visitors import Sharing, Visitor
from bee.findings import Finding
from bee.jobs.counters import Stage
from bee.jobs.job_views import JobCounts
from bee.jobs.states import FirstPass
from bee.keep.state import KeepStats
from bee.scheduler.job_queue_state import Pace
from bee.tiers import Engine, Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportedJob(JobCounts):
    """What a job's summary is made from."""

    organisation: str
    credits: int | None
    tier: Tier
    engine: Engine
    domain: str
    lanes: int
    cooldown: float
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
    findings: dict[Stage, list[Finding]]
    causes: list[Reason]
    """For a site's job: why the first few of its tasks that are not warm are so, just now."""
    idle_seconds: float
    """Between its end and a retry that reopened it."""
    keeping: KeepStats | None
    kept_since: datetime | None
    first_pass: FirstPass | None
    site: str | None
    visits: int | None
    visits_warm: int
    visits_skipped: int
    jobs_ahead: int | None
    """For a job that has not started: those in line before it."""
    retries_in: tuple[float, float] | None
    """Seconds until its next retry, and until its last if the pages keep failing."""
    deadline_at: datetime | None
    changed: int | None
    visits_lapsed: int
    visits_missed: int
    """Visits to warm pages that miss all the same, for their link or their browser."""
    visits_hit_percent: float | None
    visitors: dict[Visitor, Sharing]
    lapsed: dict[str, int]
    """By verdict: warm tasks whose copies have expired, though their rows do not say so yet."""
    next_due: tuple[float, str] | None
    """Seconds from now, and the URL."""
    created_at: datetime
    start_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    now: datetime
