"""A site's state, and the present cause of it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from bee.cache import causes
from bee.cache.causes import Reason
from bee.cache.states import Verdict
from bee.findings import Finding, FindingKind, Rank, ranked
from bee.jobs.states import JobStatus, TaskStatus
from bee.reports.summaries import has_old_copies, present_causes
from bee.reports.summary import JobSummary, Warmth
from bee.reports.views import ReportedJob
from bee.sites.schedule_rows import OVERLAPS
from bee.sites.status import DEFAULT_GATE, Mode, SiteState
from bee.text import duration

_LATE = timedelta(minutes=2)
_LONGEST_BELIEF = 86400
"""Seconds for which a run that nothing repeats is believed, where no header gives a lifetime."""
_ENOUGH_TRIED = 10
_OF_KEEPING = (FindingKind.TOO_FEW_LANES, FindingKind.TOO_SHORT, FindingKind.MISSING)


@dataclass(frozen=True, slots=True, kw_only=True)
class SiteRow:
    key: str
    """Names it in URLs and in its history: its name, or `~` and its job's or schedule's id."""
    site_id: int | None
    """None unless `bee apply` made it."""
    organisation_id: int
    organisation: str
    name: str | None
    domain: str
    min_warm: float | None
    kept_id: str | None
    schedule_id: int | None
    next_at: datetime | None
    skipped_because: str | None
    is_paused: bool
    job_id: str | None
    now: datetime

    @property
    def mode(self) -> Mode:
        return "keep" if self.kept_id else "schedule" if self.schedule_id else "manual"

    @property
    def gate(self) -> float:
        return DEFAULT_GATE if self.min_warm is None else self.min_warm


class Evidence(NamedTuple):
    """The job that a site is judged by."""

    job: ReportedJob
    summary: JobSummary
    findings: list[Finding]
    is_served: bool


class Cause(NamedTuple):
    problem: str
    advice: str = ""


def judge(row: SiteRow, evidence: Evidence | None) -> tuple[SiteState, Cause | None]:
    if row.is_paused or (evidence and evidence.job.status == JobStatus.PAUSED):
        how = (
            "Resume on its page in the dashboard" if row.is_paused else f"`bee resume {row.job_id}`"
        )
        return SiteState.PAUSED, Cause("It is paused, so nothing warms it.", f"{how} goes on.")
    if doubt := _why_unknown(row, evidence):
        return SiteState.UNKNOWN, doubt
    assert evidence
    job, summary = evidence.job, evidence.summary
    warmth = Warmth.of(summary)
    unproven = summary.cache[Verdict.UNKNOWN] + summary.cache[Verdict.UNVERIFIED]
    has_fault = (
        job.status == JobStatus.FAILED or job.lacks_pages or has_old_copies(evidence.findings)
    )
    if not (job.status.ended or job.kept_since):
        lost = job.failed + job.waiting + job.completed - warmth.warm - warmth.redirected - unproven
        tried = max(job.completed + job.failed + job.waiting, min(_ENOUGH_TRIED, job.total))
        if not has_fault and 100 * lost <= (100 - row.gate) * tried:
            return SiteState.STARTING, Cause(summary.why)
    elif warmth.reaches(row.gate) and not has_fault:
        return SiteState.WARM, None
    elif warmth._replace(warm=warmth.warm + unproven).reaches(row.gate) and not has_fault:
        return SiteState.UNKNOWN, cause_of(row, evidence)
    return SiteState.COLD, cause_of(row, evidence)


def _why_unknown(row: SiteRow, evidence: Evidence | None) -> Cause | None:
    if row.next_at and row.now - row.next_at > _LATE:
        late = duration((row.now - row.next_at).total_seconds())
        return Cause(f"Its run is {late} overdue.", "Schedules need beat: `bee doctor` checks it.")
    if row.skipped_because not in (None, OVERLAPS):
        return Cause(f"Its last run was skipped. {row.skipped_because}")
    if evidence is None:
        return Cause("It has not run yet.", "" if row.schedule_id else _how_to_run(row))
    job = evidence.job
    if job.status == JobStatus.CANCELLED:
        return Cause(f"Nothing keeps it warm. {job.reason}", _how_to_run(row))
    age = (row.now - (job.ended_at or row.now)).total_seconds()
    if row.mode == "manual" and age > min(job.shortest_ttl or _LONGEST_BELIEF, _LONGEST_BELIEF):
        return Cause(f"Its last run was {duration(age)} ago.", _how_to_run(row))
    return None


def cause_of(row: SiteRow, evidence: Evidence) -> Cause:
    """What stops the job, or else what keeps the most pages cold."""
    job, summary, findings, is_served = evidence
    if not (is_served or job.status.ended or job.causes):
        return Cause(summary.why)
    again = _how_to_run(row) if job.keeping and job.status.ended else ""
    if job.status == JobStatus.FAILED and (not job.causes or summary.unreached):
        return Cause(job.reason or "The job failed.", again)
    broken = [one for one in ranked(findings) if one.kind.rank == Rank.BROKEN]
    if broken:
        return Cause(broken[0].problem, broken[0].remedy or "Mend that on the site.")
    sized = [(one.count, _worded(one, job)) for one in present_causes(job)]
    # Pages that spot checks find missing are gone for the same cause as those that then fail.
    sized += [
        (0 if one.kind == FindingKind.MISSING and job.failed else one.count, _of_finding(one))
        for one in findings
        if one.kind in _OF_KEEPING
    ]
    if unverified := summary.cache[Verdict.UNVERIFIED]:
        problem = f"{_pages(unverified)} not checked after the first request."
        sized.append((unverified, Cause(problem, "Leave out --no-verify.")))
    due = job.open_tasks - job.waiting + sum(job.lapsed.values())
    if due and job.kept_since and not job.failed:
        sized.append((due - 1, Cause(f"{_pages(due)} expired or new.", "Bee is warming them.")))
    cause = max(sized, key=lambda one: one[0], default=(0, Cause(summary.why)))[1]
    return cause._replace(advice=f"{cause.advice} {again}".strip())


def _of_finding(finding: Finding) -> Cause:
    return Cause(finding.problem, finding.remedy or "Bee is warming them again.")


def _worded(reason: Reason, job: ReportedJob) -> Cause:
    where = f", as at {reason.example}" if reason.example else ""
    what = f"{reason.reason.rstrip('.')}{where}"
    if reason.outcome == TaskStatus.FAILED:
        advice = "Look in the origin's log, and mend it."
        if reason.reason.startswith(("HTTP 404", "HTTP 410")):
            advice = "Bring those pages back, or take out the links and sitemap entries."
        elif job.keeping and not job.status.ended:
            advice += " Bee then warms them again by itself."
        fail = "1 page fails" if reason.count == 1 else f"{reason.count:,} pages fail"
        return Cause(f"{fail}: {what}", advice)
    finding = next(causes.findings_of([reason]), None)
    state = "not proven warm" if reason.outcome == Verdict.UNKNOWN else "not warm"
    return Cause(f"{_pages(reason.count)} {state}: {what}", finding.sentence if finding else "")


def _pages(count: int) -> str:
    return "1 page is" if count == 1 else f"{count:,} pages are"


def _how_to_run(row: SiteRow) -> str:
    if row.mode == "manual":
        return f"`bee warm --site {row.name}` runs it."
    return "`bee apply` starts it again." if row.site_id else "Start a new kept job."
