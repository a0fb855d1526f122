"""Jobs in words, for people."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bee.cache.causes import Reason
from bee.cache.states import Verdict
from bee.cli.tables import table
from bee.discovery.found import LeftOut
from bee.jobs.ending_reasons import DRY_RUN, ROBOTS
from bee.jobs.states import TaskStatus
from bee.reports.summary import JobSummary, NodeResult, ResultRow, Warmth
from bee.text import duration

_REASONS_SHOWN = 5
_MOST_IN_BRIEF = 3
_ENDED_TASKS = (TaskStatus.COMPLETED, TaskStatus.FAILED, TaskStatus.SKIPPED)
_ALWAYS_COUNTED = (Verdict.ALREADY_WARM, Verdict.WARMED, Verdict.UNCACHEABLE)
_REASON_WORDS = {DRY_RUN: "dry run", ROBOTS: "forbidden by robots.txt"}
_LEFT_OUT_WORDS: dict[str, str] = {
    LeftOut.OUT_OF_SCOPE: "on another site",
    LeftOut.ASSET_HOST: "an asset on a host that --allow-host does not name",
    LeftOut.EXCLUDED: "by --include or --exclude",
    LeftOut.INVALID: "not valid",
    LeftOut.TRAP: "in a crawler trap",
    LeftOut.MAX_PAGES: "past --max-pages",
    LeftOut.MAX_DEPTH: "past --max-depth",
    LeftOut.UNLISTED: "linked, in no sitemap, and past the limit for those",
    LeftOut.NOFOLLOW: "marked nofollow",
    LeftOut.ACTION: "an action or no page, such as a logout link",
    LeftOut.SESSION_ID: "a page's copy with a session id",
}


def tasks_done(summary: JobSummary) -> int:
    return sum(summary.tasks[status] for status in _ENDED_TASKS) - summary.cancelled


def describe(
    summary: JobSummary,
    reasons: Sequence[Reason],
    nodes: Sequence[NodeResult] = (),
    costliest: Sequence[ResultRow] = (),
    *,
    is_brief: bool = False,
) -> Iterator[str]:
    """The verdict, and then why. A command that has waited for a job `is_brief`."""
    most = _MOST_IN_BRIEF if is_brief else None
    yield f"{_name(summary)}: {' '.join(_verdict(summary))}"
    if summary.reason:
        yield summary.reason
    if summary.tasks["total"]:
        yield from _counts(summary, reasons, is_brief=is_brief)
    for cause, count in summary.left_out.items():
        if count:
            yield _count_line(count, f"left out: {_LEFT_OUT_WORDS.get(cause, cause)}")
    notes = [note for note in summary.notes if note not in (summary.reason or "")]
    yield from notes[:most]
    if summary.pace and summary.status.ended:  # Until then, `why` says it.
        yield summary.pace
    for one in nodes:
        edges = f", at {', '.join(one.edges)}" if one.edges else ""
        yield f"Through {one.node}: {one.warm:,} of {one.counted:,} proven warm{edges}."
    if costliest:
        yield "The cold pages that cost the most visits:"
    for row in costliest[:most]:
        cause = row.reason or (row.cache or row.status).replace("_", " ")
        where = ", ".join(filter(None, (row.profile, row.node)))
        yield _count_line(row.visits or 0, f"{row.url} ({where}): {cause}")
    yield from _what_next(summary, len(notes) - len(notes[:most]), is_brief=is_brief)


def grand_total(summaries: Sequence[JobSummary]) -> str:
    """The last line for several jobs, whose own summaries may have scrolled away."""
    states = Counter(summary.status for summary in summaries)
    warm, counted, _ = Warmth.of(*summaries)
    parts = [
        "jobs: " + ", ".join(f"{count} {state}" for state, count in states.items()),
        f"{warm:,} of {counted:,} proven warm",
        f"{sum(job.tasks[TaskStatus.FAILED] for job in summaries):,} failed",
    ]
    if missed := sum(job.gate_passed is False for job in summaries):
        parts.append(f"{missed} missed the gate")
    return f"In all, {len(summaries)} {'; '.join(parts)}."


def job_table(summaries: Sequence[JobSummary]) -> Iterator[str]:
    rows = [("JOB", "STATUS", "TIER", "DONE", "WARM", "FAILED", "CONSUMERS", "CREATED", "DOMAIN")]
    rows += [
        (
            summary.id,
            summary.status,
            summary.tier,
            f"{tasks_done(summary):,}/{summary.tasks['total']:,}",
            f"{Warmth.of(summary).warm:,}",
            f"{summary.tasks[TaskStatus.FAILED]:,}",
            str(summary.consumers),
            f"{summary.created_at.astimezone():%Y-%m-%d %H:%M}",
            _name(summary),
        )
        for summary in summaries
    ]
    return table(rows)


def _name(summary: JobSummary) -> str:
    return f"{summary.domain} ({summary.site})" if summary.site else summary.domain


def _counts(summary: JobSummary, reasons: Sequence[Reason], *, is_brief: bool) -> Iterator[str]:
    counts: dict[str, int] = {verdict: summary.cache.get(verdict, 0) for verdict in Verdict}
    counts |= {status: summary.tasks[status] for status in (TaskStatus.FAILED, TaskStatus.SKIPPED)}
    counts["to do"] = summary.tasks["total"] - tasks_done(summary) - summary.cancelled
    most = _MOST_IN_BRIEF if is_brief else _REASONS_SHOWN
    for outcome, count in counts.items():
        if count or (outcome in _ALWAYS_COUNTED and not (summary.dry_run or is_brief)):
            yield _count_line(count, outcome.replace("_", " "))
            yield from _causes(count, [one for one in reasons if one.outcome == outcome], most)


def _causes(count: int, reasons: Sequence[Reason], most: int) -> Iterator[str]:
    shown = reasons[:most]
    for reason in shown:
        words = _REASON_WORDS.get(reason.reason, reason.reason).rstrip(".")
        yield _count_line(reason.count, f"{words}, as at {reason.example}", indent=6)
    if len(reasons) > len(shown):
        others = count - sum(reason.count for reason in shown)
        yield _count_line(others, "for other reasons", indent=6)


def _count_line(count: int, words: str, indent: int = 0) -> str:
    return f"{count:>{7 + indent},} {words}"


def _verdict(summary: JobSummary) -> Iterator[str]:
    warm, counted, redirected = Warmth.of(summary)
    uncounted = {"skipped": summary.tasks[TaskStatus.SKIPPED] - summary.cancelled}
    uncounted["redirected"] = redirected
    if summary.dry_run:
        yield "This was a dry run: nothing was warmed."
    elif warm:
        # Rounded down, so that one cold page in a million never reads as 100%.
        share = f"{warm:,} of {counted:,} proven warm ({warm * 1000 // counted / 10:g}%)"
        rest = " and ".join(f"{count:,} {name}" for name, count in uncounted.items() if count)
        yield f"{share}, not counting {rest}." if rest else f"{share}."
    elif redirected:
        yield f"The pages that {redirected:,} redirected URLs lead to are proven warm."
    else:
        yield "Nothing is proven warm."
    if not (summary.status.ended or summary.kept_since):
        yield "That is so far."
    if summary.gate_passed is not None:
        result = "passed" if summary.gate_passed else "was missed"
        yield f"The gate of {summary.min_warm:g}% warm {result}."


def _what_next(summary: JobSummary, more_notes: int, *, is_brief: bool) -> Iterator[str]:
    if summary.visits_warm_percent is not None and not summary.dry_run:
        yield f"{summary.visits_warm_percent:g}% of visits are to pages that are proven warm."
    if summary.visits_hit_percent is not None:
        yield f"By the log, {summary.visits_hit_percent:g}% of visits were hits."
    if summary.changed == 0 and summary.status.ended:
        yield "No page changed."
    if summary.replaced is not None and not summary.dry_run:
        replaced = f"{summary.replaced:,} replaced, with the new copy proven to be in the cache."
        yield replaced if summary.replaced else "No page was replaced."
    warm, counted, _ = Warmth.of(summary)
    if warm < counted:
        yield f"List what is not warm with: bee report {summary.id} --not-warm"
    more = f" `bee status {summary.id}` has {more_notes} more note{'s' * (more_notes > 1)}."
    if summary.ended_at:
        took = (summary.ended_at - (summary.started_at or summary.ended_at)).total_seconds()
        yield f"Job {summary.id} {summary.status} after {duration(took)}.{more * bool(more_notes)}"
    elif is_brief and summary.kept_since and summary.status.is_working:
        yield f"That was the first pass. The job keeps them warm: see `bee status {summary.id}`."
    else:
        yield f"Job {summary.id} is {summary.status}. {summary.why}"
