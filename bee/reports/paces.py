"""A job's pace, in words."""

from bee.findings import Finding, FindingKind
from bee.limits import MAX_LANES
from bee.reports.views import ReportedJob
from bee.scheduler.job_queue_state import JobQueueState, PaceLimit
from bee.text import duration
from bee.tiers import Engine

_LONG_RUN = 120


def sentence(job: ReportedJob, state: JobQueueState | None) -> str | None:
    pace = (state and state.pace) or job.pace
    if not pace or not job.finds_pace or job.dry_run:
        return None
    if job.kept_since and not job.status.ended and pace.limit.is_lack_of_work:
        return None
    count = round(pace.at_once)
    found = f"about {count} requests at once" if count > 1 else "one request at a time"
    if pace.at_once < 0.9:
        found += " with rests"
    return f"The pace {'was' if job.status.ended else 'is'} {found}, {_limit(job, pace.limit)}."


def suggestion(job: ReportedJob, seconds: float) -> Finding | None:
    """`seconds` is the whole run, past and to come."""
    is_delayed = job.obeys_robots and job.crawl_delay
    if seconds < _LONG_RUN or not job.may_go_faster or is_delayed or job.dry_run or job.keeping:
        return None
    return Finding(FindingKind.DEFAULT_PACE)


def _limit(job: ReportedJob, limit: PaceLimit) -> str:
    resting = f" with a cooldown of {duration(job.cooldown)}" if job.cooldown else ""
    whose = f"{job.organisation}'s bound" if job.lanes < MAX_LANES else "Bee's most"
    settings = f"BEE_{job.engine.upper()}_LIMIT"
    if job.engine == Engine.HTTP:
        settings = f"BEE_MAX_CONSUMERS and {settings}"
    return {
        PaceLimit.NO_MISSES: "as too few pages missed to show what the origin can bear",
        PaceLimit.RISING: "with no limit met",
        PaceLimit.ORIGIN: "limited by the origin, which slows down at more",
        PaceLimit.CAREFUL: "held well below the origin's limit, as visitors would notice a queue",
        PaceLimit.ERRORS: "limited by the site's errors and refusals",
        PaceLimit.CONSUMERS: f"limited by Bee's consumers: add a worker, or raise {settings}",
        PaceLimit.PAGES: "as no more pages were ready",
        PaceLimit.STALE: "held to 15 a second, as stale answers hide how busy the origin is",
        PaceLimit.CEILING: f"limited by {whose} of {job.lanes} lane{'s' * (job.lanes != 1)}"
        + resting,
        PaceLimit.CRAWL_DELAY: f"limited by a Crawl-delay of {duration(job.crawl_delay or 0)}",
    }[limit]
