"""A kept job: as its first pass left it, as it is now, and what it has learned."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydantic import TypeAdapter

from bee.cache.states import HELD, Verdict
from bee.findings import Finding, FindingKind
from bee.keep import share
from bee.keep.state import KeepStats
from bee.keep.tracking import TOO_SHORT
from bee.reports.views import ReportedJob
from bee.scheduler.job_queue_state import JobQueueState
from bee.text import duration

_LIFETIMES_SHOWN = 4
_STATS = TypeAdapter(KeepStats)


def after_first_pass(job: ReportedJob) -> ReportedJob:
    if not job.first_pass:
        return job
    then = job.first_pass._asdict()
    then["keeping"] = _STATS.validate_python(then["keeping"]) if then["keeping"] else job.keeping
    return replace(job, **then, waiting=0, open_sources=0, waiting_sources=0)


def as_it_is(job: ReportedJob) -> ReportedJob:
    """Take the expired copies out of the counts, and those that spot checks say are gone."""
    if not job.keeping:
        return job
    verdicts = {name: count - job.lapsed.get(name, 0) for name, count in job.verdicts.items()}
    completed, believed = job.completed - sum(job.lapsed.values()), _believed(job.verdicts)
    unexpired = _believed(verdicts)
    change = _change(job)
    visits_warm = job.visits_warm - job.visits_lapsed
    if change > 0:  # Parked pages that the cache holds.
        change = min(change, verdicts.get(Verdict.NOT_WARMING, 0))
        verdicts[Verdict.NOT_WARMING] = verdicts.get(Verdict.NOT_WARMING, 0) - change
        verdicts[Verdict.ALREADY_WARM] = verdicts.get(Verdict.ALREADY_WARM, 0) + change
    elif change:
        gone = round(-change * unexpired / believed)
        visits_warm = visits_warm * (believed + change) // believed
        for verdict in HELD:
            taken = min(gone, verdicts.get(verdict, 0))
            verdicts[verdict] = verdicts.get(verdict, 0) - taken
            gone, completed = gone - taken, completed - taken
    return replace(
        job, verdicts=verdicts, completed=completed, visits_warm=visits_warm, visits_lapsed=0
    )


def _believed(verdicts: Mapping[str, int]) -> int:
    return sum(verdicts.get(verdict, 0) for verdict in HELD)


def _change(job: ReportedJob) -> int:
    believed = _believed(job.verdicts)
    return round(share.held(job.keeping.share, believed)) - believed if job.keeping else 0


def what_is_next(job: ReportedJob) -> str:
    if job.next_due is None:
        return "The job keeps no page now, and reads its sitemaps again from time to time."
    seconds, url = job.next_due
    when = f"in {duration(seconds)}" if seconds > 0 else "now"
    return f"The job keeps its pages warm. The next is due {when}: {url}"


def findings(job: ReportedJob, state: JobQueueState | None) -> Iterator[Finding]:
    """`job` is as it is stored."""
    if not job.keeping:
        return
    if job.keeping.share.parked and job.keeping.share.room:
        yield Finding(FindingKind.EVICTION, count=job.keeping.share.room)
    if (change := _change(job)) < 0:
        yield Finding(FindingKind.MISSING, count=-change)
    if job.keeping.too_short:
        yield Finding(FindingKind.TOO_SHORT, cause=duration(TOO_SHORT), count=job.keeping.too_short)
    if learned := sorted(job.keeping.learned.items(), key=lambda item: -item[1]):
        shown = [
            f"{duration(int(life))} for {count:,}" for life, count in learned[:_LIFETIMES_SHOWN]
        ]
        others = ", and others" * (len(learned) > _LIFETIMES_SHOWN)
        yield Finding(FindingKind.LIFETIMES, cause=", ".join(shown) + others)
    if times := job.keeping.share.losses:
        yield Finding(FindingKind.REWARMED, count=times)
    is_measured = job.kept_since and job.open_tasks and not job.keeping.share.room
    if state and is_measured and (shortage := _shortage(job, job.keeping.rate, state)):
        yield shortage


def _shortage(job: ReportedJob, needed: float, state: JobQueueState) -> Finding | None:
    if state.backing_off or state.down_for is not None or state.latency is None:
        return None
    each = state.cooldown + state.latency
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
