"""Why a job warmed nothing, and what it left out."""

from collections.abc import Iterator, Mapping, Sequence

from bee.cache.causes import Reason
from bee.discovery.found import LeftOut
from bee.findings import Finding, FindingKind
from bee.jobs.states import JobStatus

DRY_RUN = "dry_run"
ROBOTS = "robots"
"""Reasons for skipping a task."""
_LIMITS = {
    LeftOut.MAX_PAGES: FindingKind.MAX_PAGES,
    LeftOut.MAX_DEPTH: FindingKind.MAX_DEPTH,
    LeftOut.UNLISTED: FindingKind.TOO_MANY_UNLISTED,
    LeftOut.TRAP: FindingKind.TRAP,
    LeftOut.SESSION_ID: FindingKind.SESSION_IDS,
}


def ending(
    reasons: Sequence[Reason],
    left_out: Mapping[str, int],
    strays: Sequence[str],
    notes: Sequence[str],
) -> tuple[JobStatus, str | None]:
    """For a job with no completed task. A run that warmed nothing never reports success."""
    if any(reason.reason == DRY_RUN for reason in reasons):
        return JobStatus.COMPLETED, None
    if reasons and reasons[0].reason == ROBOTS:
        cause = "robots.txt forbids it. If the site is yours, allow Bee or pass --ignore-robots."
    elif reasons:
        cause = f"{reasons[0].reason}, as at {reasons[0].example}"
    elif left_out.get(LeftOut.EXCLUDED):
        cause = "--include and --exclude left out every URL."
    elif strays:
        cause = f"every URL is on another site ({_listed(strays)}). Warm that site by its name."
    else:
        cause = notes[0] if notes else "no URL was found."
    return JobStatus.FAILED, f"Nothing was warmed: {cause}"


def limits_met(left_out: Mapping[str, int], strays: Sequence[str]) -> Iterator[Finding]:
    for reason, kind in _LIMITS.items():
        if count := left_out.get(reason):
            yield Finding(kind, count=count)
    if count := left_out.get(LeftOut.OUT_OF_SCOPE):
        yield Finding(FindingKind.OUT_OF_SCOPE, cause=_listed(strays), count=count)


def asset_hosts_left_out(hosts: Sequence[str]) -> Finding:
    return Finding(FindingKind.ASSET_HOSTS, hosts[0], _listed(hosts))


def _listed(hosts: Sequence[str]) -> str:
    return ", ".join(hosts[:3]) + (" and others" if len(hosts) > 3 else "")
