"""How far one attempt at a page has come, from its first request to its last check."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from bee.cache.states import CacheState, Verdict
from bee.cache.visitors import Visitor
from bee.http.messages import Use


class Copy(NamedTuple):
    """What a fetch saw of a warm page. Times are Unix times, by the worker's clock."""

    at: float
    age: int | None
    lifetime: int | None
    """The lifetime that the response's headers give."""
    fetched_at: float | None
    """When the fetch itself had the origin asked."""
    was_forced: bool = False
    """Whether a refresh or purge caused the fetch, which hides the earlier copy's fate."""


class Answer(NamedTuple):
    """What a later check is compared with."""

    state: CacheState
    age: int | None
    seconds: float
    """The time to the first byte."""


@dataclass(frozen=True)
class Judgement:
    """A page's verdict, with what was measured on the way to it."""

    reason: str | None
    http_status: int
    cache: Verdict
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


class Look(NamedTuple):
    """One answer in a sample: whether a cache gave it, and what tells its copy from another."""

    at: float
    status: int
    """0 if no answer came."""
    state: CacheState = CacheState.NO_SIGN
    is_inner_hit: bool = False
    has_aged: bool = False
    """Whether its Age is more than an answer straight from the origin could have."""
    digest: int | None = None
    """Of the bytes as they were sent, which differ with the encoding."""
    checksum: int | None = None
    """Of the unpacked bytes. None for an answer that came before the sample."""
    stored_at: float | None = None
    expires_at: float | None = None
    copy_id: str | None = None


class Sighting(NamedTuple):
    """What a sample needs to know of a warm task's last answer."""

    kind: str
    """The type of content, the task's node and the Vary header."""
    section: str
    look: Look
    is_untouched: bool
    """Whether Bee has just stored this copy, so that other visitors' copies would stand out."""
    use: Use | None = None
    asks_akamai: bool = False
    maker: str | None = None


@dataclass(frozen=True, slots=True)
class Sample:
    """A warm task's verdict, held back while its page is requested as other visitors."""

    judgement: Judgement
    copy: Copy | None
    sighting: Sighting
    nonce: str
    is_quick: bool = False
    """Ask as the browsers least like Chrome, and as the rest only if those differ."""
    first: tuple[Visitor, ...] = ()
    """The browsers that have tasks already. They are asked first, so no copy gets a second."""
    asks_others: bool = False
    tags: tuple[str, ...] = ()
    """Sets of tracking parameters from the site's log, each as `name&name`."""
    looks: tuple[Look, ...] = ()
    is_late: bool = False
    """Whether the task had finished, and was reopened for this."""


class NextRequest(StrEnum):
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
    """The last three follow an unclear probe. After PUT_OFF, other pages have gone first."""


class Probe(NamedTuple):
    evidence: Evidence = Evidence.NONE
    fault: str | None = None
    """What was wrong with the origin's answer."""
    http_status: int | None = None
    validator: str | None = None
    """A good answer's ETag or Last-Modified, until the cached copy has been compared with it."""
    checksum: int | None = None
    """That answer's, and afterwards that of a cached copy with its validator and other bytes."""


@dataclass(frozen=True, slots=True)
class Replacement:
    """How far one URL's copy is proven to be the new one."""

    step: NextRequest = NextRequest.CHECK
    has_refreshed: bool = False
    fresh: tuple[int, ...] = ()
    """Checksums of answers that are known to be new."""
    since: float | None = None
    """A copy from before this is old. None for the job's start."""
    done_at: float | None = None
    """When another task, or a vendor's API, purged or refreshed it."""
    awaits_others_until: float | None = None
    """When to stop waiting for the other profiles' new copies. 0 once they have them."""
    last_age: int | None = None
    waits: int = 0
    is_new: bool = False
    """Whether the latest answer was the new copy."""
    is_judged: bool = False
    """Whether the guard has been told what took the old copy's place."""
    outdated: int | None = None
    """The old copy's checksum, if the origin gives other bytes under the same ETag or date."""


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
    """Whether any of the redirects set a cookie."""
    replacement: Replacement | None = None
    """The progress in replacing the copy of the latest hop's URL."""
    probe: Probe | None = None
    """What the probe of the latest hop's URL showed. Cleared when the copy is dropped."""
    purges_again: bool = False
    """Whether this retry has voided the purge that came before its failure."""
    missed_at: float | None = None
    """For a kept job: when the latest answer that was no hit came."""
    sample: Sample | None = None
    is_redirect_cold: bool = False
    """Whether the origin itself answers one of the redirects, each time."""
