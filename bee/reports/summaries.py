"""A job's record and its place in the frontier, as one summary."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bee.cache import causes
from bee.cache.causes import Reason
from bee.cache.states import Verdict
from bee.cache.visitors import worst
from bee.cache.warnings import warnings
from bee.findings import Finding, FindingKind, Rank, sentences
from bee.jobs.counters import Stage, stored_findings
from bee.jobs.states import JobStatus, TaskStatus
from bee.jobs.waits import waits_of
from bee.reports import keeping, paces
from bee.reports.estimates import seconds_left
from bee.reports.summary import JobSummary, Warmth
from bee.reports.views import ReportedJob
from bee.reports.waits import explain
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import JobQueue, WaitReason
from bee.tiers import Engine


def summarise(
    job: ReportedJob,
    states: Mapping[JobQueue, JobQueueState],
    served: set[Engine] | None,
    quarantine: str | None = None,
) -> JobSummary:
    """`served` is the engines that live workers serve, or None if Redis cannot say.

    `quarantine` is why the job is quarantined.
    """
    state = states.get(JobQueue(job.id))
    findings, job = findings_of(job, state), keeping.as_it_is(job)
    waits = waits_of(job, state)
    # What a job never reached counts as failed, so that a missed deadline cannot pass the gate.
    unreached = job.open_tasks if job.status.ended else 0
    cancelled = job.status == JobStatus.CANCELLED
    cut_off = unreached if cancelled else 0
    tasks = {
        "total": job.total,
        "pending": waits.pending,
        "waiting": sum(waits.by_reason.values()),
        "running": waits.running,
        "completed": job.completed,
        "failed": job.failed + unreached - cut_off,
        "skipped": job.skipped + cut_off,
    }
    cache = {verdict.value: job.verdicts.get(verdict, 0) for verdict in Verdict}
    warm, counted, _ = warmth = Warmth.from_counts(tasks, cache, cut_off)
    left = None if job.status.ended or job.kept_since or quarantine else seconds_left(job, state)
    pace = paces.sentence(job, state)
    suggestion = paces.suggestion(job, _ran_for(job) + (left or 0))
    why = explain(job, state, states.get(JobQueue(job.id, of_sources=True)), served, quarantine)
    if suggestion and job.status.ended:
        findings.append(suggestion)
    elif remark := pace or (suggestion and suggestion.sentence):
        why = f"{remark} {why}" if job.kept_since else f"{why} {remark}"  # That ends in a URL.
    if job.min_warm is not None and job.lacks_pages:
        findings.append(Finding(FindingKind.GATE_LACKS_PAGES))
    gate_passed = None
    if job.min_warm is not None and (job.status.ended or job.kept_since):
        is_unread = job.lacks_pages or (job.open_sources and not job.kept_since)
        gate_passed = not (cancelled or is_unread or has_old_copies(findings)) and warmth.reaches(
            job.min_warm
        )
    return JobSummary(
        id=job.id,
        domain=job.domain,
        organisation=job.organisation,
        tier=job.tier,
        engine=job.engine,
        status=job.status,
        reason=job.reason,
        tasks=tasks,
        cache=cache,
        waiting={reason.value: waits.by_reason.get(reason, 0) for reason in WaitReason},
        left_out=job.left_out,
        notes=sentences(findings),
        discovering=bool(job.open_sources) and not job.status.ended,
        consumers=waits.running,
        why=why,
        seconds_left=left,
        warm_percent=round(100 * warm / counted, 2) if counted else None,
        min_warm=job.min_warm,
        gate_passed=gate_passed,
        dry_run=job.dry_run,
        created_at=job.created_at,
        started_at=job.started_at,
        ended_at=job.ended_at,
        cancelled=cut_off,
        unreached=unreached - cut_off,
        replaced=job.replaced if job.replaces else None,
        keep=job.keeping is not None,
        kept_since=job.kept_since,
        site=job.site,
        visits_warm_percent=_visits_warm_percent(job),
        pace=pace,
        changed=job.changed,
        visitors={str(one): str(sharing) for one, sharing in worst([job.visitors]).items()},
        visits_hit_percent=job.visits_hit_percent,
    )


def findings_of(job: ReportedJob, state: JobQueueState | None) -> list[Finding]:
    """What holds now. `job` is as it is stored."""
    stored = job.findings
    if job.kept_since:  # Its last checks are up to a rescan old, and its pages have changed since.
        checked = [one for one in stored.get(Stage.CHECKS, []) if one.kind.rank != Rank.COLD]
        present = present_causes(job)
        if old := [one for one in present if causes.OLD in one.reason]:
            checked = [one for one in checked if one.kind != FindingKind.OLD_COPIES]
            count = sum(one.count for one in old)
            checked.append(Finding(FindingKind.OLD_COPIES, old[0].example, count=count))
        stored = stored | {Stage.CHECKS: [*checked, *causes.findings_of(present)]}
    shortest_ttl = None if job.keeping else job.shortest_ttl
    return [
        *stored_findings(stored),
        *warnings(
            job.varies,
            job.covered_vary,
            shortest_ttl,
            _ran_for(job),
            was_sampled=bool(job.visitors),
        ),
        *keeping.findings(job, state),
    ]


def present_causes(job: ReportedJob) -> list[Reason]:
    """The largest first. Counts are scaled from the tasks that were read to all that are cold."""
    found = []
    for outcome, total in (
        (TaskStatus.FAILED, job.failed + job.waiting),
        *((one, job.verdicts.get(one, 0)) for one in (Verdict.UNCACHEABLE, Verdict.NOT_WARMING)),
    ):
        alike = [one for one in job.causes if one.outcome == outcome]
        read = sum(one.count for one in alike)
        found += [replace(one, count=round(one.count * total / read)) for one in alike]
    if unknown := job.verdicts.get(Verdict.UNKNOWN, 0):
        found.append(Reason(Verdict.UNKNOWN, causes.NO_SIGN, unknown, ""))
    return sorted(found, key=lambda one: -one.count)


def has_old_copies(findings: Iterable[Finding]) -> bool:
    return any(one.kind in (FindingKind.OLD_COPIES, FindingKind.OLD_FOR_OTHERS) for one in findings)


def _ran_for(job: ReportedJob) -> float:
    whole = ((job.ended_at or job.now) - (job.started_at or job.now)).total_seconds()
    return whole - job.idle_seconds


def _visits_warm_percent(job: ReportedJob) -> float | None:
    """Rounded down, so that 100 means all."""
    counted = (job.visits or 0) - job.visits_skipped
    warm = max(job.visits_warm - job.visits_lapsed - job.visits_missed, 0)
    return 10_000 * warm // counted / 100 if counted > 0 else None
