"""Bee's Celery app, as in `celery -A bee.tasks worker`."""

# Each registers its tasks or steps with the app.
from bee.tasks import beat, bootstep, jobs, maintenance, patches, turns  # noqa: F401
from bee.tasks.application import app

__all__ = ["app"]
