"""Ways in which a run can succeed while visitors still miss."""

from collections.abc import Collection, Iterable, Mapping

from bee.cache.profiles import CHROME_VERSION

_AS_BROWSERS_SEND = {"accept-encoding", "origin", "upgrade-insecure-requests"}
"""Bee sends what Chrome does, or like Chrome sends nothing."""
_SAID_ELSEWHERE = ("*", "user-agent", "rsc", "next-", "sec-fetch-")
"""How names start that a verdict deals with, or that are the same at every first visit."""


def covered_vary(profiles: Collection[Mapping[str, str]]) -> list[str]:
    """The request headers in which a job's profiles differ, or that need no profile."""
    lowered = [{name.lower(): value for name, value in headers.items()} for headers in profiles]
    names = {name for headers in lowered for name in headers}
    differing = {name for name in names if len({headers.get(name) for headers in lowered}) > 1}
    return sorted(differing | _AS_BROWSERS_SEND)


def warnings(
    varies: Iterable[str], covered: Collection[str], shortest_ttl: int | None, seconds: float
) -> list[str]:
    found = []
    uncovered = {name for name in varies if not name.startswith(_SAID_ELSEWHERE)} - {*covered}
    if "accept" in uncovered:
        found.append(
            "The cache keeps a copy for each Accept (Vary), and Bee warmed the one for Chrome "
            f"{CHROME_VERSION}. Other browsers miss, unless the cache reduces Accept to a format."
        )
    if missed := sorted(name.title() for name in uncovered - {"accept"}):
        found.append(
            f"The cache keeps a copy for each {', '.join(missed)} (Vary), and the profiles do not "
            "cover that: other visitors may still miss. Add a --profile for each copy."
        )
    if shortest_ttl is not None and shortest_ttl < seconds:
        found.append(
            f"Some pages have a TTL of {shortest_ttl} s, shorter than the run: "
            "they may be cold again already."
        )
    return found
