"""What a task does with its lane when its page is not to be requested on it."""

from dataclasses import replace
from typing import NamedTuple

from bee.cache.attempts import AttemptState
from bee.cache.verdicts import CheckAgain
from bee.jobs.grants import Completion, Grant
from bee.jobs.tasks import Discoveries, Result, Work
from bee.scheduler.client import UNUSED
from bee.scheduler.feedback import Feedback, Signal
from bee.worker import answers


class NotYet(NamedTuple):
    """The lane went to a probe or a purge, or the page must wait for one."""

    decision: CheckAgain | Result
    feedback: Feedback = UNUSED
    discoveries: Discoveries | None = None

    def completion(self, grant: Grant) -> Completion:
        is_stalled = self.feedback.signal == Signal.UNUSED and self.feedback.pause > 0
        completion = answers.completion_of(grant, self.decision, self.discoveries)
        return completion._replace(feedback=self.feedback, is_stalled=is_stalled)


def wait(work: Work, seconds: float, stall: float = 0) -> NotYet:
    """For `stall` seconds the job starts nothing, or all its tasks would come to wait."""
    again = CheckAgain(work.progress or AttemptState(), seconds)
    return NotYet(again, Feedback(Signal.UNUSED, stall))


def with_progress(work: Work, **changes: object) -> Work:
    progress = replace(work.progress or AttemptState(), **changes)  # type: ignore[arg-type]
    return replace(work, progress=progress)
