"""Bee's Celery app, as in `celery -A bee.tasks worker`."""

from bee.tasks import beat, bootstep, jobs, maintenance, turns  # noqa: F401  (they register)
from bee.tasks.application import app

__all__ = ["app"]
