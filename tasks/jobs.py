"""Submitting a job from a program that has only Celery."""

from typing import Any

from bee.errors import Unavailable
from bee.scheduler.queues import DISCOVERY
from bee.sites.preparing import prepare_request
from bee.tasks.application import app
from bee.tasks.patches import DiscreetRequest
from bee.tasks.runtime import Runtime


@app.task(
    name="bee.submit_job",
    queue=DISCOVERY,
    shared=False,
    bind=True,
    Request=DiscreetRequest,
    acks_late=True,
    autoretry_for=(Unavailable,),
    max_retries=None,
    default_retry_delay=5,
)
def submit_job(
    self: Any, /, target: str | None = None, organisation: str | None = None, **keywords: Any
) -> list[str]:
    """Takes the keywords of `Bee.warm`. A message that is delivered twice makes one job."""
    runtime = Runtime.current()
    keywords = {"idempotency_key": f"celery:{self.request.id}", **keywords}
    named = [] if target is None else [target]
    new_jobs, options = prepare_request(named, keywords, runtime.settings, is_local=True)
    return runtime.submitter.submit(
        new_jobs, organisation, at=options.at, key=options.idempotency_key
    )
