"""The sentences on why a job warmed nothing, and on what it left out."""

from collections.abc import Mapping, Sequence

from bee.cache.causes import Reason
from bee.discovery.found import LeftOut
from bee.jobs.states import JobStatus

DRY_RUN = "dry_run"
ROBOTS = "robots"
"""Reasons for skipping a task."""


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


def limit_notes(left_out: Mapping[str, int], strays: Sequence[str]) -> list[str]:
    notes = {
        LeftOut.MAX_PAGES: "The run was cut short by --max-pages.",
        LeftOut.MAX_DEPTH: "The run was cut short by --max-depth.",
        LeftOut.TRAP: "Links that look like a crawler trap were not followed.",
        LeftOut.SESSION_ID: (
            "Links carry a session id, so their pages were requested without it. A visitor who "
            "follows such a link misses the cache: have the site keep sessions in cookies only."
        ),
        LeftOut.OUT_OF_SCOPE: (
            f"URLs out of scope, and not requested: {left_out.get(LeftOut.OUT_OF_SCOPE, 0):,}, "
            f"on {_listed(strays)}."
        ),
    }
    return [note for reason, note in notes.items() if left_out.get(reason)]


def asset_host_note(hosts: Sequence[str]) -> str:
    return (
        f"Assets on {_listed(hosts)} were not warmed. If such a host is yours, name it, "
        f"as in --assets --allow-host {hosts[0]}."
    )


def _listed(hosts: Sequence[str]) -> str:
    return ", ".join(hosts[:3]) + (" and others" if len(hosts) > 3 else "")
