"""A consumer's step: it hands back what became of its last task, and is granted the next."""

from typing import NamedTuple

from bee.jobs import encoding
from bee.jobs.frontier import Frontier
from bee.jobs.tasks import Outcome, Work
from bee.scheduler.client import UNUSED, Booking, Done, Intent, Lease, SchedulerClient
from bee.scheduler.feedback import Feedback
from bee.scheduler.queues import WaitReason


class Grant(NamedTuple):
    lease: Lease
    work: Work
    waited: float
    waited_for: WaitReason


class Completion(NamedTuple):
    """What became of a grant: an outcome, or more to do, or neither if it is already stored."""

    feedback: Feedback = UNUSED
    outcome: Outcome | None = None
    again: Work | None = None
    again_in: float = 0
    is_stalled: bool = False
    """No request could be made. The job queue waits a moment, or each of its items would poll."""


class Step(NamedTuple):
    grant: Grant | None
    bookings: list[Booking]


class FrontierClient(Frontier, SchedulerClient):
    """Shared by a worker's threads."""

    def step(
        self,
        queue: str,
        consumer: str,
        intent: Intent,
        last: tuple[Lease, Completion] | None = None,
    ) -> Step:
        """Complete the last grant, and take the next if the intent is to."""
        taken, bookings = self.exchange(queue, consumer, intent, last and _done(*last))
        if not taken:
            return Step(None, bookings)
        lease, item, waited, reason = taken
        return Step(Grant(lease, encoding.decode_work(item), waited, reason), bookings)


def _done(lease: Lease, completion: Completion) -> Done:
    feedback, outcome, again, again_in, is_stalled = completion
    result = encoding.encode_outcome(outcome) if outcome else b""
    item = encoding.encode_work(again) if again else b""
    return Done(lease, feedback, result, item, again_in, is_stalled)
