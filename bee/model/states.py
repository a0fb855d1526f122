"""The closed vocabularies. Their values are stored and printed, so they never change."""

from enum import StrEnum


class Tier(StrEnum):
    ULTRA = "ultra"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Engine(StrEnum):
    HTTP = "http"
    BROWSER = "browser"
    STEALTH = "stealth"


class Purge(StrEnum):
    HTTP = "http"
    CLOUDFLARE = "cloudflare"
    FASTLY = "fastly"


class JobStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    PAUSED = "paused"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self in (JobStatus.COMPLETED, JobStatus.FAILED, JobStatus.CANCELLED)


class TaskStatus(StrEnum):
    PENDING = "pending"
    WAITING = "waiting"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Verdict(StrEnum):
    ALREADY_WARM = "already_warm"
    WARMED = "warmed"
    UNCACHEABLE = "uncacheable"
    NOT_WARMING = "not_warming"
    UNVERIFIED = "unverified"
    UNKNOWN = "unknown"


WARM = (Verdict.ALREADY_WARM, Verdict.WARMED)


class CacheState(StrEnum):
    """What one answer's headers say of how it was served."""

    HIT = "hit"
    DOUBTFUL = "doubtful"
    """Called a hit by a cache that says the same of a stale or revalidated copy, as this may be."""
    REVALIDATED = "revalidated"
    """From the cache, once the origin had been asked."""
    STALE = "stale"
    MISS = "miss"
    PASS = "pass"
    """The cache is set not to handle this page."""
    NO_SIGN = "no_sign"


class WaitReason(StrEnum):
    DOMAIN_DELAY = "domain_delay"
    CONCURRENCY_LIMIT = "concurrency_limit"
    WORKER_CAPACITY = "worker_capacity"
    PREEMPTED = "preempted"
    RETRY_BACKOFF = "retry_backoff"
    PAUSED = "paused"


class LeftOut(StrEnum):
    """Why a URL that was found did not become a page."""

    OUT_OF_SCOPE = "out_of_scope"
    ASSET_HOST = "asset_host"
    EXCLUDED = "excluded"
    INVALID = "invalid"
    TRAP = "trap"
    MAX_PAGES = "max_pages"
    MAX_DEPTH = "max_depth"
    NOFOLLOW = "nofollow"
    ACTION = "action"
    SESSION_ID = "session_id"
    """Counted once for each page, which is itself warmed without the id."""
