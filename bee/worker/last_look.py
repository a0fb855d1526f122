"""After a replacement has failed for good: do visitors still get the copy from before?"""

import time
from dataclasses import replace

from bee.cache import causes
from bee.cache.attempts import AttemptState, Copy, NextRequest
from bee.cache.headers import read_cache
from bee.cache.states import Verdict
from bee.cache.verdicts import judgement_of
from bee.http.messages import FetchError, Response
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result, Work
from bee.worker.guard import is_stored


def is_needed(work: Work, result: Result) -> bool:
    """Not after a visitor's own request, which has shown what visitors get."""
    if result.status != TaskStatus.FAILED or causes.OLD in (result.reason or ""):
        return False
    was_refresh = bool(work.replacement and work.replacement.step == NextRequest.REFRESH)
    was_refused = was_refresh and not 200 <= (result.http_status or 0) < 300
    return was_refused or (result.reason or "").endswith(causes.LEFT_ALONE)


def prepared(work: Work, result: Result) -> Work:
    before = work.progress or AttemptState()
    progress = AttemptState(before.redirects, use=before.use, asks_akamai=before.asks_akamai)
    return replace(work, progress=progress, failure=result)


def result_of(work: Work, failure: Result, answer: Response | FetchError) -> Result:
    if not (isinstance(answer, Response) and answer.status < 400 and is_stored(answer)):
        return failure
    if work.renewal and not work.renewal.changed_at:
        # The page has not changed, so the copy is good until it expires.
        reading, now = read_cache(answer.headers), time.time()
        judged = judgement_of(
            Verdict.ALREADY_WARM, answer, reading, work.progress or AttemptState()
        )
        held = Result(TaskStatus.COMPLETED, **vars(judged), failed_at=now)
        copy = Copy(now, reading.true_age, reading.lifetime, None)
        return replace(held, reason=failure.reason, copy=copy) if answer.status < 300 else failure
    fault, mark, _ = (failure.reason or "").partition(causes.LEFT_ALONE)
    return replace(failure, reason=f"{fault}{causes.KEPT_AFTER_A_FAULT}{mark}")
