"""A claimed task on its way through the frontier, and its result."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from bee.cache.attempts import AttemptState, Copy, Judgement, Probe, Replacement, Sample, Sighting
from bee.cache.sampling import Shares
from bee.cache.states import Verdict
from bee.discovery.found import Found, Kind, Omission, ScriptLoad
from bee.discovery.outlines import Outline
from bee.http.messages import Use
from bee.jobs.states import TaskStatus
from bee.scheduler.queues import JobQueue


class Renewal(NamedTuple):
    """How a kept job's row is to be fetched, after the job has first read its sources."""

    is_first: bool
    """Whether the row has never had a result."""
    refreshes: bool
    changed_at: float | None
    """Set if the page is new or has changed, and its copy has yet to be replaced."""
    reads_links: bool
    has_failed: bool = False


@dataclass(frozen=True, slots=True)
class Result:
    """How an attempt ended. `pending` and `waiting` send the task round again."""

    status: TaskStatus
    reason: str | None = None
    http_status: int | None = None
    cache: Verdict | None = None
    cold_ms: float | None = None
    warm_ms: float | None = None
    cold_ttfb_ms: float | None = None
    warm_ttfb_ms: float | None = None
    size: int | None = None
    digest: int | None = None
    edge: str | None = None
    ttl: int | None = None
    vary: str | None = None
    replaced: bool | None = None
    redirects: tuple[str, ...] | None = None
    progress: AttemptState | None = None
    attempted: bool = True
    crashed: bool = False
    failed_at: float | None = None
    """Set when the attempt failed in a way that is worth a retry."""
    retry_in: float | None = None
    trace: str | None = None
    """Set when the task is out of retries, which makes it a dead letter."""
    copy: Copy | None = None
    """What a kept job's fetch saw of the cached copy."""
    sighting: Sighting | None = None
    """Set if other visitors may be compared with this task's copy."""
    shares: Shares | None = None
    """What they got, if the task was sampled."""
    is_restated: bool = False
    """Whether the same fetch has been recorded before, so that its work is counted already."""
    section: int | None = None
    """Added as it is recorded: its place among the job's sections."""

    @property
    def judgement(self) -> Judgement:
        """Of a completed task."""
        return Judgement(**{one.name: getattr(self, one.name) for one in fields(Judgement)})


@dataclass(frozen=True, slots=True)
class Work:
    """A task or source under a claim. The claim is a token that no other row or claim shares."""

    claim: int
    number: int
    variant: int
    url: str
    kind: Kind
    depth: int
    priority: float
    failures: int
    crashes: int
    progress: AttemptState | None = None
    renewal: Renewal | None = None
    options_version: int = 0
    """The version of the job's options at the claim. `bee apply` may change them."""
    is_health_check: bool = False
    """The leader's test of whether the site is up. It belongs to no row, and has no result."""
    failure: Result | None = None
    """A failed replacement's result, while Bee looks at what visitors still get."""

    @property
    def next_url(self) -> str:
        hops = self.progress and self.progress.redirects
        return hops[-1] if hops else self.url

    @property
    def use(self) -> Use | None:
        return self.progress.use if self.progress else None

    @property
    def reads_links(self) -> bool:
        """A kept page's are read when it changes, and once after each reading of the sitemaps."""
        return not self.renewal or self.renewal.reads_links or bool(self.renewal.changed_at)

    @property
    def replacement(self) -> Replacement | None:
        return self.progress.replacement if self.progress else None

    @property
    def sample(self) -> Sample | None:
        return self.progress.sample if self.progress else None

    @property
    def has_failed(self) -> bool:
        return self.failures > 0 or bool(self.renewal and self.renewal.has_failed)

    @property
    def probe(self) -> Probe:
        return (self.progress and self.progress.probe) or Probe()


class EarlyResult(NamedTuple):
    """The answer to a request that was made before its task existed."""

    url: str
    variant: int
    result: Result


@dataclass(frozen=True, slots=True)
class Discoveries:
    """What was learnt from a response, beside its own result."""

    pages: list[Found] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    early_results: list[EarlyResult] = field(default_factory=list)
    script_loads: list[ScriptLoad] = field(default_factory=list)
    outline: Outline | None = None


class Repeat(NamedTuple):
    """When a finished task is due again, and when its result stops counting."""

    due_in: float
    lapses_in: float
    state: Any
    """Stored with the task as JSON. Only the code that asked for the repeat reads it."""
    place: int = 0
    """Among the job's tasks that are due: a lower one goes first, whatever its priority."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """A result on its way to the database."""

    job_queue: JobQueue
    number: int
    claim: int
    result: Result
    discoveries: Discoveries | None = None
    renewal: Renewal | None = None
    """The renewal that the task was given."""
    repeat: Repeat | None = None
    """Added as it is recorded, if its task is to run again."""
