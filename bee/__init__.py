"""Bee warms a site's cache, proves that it is warm, and never overloads the site.

The names in `__all__` are the public API, with those of `bee.contrib.celery` and `bee.testing`.
Every other submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bee.errors import (
    BeeError,
    InvalidInput,
    NotAllowed,
    NotFound,
    NoWorker,
    RateLimited,
    Unavailable,
    WaitTimeout,
)
from bee.version import VERSION

if TYPE_CHECKING:
    from bee.cache.causes import Reason
    from bee.cache.states import Verdict
    from bee.client.bee import Bee
    from bee.client.diff import Diff
    from bee.client.job import Job
    from bee.jobs.dead_letters import Attempt, DeadLetter
    from bee.jobs.states import JobStatus, TaskStatus
    from bee.jobs.typed_options import WarmOptions
    from bee.reports.changes import Change
    from bee.reports.fleet import FleetStatus, ScalingStatus, TierStatus, WaitStatus
    from bee.reports.overview import Report
    from bee.reports.summary import JobSummary, NodeResult, ResultRow
    from bee.sites.schedule_rows import Schedule
    from bee.sites.status import Period, SiteState, SiteStatus
    from bee.tiers import Engine, Tier

__version__ = VERSION
__all__ = [
    "Attempt", "Bee", "BeeError", "Change", "DeadLetter", "Diff", "Engine", "FleetStatus",
    "InvalidInput", "Job", "JobStatus", "JobSummary", "NoWorker", "NodeResult", "NotAllowed",
    "NotFound", "Period", "RateLimited", "Reason", "Report", "ResultRow", "ScalingStatus",
    "Schedule", "SiteState", "SiteStatus", "TaskStatus", "Tier", "TierStatus", "Unavailable",
    "Verdict", "WaitStatus", "WaitTimeout", "WarmOptions",
]  # fmt: skip

# Loaded on first use, so that `bee --help` does not pay for the database drivers.
_LAZY = {
    "client.bee": ("Bee",),
    "client.diff": ("Diff",),
    "client.job": ("Job",),
    "cache.causes": ("Reason",),
    "cache.states": ("Verdict",),
    "jobs.dead_letters": ("Attempt", "DeadLetter"),
    "jobs.states": ("JobStatus", "TaskStatus"),
    "jobs.typed_options": ("WarmOptions",),
    "reports.changes": ("Change",),
    "reports.fleet": ("FleetStatus", "ScalingStatus", "TierStatus", "WaitStatus"),
    "reports.overview": ("Report",),
    "reports.summary": ("JobSummary", "NodeResult", "ResultRow"),
    "sites.schedule_rows": ("Schedule",),
    "sites.status": ("Period", "SiteState", "SiteStatus"),
    "tiers": ("Engine", "Tier"),
}


def __getattr__(name: str) -> object:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"bee.{module}"), name)
    raise AttributeError(f"module 'bee' has no attribute {name!r}")
