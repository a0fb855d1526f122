"""Bee warms a site's cache, proves that it is warm, and never overloads the site.

The names in `__all__` are the public API. Every submodule is private.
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
    from bee.client import Bee
    from bee.job import Job
    from bee.model.dead_letter import DeadLetter
    from bee.model.schedule import Schedule
    from bee.model.summary import JobSummary, ResultRow

__version__ = VERSION
__all__ = [
    "Bee",
    "BeeError",
    "DeadLetter",
    "InvalidInput",
    "Job",
    "JobSummary",
    "NoWorker",
    "NotAllowed",
    "NotFound",
    "RateLimited",
    "ResultRow",
    "Schedule",
    "Unavailable",
    "WaitTimeout",
]

# Loaded on first use, so that `bee --help` does not pay for the database drivers.
_LAZY = {
    "Bee": "bee.client",
    "DeadLetter": "bee.model.dead_letter",
    "Job": "bee.job",
    "JobSummary": "bee.model.summary",
    "ResultRow": "bee.model.summary",
    "Schedule": "bee.model.schedule",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'bee' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
