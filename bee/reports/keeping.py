"""A kept job: as its first pass left it, as it is now, and what it has learned."""

import math
from collections.abc import Iterator
from dataclasses import replace

from bee.findings import Finding, FindingKind
from bee.reports.views import ReportedJob
from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.scaling import ASSUMED_LATENCY
from bee.text import duration

_LIFETIMES_SHOWN = 4


def after_first_pass(job: ReportedJob) -> ReportedJob:
    if not job.first_pass:
        return job
    return replace(
        job,
        **job.first_pass._asdict(),
        waiting=0,
        open_sources=0,
        waiting_sources=0,
        lapsed={},
        visits_lapsed=0,
    )


def without_lapsed(job: ReportedJob) -> ReportedJob:
    """With no worker alive nothing makes them `pending`, but they are cold all the same."""
    if not job.lapsed:
        return job
    verdicts = {name: count - job.lapsed.get(name, 0) for name, count in job.verdicts.items()}
    return replace(job, verdicts=verdicts, completed=job.completed - sum(job.lapsed.values()))


def what_is_next(job: ReportedJob) -> str:
    if job.next_due is None:
        return "The job keeps no page now, and reads its sitemaps again from time to time."
    seconds, url = job.next_due
    when = f"in {duration(seconds)}" if seconds > 0 else "now"
    return f"The job keeps its pages warm. The next is due {when}: {url}"


def findings(job: ReportedJob, state: JobQueueState | None) -> Iterator[Finding]:
    if not job.keeping or not job.kept_since:
        return
    if learned := sorted(job.keeping.learned.items(), key=lambda item: -item[1]):
        shown = [
            f"{duration(int(life))} for {count:,}" for life, count in learned[:_LIFETIMES_SHOWN]
        ]
        others = ", and others" * (len(learned) > _LIFETIMES_SHOWN)
        yield Finding(FindingKind.LIFETIMES, cause=", ".join(shown) + others)
    if times := job.keeping.rewarms:
        yield Finding(FindingKind.REWARMED, count=times)
    if state and (shortage := _shortage(job, job.keeping.rate, state)):
        yield shortage


def _shortage(job: ReportedJob, needed: float, state: JobQueueState) -> Finding | None:
    if state.backing_off or state.down_for is not None:
        return None
    each = state.cooldown + (ASSUMED_LATENCY if state.latency is None else state.latency)
    if needed <= (allowed := state.lanes / max(each, 0.001)):
        return None
    remedy = f"Raise --concurrency to {math.ceil(1.2 * needed * each)}, or lower --cooldown"
    if state.pace:
        if state.pace.limit.is_lack_of_work:
            return None
        remedy = "Keep fewer pages, or lift the limit on the pace that `bee why` names"
    if job.obeys_robots and job.crawl_delay:
        remedy = "Lower the site's Crawl-delay, or pass --ignore-robots"
    rates = f"{needed:,.1f} requests a second, and the lanes allow {allowed:,.1f}"
    return Finding(FindingKind.TOO_FEW_LANES, remedy, rates, job.total - job.completed)
