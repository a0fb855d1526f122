"""A check in words, for people."""

from collections.abc import Iterator

from bee.cache import causes
from bee.cache.sampling import Tagged
from bee.cache.states import HELD, Verdict
from bee.cache.visitors import BROWSERS, LABELS, PHONES, Sharing, Visitor
from bee.check import fixes
from bee.check.checking import Report
from bee.findings import Finding, FindingKind
from bee.text import duration

_GETS = {
    Sharing.SHARED: "hit",
    Sharing.OWN_COPY: "own copy",
    Sharing.MISS: "miss",
    Sharing.UNKNOWN: "unknown",
}
_HEADER_OF = {Visitor.OTHER_LANGUAGE: "accept-language", Visitor.RETURNING: "cookie"}


def headline(report: Report) -> Iterator[str]:
    if report.redirected_from:
        is_cold = report.verdict == Verdict.REDIRECTED
        by = ", and the origin answers that redirect each time" if is_cold else ""
        yield f"{report.redirected_from} redirects to {report.url}{by}."
    by = f" by {report.cache}" if report.cache else ""
    if report.verdict in HELD:
        lifetime = "Its headers do not say for how long."
        if report.lifetime:
            lifetime = f"Its headers give it {duration(report.lifetime)}."
        yield f"{report.url} is cached{by}. {lifetime}"
    elif report.verdict == Verdict.UNKNOWN:
        yield f"Bee cannot tell whether {report.url} is cached: {report.reason}."
    elif report.verdict:
        yield f"{report.url} is not cached{by}: {report.reason}."
    else:
        yield f"{report.url} was not checked: {report.reason}."


def rows(report: Report) -> list[tuple[str, str, str]]:
    if not report.shares:
        return []
    each = report.visitors.items()
    return [
        ("VISITOR", "GETS", "WHY"),
        *((LABELS[visitor], _GETS[found], _cause(report, visitor)) for visitor, found in each),
    ]


def advice(report: Report) -> Iterator[str]:
    if report.is_deliberate:
        yield "That looks deliberate for a page of this kind, so leave it as it is."
        return
    reason = causes.Reason(report.verdict or "failed", report.reason or "", 1, report.url)
    if report.verdict not in HELD:
        # The fix is for this very cache, and takes the place of a remedy for any.
        has_fix = report.verdict == Verdict.UNKNOWN and report.fix
        yield from (
            one.problem if has_fix else one.sentence for one in causes.findings_of([reason])
        )
    if report.is_slow:
        yield Finding(FindingKind.SLOW_HITS, report.url, count=1).sentence
    if any(report.visitors[one] == Sharing.MISS for one in BROWSERS) and report.shares:
        yield FindingKind.BROWSERS_MISS.remedy
    if report.shares and report.shares.further:
        yield "`bee warm` warms and replaces each browser's own copy."
    if report.fix:
        yield from ("", "To fix it:", "", *report.fix.splitlines())
    elif report.shares and (changes := fixes.in_words(report.shares)):
        yield from changes
    elif report.is_good and report.shares:
        yield "No visitor must miss."


def _cause(report: Report, visitor: Visitor) -> str:
    found, shares = report.visitors[visitor], report.shares
    assert shares
    if found == Sharing.SHARED:
        return ""
    if found == Sharing.UNKNOWN:
        return "not tried, or the answer settled nothing"
    if visitor == Visitor.CAMPAIGN:
        if Tagged.STORED in shares.tagged.values():
            return "tracking parameters are in the cache key, so each click is new"
        return "the cache passes by a URL with tracking parameters"
    if header := _HEADER_OF.get(visitor):
        if header in report.vary:
            return f"Vary: {header.title()}"
        where = (
            "is in the cache key" if found == Sharing.OWN_COPY else "is in the key, or passes by"
        )
        return f"the {header.title()} header {where}"
    if visitor in shares.errors:
        return (
            f"it gets HTTP {status}" if (status := shares.errors[visitor]) else "it gets no answer"
        )
    if found == Sharing.MISS:
        return "the cache stores nothing for this browser"
    if visitor in PHONES and report.visitors[Visitor.ANDROID] == Sharing.OWN_COPY:
        return "a copy for each kind of device"
    by_accept = report.visitors[Visitor.FIREFOX] == Sharing.OWN_COPY
    return f"a copy for each {'Accept, or each browser' if by_accept else 'Accept-Encoding'}"
