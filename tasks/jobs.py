"""Submitting a job from a program that has only Celery."""

from typing import Any

from bee.db.organisations import OPERATOR
from bee.errors import Unavailable
from bee.model.options import parse_options
from bee.model.queues import DISCOVERY
from bee.scheduling.submission import Submission
from bee.tasks.application import app
from bee.tasks.runtime import Runtime


@app.task(
    name="bee.submit_job",
    queue=DISCOVERY,
    shared=False,
    bind=True,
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
