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
    from bee.client.bee import Bee
    from bee.client.diff import Diff
    from bee.client.job import Job
    from bee.model.change import Change
    from bee.model.dead_letter import Attempt, DeadLetter
    from bee.model.fleet import FleetStatus, ScalingStatus, TierStatus, WaitStatus
    from bee.model.report import Report
    from bee.model.schedule import Schedule
    from bee.model.states import Engine, JobStatus, TaskStatus, Tier, Verdict
    from bee.model.summary import JobSummary, NodeResult, Reason, ResultRow
    from bee.model.typed_options import WarmOptions

__version__ = VERSION
__all__ = [
    "Attempt", "Bee", "BeeError", "Change", "DeadLetter", "Diff", "Engine", "FleetStatus",
    "InvalidInput", "Job", "JobStatus", "JobSummary", "NoWorker", "NodeResult", "NotAllowed",
    "NotFound", "RateLimited", "Reason", "Report", "ResultRow", "ScalingStatus", "Schedule",
    "TaskStatus", "Tier", "TierStatus", "Unavailable", "Verdict", "WaitStatus", "WaitTimeout",
    "WarmOptions",
]  # fmt: skip

# Loaded on first use, so that `bee --help` does not pay for the database drivers.
_LAZY = {
    "client.bee": ("Bee",),
    "client.diff": ("Diff",),
    "model.change": ("Change",),
    "client.job": ("Job",),
    "model.dead_letter": ("Attempt", "DeadLetter"),
    "model.fleet": ("FleetStatus", "ScalingStatus", "TierStatus", "WaitStatus"),
    "model.report": ("Report",),
    "model.schedule": ("Schedule",),
    "model.states": ("Engine", "JobStatus", "TaskStatus", "Tier", "Verdict"),
    "model.summary": ("JobSummary", "NodeResult", "Reason", "ResultRow"),
    "model.typed_options": ("WarmOptions",),
}


def __getattr__(name: str) -> object:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"bee.{module}"), name)
    raise AttributeError(f"module 'bee' has no attribute {name!r}")
