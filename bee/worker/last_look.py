"""After a replacement has failed for good: do visitors still get the old copy?"""

from dataclasses import replace

from bee.cache import causes
from bee.cache.attempts import AttemptState, NextRequest
from bee.http.messages import FetchError, Response
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.worker.guard import is_stored


def is_needed(work: Work, result: Result) -> bool:
    """Not after a visitor's own request, which has shown what visitors get."""
    if result.status != TaskStatus.FAILED or causes.OLD in (result.reason or ""):
        return False
    is_change = not work.renewal or bool(work.renewal.changed_at)
    was_refresh = bool(work.replacement and work.replacement.step == NextRequest.REFRESH)
    was_refused = was_refresh and not 200 <= (result.http_status or 0) < 300
    return is_change and (was_refused or (result.reason or "").endswith(causes.LEFT_ALONE))


def prepared(work: Work, result: Result) -> Work:
    before = work.progress or AttemptState()
    progress = AttemptState(before.redirects, use=before.use, asks_akamai=before.asks_akamai)
    return replace(work, progress=progress, failure=result)


def result_of(failure: Result, answer: Response | FetchError) -> Result:
    if not (isinstance(answer, Response) and answer.status < 400 and is_stored(answer)):
        return failure
    fault, mark, _ = (failure.reason or "").partition(causes.LEFT_ALONE)
    return replace(failure, reason=f"{fault}{causes.KEPT_AFTER_A_FAULT}{mark}")
