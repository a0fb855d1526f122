"""A task for your own Celery app. Add `bee.contrib.celery` to its `include`."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

from celery import Task, shared_task
from celery.worker.request import Request

from bee.client.bee import Bee
from bee.client.job import Job
from bee.errors import BeeError, RateLimited, Unavailable, Unusable, WaitTimeout
from bee.reports.rows import job_as_json
from bee.reports.summary import JobSummary, failure_of

__all__ = ["refresh", "warm"]

_SOONEST, _LATEST = 0.5, 10.0
_OUTAGE_SECONDS = 600
_HIDDEN = "(hidden)"


class _DiscreetRequest(Request):
    def info(self, safe: bool = False) -> Any:
        return super().info(safe=True)


class _DiscreetTask(Task):  # type: ignore[type-arg]
    """Arguments may hold credentials, and Celery repeats them in events and logs."""

    Request = f"{__name__}:_DiscreetRequest"

    def apply_async(self, args: Any = None, kwargs: Any = None, *more: Any, **options: Any) -> Any:
        hidden: dict[str, Any] = {"argsrepr": _HIDDEN, "kwargsrepr": _HIDDEN}
        return super().apply_async(args, kwargs, *more, **options | hidden)


@cache
def _client(organisation: str | None) -> Bee:
    return Bee(organisation=organisation)


@shared_task(name="bee.contrib.celery.warm", base=_DiscreetTask, bind=True, max_retries=None)
def warm(
    self: _DiscreetTask,
    /,
    target: str | None = None,
    *,
    organisation: str | None = None,
    _job: str | None = None,
    _down_since: float | None = None,
    **options: Any,
) -> dict[str, object]:
    """Takes the arguments of `Bee.warm`, ends when the job does, and returns the job's JSON.

    Raises a BeeError if the job fails, is cancelled or misses its gate.
    """
    if not (self.request.called_directly or self.request.is_eager):
        options["idempotency_key"] = options.get("idempotency_key") or f"celery:{self.request.id}"
    arguments = {"target": target, **options}
    return _follow(self, Bee.warm, arguments, organisation, _job, _down_since)


@shared_task(name="bee.contrib.celery.refresh", base=_DiscreetTask, bind=True, max_retries=None)
def refresh(
    self: _DiscreetTask,
    /,
    page: str | list[str] | None = None,
    *,
    site: str | None = None,
    organisation: str | None = None,
    _job: str | None = None,
    _down_since: float | None = None,
) -> dict[str, object]:
    """Takes the arguments of `Bee.refresh`, and ends as `warm` does."""
    arguments = {"page": page, "site": site}
    return _follow(self, Bee.refresh, arguments, organisation, _job, _down_since)


def _follow(
    task: _DiscreetTask,
    submit: Callable[..., Job],
    arguments: dict[str, Any],
    organisation: str | None,
    job_id: str | None,
    down_since: float | None,
) -> dict[str, object]:
    bee, request = _client(organisation), task.request
    if request.called_directly or request.is_eager:
        return _result(submit(bee, **arguments).wait())
    try:
        job_id = job_id or submit(bee, **arguments).id
        # With a time-out, so that a frozen server cannot keep the slot.
        [summary] = next(bee.watch([Job(bee, job_id)], timeout=0))
    except RateLimited as error:
        countdown = float(error.retry_after)
    except (Unavailable, WaitTimeout) as error:
        down_since, countdown = down_since or time.time(), _LATEST / 2
        if isinstance(error, Unusable) or time.time() - down_since > _OUTAGE_SECONDS:
            raise
    else:
        if summary.status.ended or summary.kept_since:
            return _result(summary)
        down_since, countdown = None, min(_SOONEST * (1 + request.retries / 4), _LATEST)
    # Once the job is stored, its credentials need travel no further.
    known = {"_job": job_id} if job_id else arguments
    kwargs = {**known, "organisation": organisation, "_down_since": down_since}
    raise task.retry(args=(), kwargs=kwargs, countdown=countdown)


def _result(summary: JobSummary) -> dict[str, object]:
    if failure := failure_of(summary):
        raise BeeError(f"Job {summary.id}, of {summary.domain}: {failure}")
    return job_as_json(summary)
