"""What Bee tells its users about a job and its tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self

from bee.cache.states import WARM, Verdict
from bee.cache.visitors import Visitor
from bee.jobs.states import JobStatus, TaskStatus
from bee.tiers import Engine, Tier


@dataclass(frozen=True, slots=True, kw_only=True)
class JobSummary:
    """A job at one moment."""

    id: str
    domain: str
    organisation: str
    tier: Tier
    engine: Engine
    status: JobStatus
    reason: str | None
    """Why the job failed or was cancelled, with the way out."""
    tasks: dict[str, int]
    """`total`, and a count for each task state. The states add up to the total."""
    cache: dict[str, int]
    """Completed tasks by verdict."""
    waiting: dict[str, int]
    """Waiting tasks by reason."""
    left_out: dict[str, int]
    """URLs that were found and did not become pages, by reason."""
    notes: list[str]
    """Sentences on what deserves a look: a broken sitemap, a bad line, a limit that cut the run."""
    discovering: bool
    """Whether robots.txt or sitemaps are still being read, so that the total may grow."""
    consumers: int
    """Consumers that are making a request for this job now."""
    why: str
    """What the job is doing or waiting for, in a sentence."""
    seconds_left: float | None
    warm_percent: float | None
    """`already_warm` and `warmed`, over all tasks but those skipped on purpose."""
    min_warm: float | None
    gate_passed: bool | None
    """None without `min_warm`, and until the job ends."""
    dry_run: bool
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    cancelled: int = 0
    """Of the skipped tasks, those that a cancel cut off. They count as not warm."""
    replaced: int | None = None
    """Warm tasks whose copy is proven new. None without `refresh_header` or `purge`."""
    keep: bool = False
    kept_since: datetime | None = None
    """When a kept job's first pass ended."""
    site: str | None = None
    visits_warm_percent: float | None = None
    """With `traffic`: the share of visits whose pages are proven warm."""
    pace: str | None = None
    """With `concurrency="auto"`: a sentence on the pace that was found, and what limited it."""
    visitors: dict[str, str] = field(
        default_factory=lambda: {one.value: "unknown" for one in Visitor}
    )
    """For each kind of visitor: `shared`, `own_copy`, `miss` or `unknown`."""
    visits_hit_percent: float | None = None
    """With `traffic`: the share of visits that were hits, if the logs have the cache's status."""
    changed: int | None = None
    """For a refresh: how many pages differed from what they were."""
    unreached: int = 0
    """Of the failed tasks, those that were still open when the job failed."""


class Warmth(NamedTuple):
    """Tasks that are proven warm, and all that count: those not skipped on purpose."""

    warm: int
    counted: int
    redirected: int = 0
    """These are not warm, and are not counted. For a gate they are as good as their targets."""

    def reaches(self, percent: float) -> bool:
        good, counted = self.warm + self.redirected, self.counted + self.redirected
        return counted > 0 and 100 * good >= percent * counted - 1e-9

    @classmethod
    def from_counts(
        cls, tasks: Mapping[str, int], cache: Mapping[str, int], cancelled: int
    ) -> Self:
        redirected = cache.get(Verdict.REDIRECTED, 0)
        counted = tasks["total"] - tasks["skipped"] + cancelled - redirected
        return cls(sum(cache[verdict] for verdict in WARM), counted, redirected)

    @classmethod
    def of(cls, *jobs: JobSummary) -> Self:
        each = [cls.from_counts(job.tasks, job.cache, job.cancelled) for job in jobs]
        return cls(*(sum(one[place] for one in each) for place in range(len(cls._fields))))


@dataclass(frozen=True, slots=True, kw_only=True)
class ResultRow:
    """One task. A figure that was not measured is None."""

    url: str
    profile: str
    node: str | None
    status: TaskStatus
    http_status: int | None
    cache: Verdict | None
    reason: str | None
    attempts: int
    cold_ms: float | None
    """The whole time of the first answer, if it was not a hit."""
    warm_ms: float | None
    """The whole time of the hit."""
    cold_ttfb_ms: float | None
    warm_ttfb_ms: float | None
    size: int | None
    redirects: list[str]
    """Each URL that a redirect led to, in order."""
    found_on: str | None
    """The page or sitemap that named this URL."""
    edge: str | None
    """The edge location, where the CDN names it."""
    ttl: int | None
    """Seconds for which the cache's copy was to stay fresh."""
    vary: str | None
    replaced: bool = False
    """Whether a purge or a refresh is proven to have left a new copy in the cache."""
    lifetime: int | None = None
    """For a kept job: the seconds that Bee has learned, where headers are silent or wrong."""
    due_in: float | None = None
    """For a kept job: seconds until its next fetch."""
    visits: int | None = None
    """With `traffic`: the visits to the task's page, if it had any."""


@dataclass(frozen=True, slots=True)
class NodeResult:
    """The tasks of one cache node or region."""

    node: str
    warm: int
    counted: int
    edges: list[str]


def failure_of(job: JobSummary) -> str | None:
    """Why whatever waits for this job should not go on."""
    if job.status in (JobStatus.FAILED, JobStatus.CANCELLED):
        return job.reason or f"The job is {job.status}."
    if job.gate_passed is False and Warmth.of(job).reaches(job.min_warm or 0) and job.notes:
        return f"It missed the gate. {job.notes[0]}"
    if job.gate_passed is False:
        return f"It missed the gate of {job.min_warm:g}% warm, with {job.warm_percent or 0:g}%."
    return None
