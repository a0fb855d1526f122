"""When a site counts as gone cold, and as warm again. It is quick to warn, and slow to flap."""

from dataclasses import dataclass, replace

LOOK_EVERY = 10
"""Seconds between two looks at each site."""
_MOST_RELAPSES = 6
_FORGIVEN_AFTER = 10
"""Times the wait that a recovery would take."""


@dataclass(frozen=True, slots=True)
class AlertState:
    """It is stored as JSON. A period is one run of a schedule, or so many seconds of a kept job."""

    is_cold: bool = False
    doubt: float = 0
    """Periods that speak for the other state."""
    relapses: int = 0
    """Recoveries of late. Each doubles the wait for the next."""
    steady: float = 0
    seen_at: float = 0
    seen_job: str | None = None


def observe(watch: AlertState, is_warm: bool, periods: float, to_recover: int) -> AlertState:
    """Going cold takes one period more below the mark than above. Recovery takes a clean run."""
    needed = to_recover * 2**watch.relapses
    if watch.is_cold:
        doubt = watch.doubt + periods if is_warm else 0
        if doubt < needed:
            return replace(watch, doubt=doubt)
        relapses = min(watch.relapses + 1, _MOST_RELAPSES)
        return replace(watch, is_cold=False, doubt=0, relapses=relapses, steady=0)
    doubt = max(watch.doubt + (-periods if is_warm else periods), 0)
    if doubt >= 1:
        return replace(watch, is_cold=True, doubt=0)
    steady = watch.steady + periods
    relapses = 0 if steady >= _FORGIVEN_AFTER * needed else watch.relapses
    return replace(watch, doubt=doubt, steady=steady, relapses=relapses)
