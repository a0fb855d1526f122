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
    EXCLUDED = "excluded"
    INVALID = "invalid"
    TRAP = "trap"
    MAX_PAGES = "max_pages"
    MAX_DEPTH = "max_depth"
