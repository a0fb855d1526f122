"""Bee warms a site's cache, proves that it is warm, and never overloads the site.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bee.errors import BeeError, InvalidInput, NotFound, NoWorker, Unavailable, WaitTimeout
from bee.version import VERSION

if TYPE_CHECKING:
    from bee.client import Bee, Job
    from bee.model.dead_letter import DeadLetter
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
    "NotFound",
    "ResultRow",
    "Unavailable",
    "WaitTimeout",
]

# Loaded on first use, so that `bee --help` does not pay for the database drivers.
_LAZY = {
    "Bee": "bee.client",
    "DeadLetter": "bee.model.dead_letter",
    "Job": "bee.client",
    "JobSummary": "bee.model.summary",
    "ResultRow": "bee.model.summary",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'bee' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
