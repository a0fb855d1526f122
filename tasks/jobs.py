"""Submitting a job from a program that has only Celery."""

from typing import Any

from celery.worker.request import Request

from bee.db.organisations import OPERATOR
from bee.errors import Unavailable
from bee.model.options import parse_options
from bee.model.queues import DISCOVERY
from bee.scheduling.submission import Submission
from bee.tasks.application import app
from bee.tasks.runtime import Runtime


class _Discreet(Request):
    """Keeps the keywords, which may hold credentials, out of events and so out of Flower."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._argsrepr = self._kwargsrepr = "(hidden)"

    def info(self, safe: bool = False) -> Any:
        return super().info(safe=True)


@app.task(
    name="bee.submit_job",
    queue=DISCOVERY,
    shared=False,
    bind=True,
    Request=_Discreet,
    acks_late=True,
    autoretry_for=(Unavailable,),
    max_retries=None,
    default_retry_delay=5,
)
def submit_job(
    self: Any, /, target: str, organisation: str = OPERATOR, **keywords: Any
) -> list[str]:
    """Takes the keywords of `Bee.warm`. A message that is delivered twice makes one job."""
    runtime = Runtime.current()
    options = parse_options({"idempotency_key": f"celery:{self.request.id}", **keywords})
    submission = Submission([target], options, runtime.settings, is_local=True)
    return submission.store(runtime.database, runtime.frontier, organisation)
