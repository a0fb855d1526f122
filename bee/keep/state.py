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
    is_confirmed: bool = False
    """Whether two copies have been found gone. One may have been an eviction."""
    longest_idle: float = 0
    """Between two fetches to this copy."""
    most_idle: float | None = None
    """Set if the cache may drop what nobody asks for, as nginx's `inactive` does."""
    copies: int = 0
    overruns: int = 0
    """Copies in a row that seemed to last far longer than `gone`."""
    was_excused: bool = False
    """Its last copy went early, and that was put down to a purge of the whole site."""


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
    is_doubted: bool = False
    """The whole site seems to have been purged since its last fetch."""
    parsed_at: float = 0
    """When its links were last read."""
    changed_at: float = 0
    """The latest change to its page that it has been fetched for."""
    is_lastmod_idle: bool = False
    """Whether its page had the same bytes after its `lastmod` last moved, and still has."""


@dataclass(slots=True)
class KeepStats:
    """A kept job's own state, which moves with its counters. It is stored as JSON."""

    rate: float = 0
    """Requests a second needed to keep every page warm."""
    bounds: dict[str, int] = field(default_factory=dict)
    learned: dict[str, int] = field(default_factory=dict)
    """Tasks by the age at which their copies are gone, and by the lifetime that was learned."""
    suspicion: int = 0
    """Evidence of a full purge. With enough of it, the site is warmed again."""
    spot_checked_at: float = 0
    """By PostgreSQL's clock, so that a new leader carries on where the last one stopped."""
    rewarm_from: int | None = None
    """The page that a new warming of the whole site has reached."""
    rewarms: int = 0
    is_rescanning: bool = False
    is_reconfigured: bool = False
    """Whether `bee apply` began this rescan. Pages that join are then not new to the site."""
