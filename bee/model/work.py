"""A claimed row on its way through the frontier, and what comes of it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from bee.model.keeping import Copy, Renewal
from bee.model.states import CacheState, LeftOut, TaskStatus, Verdict


class Kind(StrEnum):
    """What a URL is to its job. The first three are pages, and the rest are sources."""

    PAGE = "page"
    CRAWL = "crawl"
    """A page whose links are followed."""
    ASSET = "asset"
    ROBOTS = "robots"
    SITEMAP = "sitemap"
    GUESS = "guess"
    """One of the usual places for a sitemap."""
    PROBE = "probe"
    """A target that may be a sitemap or a page."""

    @property
    def is_source(self) -> bool:
        return self not in (Kind.PAGE, Kind.CRAWL, Kind.ASSET)


class Stream(NamedTuple):
    """A job's tasks, or its sources: each has a buffer and a queue of its own."""

    job_id: str
    of_sources: bool = False

    def __str__(self) -> str:
        return f"{self.job_id}:sources" if self.of_sources else self.job_id

    @classmethod
    def parse(cls, name: str) -> "Stream":
        job_id, _, suffix = name.partition(":")
        return cls(job_id, bool(suffix))


class Claim(NamedTuple):
    stream: Stream
    number: int
    token: int


class Use(NamedTuple):
    """How a page asks for an asset, which decides the headers of a visitor's request."""

    destination: str
    """As in Sec-Fetch-Dest, or `fetch` for a preload of that kind."""
    mode: str = "no-cors"
    origin: str | None = None
    """The page's."""
    headers: tuple[tuple[str, str], ...] = ()
    """Those that a page in the browser chose."""


class Answer(NamedTuple):
    """What a later check is compared with."""

    state: CacheState
    age: int | None
    seconds: float
    """To its first byte."""


class Step(StrEnum):
    """The next request for a URL whose copy is being replaced."""

    PURGE = "purge"
    REFRESH = "refresh"
    CHECK = "check"


class Evidence(StrEnum):
    """What is known of a URL before its copy is dropped."""

    NONE = "none"
    GOOD = "good"
    """The origin has just given a good answer."""
    BROKEN = "broken"
    UNCLEAR = "unclear"
    """The probe settled nothing."""
    NO_GOOD_COPY = "no_good_copy"
    GOOD_COPY = "good_copy"
    PUT_OFF = "put_off"
    """Those three follow an unclear probe. With the last, other pages have had time to go first."""


class Probe(NamedTuple):
    evidence: Evidence = Evidence.NONE
    fault: str | None = None
    """What was wrong with the origin's answer."""
    http_status: int | None = None


@dataclass(frozen=True, slots=True)
class Replacement:
    """How far one URL's copy is proven to be the new one."""

    step: Step = Step.CHECK
    has_refreshed: bool = False
    fresh: tuple[int, ...] = ()
    """Checksums of answers that are known to be new."""
    since: float | None = None
    """A copy from before this is old. None for the job's start."""
    done_at: float | None = None
    """When another task, or a vendor's API, purged or refreshed it."""
    awaits_others_until: float | None = None
    """For the other profiles to have their new copies. 0 once they have."""
    last_age: int | None = None
    waits: int = 0
    is_new: bool = False
    """Of the latest answer."""
    is_judged: bool = False
    """Whether the guard has been told what took the old copy's place."""


@dataclass(frozen=True, slots=True)
class AttemptState:
    """How far one attempt has come. Each hop and each check takes a lane of its own."""

    redirects: tuple[str, ...] = ()
    misses: int = 0
    """Answers that did not prove the page warm."""
    answers: tuple[Answer, ...] = ()
    other_agent: bool = False
    """The next check goes under a User-Agent that the cache has never seen."""
    asks_akamai: bool = False
    """The next check asks Akamai for its status."""
    cold_ms: float | None = None
    cold_ttfb_ms: float | None = None
    use: Use | None = None
    """An asset's task has this from the start, and keeps it from one attempt to the next."""
    tries: int = 0
    """Quick tries made at first contact."""
    first_try_at: float | None = None
    was_set_a_cookie: bool = False
    """By one of the redirects."""
    replacement: Replacement | None = None
    """Of the latest hop's URL."""
    probe: Probe | None = None
    """Of the latest hop's URL, until its copy is dropped."""
    purges_again: bool = False
    """Whether this retry has voided the purge that came before its failure."""
    missed_at: float | None = None
    """For a kept job: when the latest answer that was no hit came."""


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
    edition: int = 0
    """That of its job's options, which `bee apply` may change."""
    is_sample: bool = False
    """The leader's test of whether the site is up. It belongs to no row, and has no result."""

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
    def has_failed(self) -> bool:
        return self.failures > 0 or bool(self.renewal and self.renewal.has_failed)

    @property
    def probe(self) -> Probe:
        return (self.progress and self.progress.probe) or Probe()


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
    """For a kept job."""


class Found(NamedTuple):
    """A URL to add to a job."""

    url: str
    priority: float
    kind: Kind = Kind.PAGE
    depth: int = 0
    found_on: str | None = None
    use: Use | None = None
    lastmod: float | None = None


class ScriptLoad(NamedTuple):
    """A sign that a script loads something."""

    found_on: str
    url: str | None
    """None where the script works it out as it runs."""


class Omission(NamedTuple):
    url: str
    reason: LeftOut


class PriorityUpdate(NamedTuple):
    """A higher priority for a page that was found again."""

    job_id: str
    number: int
    priority: float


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


class Repeat(NamedTuple):
    """When a finished task is due again, and when its result stops counting."""

    due_in: float
    lapses_in: float
    state: Any
    """Stored with the task as JSON. Only the code that asked for the repeat reads it."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """A result on its way to the database."""

    stream: Stream
    number: int
    claim: int
    result: Result
    discoveries: Discoveries | None = None
    renewal: Renewal | None = None
    """As its work had it."""
    repeat: Repeat | None = None
    """Added as it is recorded, if its task is to run again."""
