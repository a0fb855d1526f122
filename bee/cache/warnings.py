"""Ways in which a run can succeed while visitors still miss."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from bee.findings import Finding, FindingKind

_AS_BROWSERS_SEND = {"accept-encoding", "origin", "upgrade-insecure-requests"}
"""Bee sends what each browser does, or like the browser sends nothing."""
_SAMPLED = ("accept", "cookie", "sec-ch-ua")
_SAID_ELSEWHERE = ("*", "user-agent", "rsc", "next-", "sec-fetch-")
"""How names start that a verdict deals with, or that are the same at every first visit."""


def covered_vary(profiles: Collection[Mapping[str, str]]) -> list[str]:
    """The request headers in which a job's profiles differ, or that need no profile."""
    lowered = [{name.lower(): value for name, value in headers.items()} for headers in profiles]
    names = {name for headers in lowered for name in headers}
    differing = {name for name in names if len({headers.get(name) for headers in lowered}) > 1}
    return sorted(differing | _AS_BROWSERS_SEND)


def warnings(
    varies: Iterable[str],
    covered: Collection[str],
    shortest_ttl: int | None,
    seconds: float,
    *,
    was_sampled: bool,
) -> Iterator[Finding]:
    known = _SAID_ELSEWHERE + _SAMPLED * was_sampled
    uncovered = {name for name in varies if not name.startswith(known)} - {*covered, "accept"}
    if missed := sorted(name.title() for name in uncovered):
        yield Finding(FindingKind.VARIES, cause=", ".join(missed))
    if shortest_ttl is not None and shortest_ttl < seconds:
        yield Finding(FindingKind.SHORT_TTL, count=shortest_ttl)
