"""What a job that keeps its pages warm knows of each copy."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Copy(NamedTuple):
    """What a visit saw of a warm page. Times are Unix times, by the worker's clock."""

    at: float
    age: int | None
    lifetime: int | None
    """As its headers have it."""
    fetched_at: float | None
    """When the visit itself had the origin asked."""
    was_forced: bool = False
    """By a refresh or a purge, so that nothing is known of the copy before it."""


@dataclass(frozen=True, slots=True)
class Lifetime:
    """What is known of how long the cache keeps one page. It is stored as JSON."""

    seen_at: float
    stored_at: float
    is_guess: bool = False
    """The copy was there already, and tells no age: `stored_at` is when Bee first saw it."""
    has_age: bool = False
    told: int | None = None
    lived: float = 0
    gone: float | None = None
    """A copy is there at the age `lived`, and no longer at `gone`."""
    is_confirmed: bool = False
    """Whether two copies have been found gone. One may have been an eviction."""
    longest_idle: float = 0
    """Between two visits to this copy."""
    most_idle: float | None = None
    """Set if the cache may drop what nobody asks for, as nginx's `inactive` does."""
    copies: int = 0
    overruns: int = 0
    """Copies in a row that seemed to last far longer than `gone`."""
    was_excused: bool = False
    """Its last copy went early, and that was put down to a purge of the whole site."""


@dataclass(frozen=True, slots=True)
class Memory:
    """What a task carries from one visit to the next. It is stored as JSON."""

    lifetime: Lifetime | None = None
    failures: int = 0
    """Visits in a row that did not leave it warm."""
    rate: float = 0
    """Requests a second that keeping it takes."""
    refreshes: bool = False
    """Whether its next visit carries the refresh header."""
    is_doubted: bool = False
    """The whole site seems to have been purged since its last visit."""
    parsed_at: float = 0
    """When its links were last read."""
    changed_at: float = 0
    """The latest change to its page that it has been visited for."""
    is_lastmod_idle: bool = False
    """Whether its page had the same bytes after its `lastmod` last moved, and still has."""


class Renewal(NamedTuple):
    """How a kept job's row is to be visited, after the job has first read its sources."""

    is_first: bool
    """Whether the row has never had a result."""
    refreshes: bool
    changed_at: float | None
    """Set if the page is new or has changed, and its copy has yet to be replaced."""
    reads_links: bool
    has_failed: bool = False


@dataclass(slots=True)
class Keeping:
    """A kept job's own state, which moves with its counters. It is stored as JSON."""

    rate: float = 0
    """The sum of its tasks'."""
    bounds: dict[str, int] = field(default_factory=dict)
    learned: dict[str, int] = field(default_factory=dict)
    """Tasks by the age at which their copies are gone, and by the lifetime that was learned."""
    suspicion: int = 0
    """That the whole site was purged."""
    rewarm_from: int | None = None
    """The page that a new warming of the whole site has reached."""
    rewarms: int = 0
    is_rereading: bool = False
    is_reconfigured: bool = False
    """Since its last regular reading. The pages that join are new to the job, not to the site."""


class FirstPass(NamedTuple):
    """A kept job's counters, as its first pass ended."""

    total: int
    completed: int
    failed: int
    skipped: int
    replaced: int
    verdicts: dict[str, int]
    lacks_pages: bool
    visits: int | None = None
    visits_warm: int = 0
    visits_skipped: int = 0
