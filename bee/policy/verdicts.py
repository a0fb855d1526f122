"""From a page's answers to its verdict."""

from dataclasses import replace
from typing import NamedTuple

from bee.model.http import Response
from bee.model.states import TaskStatus, Verdict
from bee.model.work import AttemptState, Result
from bee.policy.cache_headers import CacheState, Reading, read_cache
from bee.policy.retry import storable

MAX_CHECKS = 2
_SETTLE_SECONDS = 1.1
"""Time for a background refresh to finish, and for `Age` to tick."""
_MAX_TTL = 2**31


class CheckAgain(NamedTuple):
    progress: AttemptState
    delay: float


def judge(response: Response, progress: AttemptState | None, verify: bool) -> Result | CheckAgain:
    """Only a fresh hit is warm.

    A header such as Set-Cookie does not settle it, as caches can be told to ignore one.
    Such a page is checked once, and is uncacheable only if it misses again.
    """
    progress = progress or AttemptState()
    reading = read_cache(response.headers)
    if reading.state == CacheState.HIT:
        verdict = Verdict.WARMED if progress.misses else Verdict.ALREADY_WARM
        return _completed(verdict, None, response, reading, progress)
    if not progress.misses:
        progress = replace(progress, cold_ms=response.total_ms, cold_ttfb_ms=response.ttfb_ms)

    checks = MAX_CHECKS if verify else 0
    if reading.state in (CacheState.UNCACHEABLE, CacheState.NO_SIGN):
        checks = 0
    elif reading.cause or reading.state == CacheState.POSSIBLE:
        checks = min(checks, 1)
    if progress.misses < checks:
        at_once = reading.state == CacheState.MISS and not progress.misses
        return CheckAgain(
            replace(progress, misses=progress.misses + 1), 0 if at_once else _SETTLE_SECONDS
        )

    if reading.cause:
        verdict, reason = Verdict.UNCACHEABLE, reading.cause
    elif reading.state in (CacheState.NO_SIGN, CacheState.POSSIBLE):
        verdict, reason = Verdict.UNKNOWN, "no header tells of a cache"
    elif verify:
        state = "stale" if reading.state == CacheState.STALE else "a miss"
        verdict, reason = Verdict.NOT_WARMING, f"still {state} after {MAX_CHECKS} checks"
    else:
        verdict, reason = Verdict.UNVERIFIED, None
    return _completed(verdict, reason, response, reading, progress)


def _completed(
    verdict: Verdict,
    reason: str | None,
    response: Response,
    reading: Reading,
    progress: AttemptState,
) -> Result:
    hit = reading.state == CacheState.HIT
    return Result(
        TaskStatus.COMPLETED,
        reason and storable(reason),
        response.status,
        verdict,
        cold_ms=_rounded(progress.cold_ms),
        cold_ttfb_ms=_rounded(progress.cold_ttfb_ms),
        warm_ms=_rounded(response.total_ms) if hit else None,
        warm_ttfb_ms=_rounded(response.ttfb_ms) if hit else None,
        size=response.size,
        edge=reading.edge and storable(reading.edge),
        ttl=None if reading.ttl is None else max(min(reading.ttl, _MAX_TTL), 0),
        vary=reading.vary and storable(reading.vary),
        redirects=progress.redirects or None,
    )


def _rounded(ms: float | None) -> float | None:
    return None if ms is None else round(ms, 2)
