"""Bee's Celery app, as in `celery -A bee.tasks worker`."""

from bee.tasks import bootstep, jobs, turns  # noqa: F401  Importing them registers them.
from bee.tasks.application import app

__all__ = ["app"]
