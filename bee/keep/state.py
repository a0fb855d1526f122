"""What a job that keeps its pages warm knows of each copy."""

from dataclasses import dataclass, field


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
    lost_at: float | None = None
    """The age at which its last copy was gone, if its lifetime does not explain that."""
    last_hit: float | None = None
    """The age at which that copy was last there, if that was just before."""
    most_idle: float | None = None
    """The longest wait between two fetches."""
    is_watched: bool = False
    """Whether this copy is asked for so often that only its lifetime or a purge can end it."""
    copies: int = 0
    """Since its lifetime was learned."""
    overruns: int = 0
    """Copies in a row that seemed to outlast `gone`."""


@dataclass(frozen=True, slots=True)
class RenewalState:
    """What a task carries from one fetch to the next. It is stored as JSON."""

    lifetime: Lifetime | None = None
    failures: int = 0
    """Fetches in a row that did not leave it warm."""
    rate: float = 0
    """Requests a second needed to keep this page warm."""
    refreshes: bool = False
    """Whether its next fetch carries the refresh header."""
    checked_at: float = 0
    """When its last result was recorded, by the leader's clock."""
    is_too_short: bool = False
    parsed_at: float = 0
    """When its links were last read."""
    changed_at: float = 0
    """The latest change to its page that it has been fetched for."""
    is_lastmod_idle: bool = False
    """Whether its page had the same bytes after its `lastmod` last moved, and still has."""


@dataclass(slots=True)
class Doubt:
    """The tasks that were believed warm when a spot check missed, and what is found of them."""

    since: float = 0
    doubted: int = 0
    unchecked: int = 0
    missing: float = 0
    """The estimate of how many of the unchecked ones are gone."""
    absent: float = 0
    """The same, if each page that is warmed evicts another."""
    checks: int = 0
    misses: int = 0
    """Of the random checks."""
    gone: int = 0
    early: int = 0
    again: int = 0
    """Of all fetches: see `bee.keep.share.Seen`."""
    is_open: bool = False
    is_exhausted: bool = False
    """Whether no task was left to pick."""
    is_sweeping: bool = False
    unswept: int = 0
    swept_at: float = 0
    surprise: int = 0
    """Evidence that pages which this sweep has warmed are gone again."""


@dataclass(slots=True)
class ShareState:
    """What `bee.keep.share` knows. Times are Unix times, by the leader's clock."""

    doubt: Doubt = field(default_factory=Doubt)
    checked_at: float = 0
    next_check_at: float = 0
    checks_out: int = 0
    retried_at: float = 0
    failing: float = 0
    """The share of the latest fetches that failed."""
    losses: int = 0
    may_be_evicting: bool = False
    """Whether there was a large loss, and since then no clean recheck and no watched copy's end."""
    may_watch: bool = False
    """Whether the job's pace has room for watched copies."""
    watched_ages: list[float] = field(default_factory=list)
    """The ages at which watched copies that have since ended were last there."""
    recheck_at: float | None = None
    room: int | None = None
    """How many tasks to keep in a cache that is too small."""
    found: float | None = None
    """The copies that it was just found to hold."""
    must_park: bool = False
    parked: int = 0
    parked_held: float = 0
    parked_checks: int = 0
    parked_checked_at: float = 0
    grow_at: float = 0
    grow_wait: float = 0
    has_grown: bool = False


@dataclass(slots=True)
class KeepStats:
    """A kept job's own state, which moves with its counters. It is stored as JSON."""

    rate: float = 0
    """Requests a second needed to keep warm every page whose lifetime is known."""
    hints: dict[str, int] = field(default_factory=dict)
    learned: dict[str, int] = field(default_factory=dict)
    """Tasks by their hints, and by the lifetime that was learned: see `bee.keep.lifetimes`."""
    fetched_at: float | None = None
    """When its last result was recorded."""
    too_short: int = 0
    """Tasks whose copies expire almost as soon as they are stored."""
    share: ShareState = field(default_factory=ShareState)
    is_rescanning: bool = False
    is_reconfigured: bool = False
    """Whether `bee apply` began this rescan. Pages that join are then not new to the site."""
