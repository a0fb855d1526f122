"""What a cache did with a request, and the verdict on a page. The values are stored."""

from enum import StrEnum


class Verdict(StrEnum):
    ALREADY_WARM = "already_warm"
    WARMED = "warmed"
    UNCACHEABLE = "uncacheable"
    NOT_WARMING = "not_warming"
    UNVERIFIED = "unverified"
    UNKNOWN = "unknown"
    REDIRECTED = "redirected"


WARM = (Verdict.ALREADY_WARM, Verdict.WARMED)
HELD = (*WARM, Verdict.REDIRECTED)
"""The page in which the task ends is in the cache."""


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
