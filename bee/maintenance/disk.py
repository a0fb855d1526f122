"""`bee doctor`'s look at the disk: how fast Bee fills it."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa
from rich.filesize import decimal

from bee.errors import InvalidInput
from bee.maintenance import storage

_WEEK = 7 * 86400
_USUAL_TASK_BYTES, _TASKS_TO_MEASURE = 600, 20_000
"""With fewer tasks, the size of the empty tables would count for too much."""
_MOST_A_WEEK = 10**9
"""Without retention, more than this gets a warning however large the disk is."""
_LEAST_WEEKS, _LEAST_FREE = 4, 100 * 10**6
_RUNS_TO_AVERAGE = 200


class Growth(NamedTuple):
    size: int
    a_week: int

    def finding(self, days: float | None, free: int | None) -> str:
        kept = "jobs are kept for ever" if days is None else f"jobs are kept for {days:g} days"
        room = "" if free is None else f"; {decimal(free)} is free"
        return f"{decimal(self.size)}, and about {decimal(self.a_week)} more a week; {kept}{room}"

    def is_bearable(self, days: float | None, free: int | None) -> bool:
        if days is None and self.a_week > _MOST_A_WEEK:
            return False
        to_come = _LEAST_WEEKS * self.a_week if days is None else days / 7 * self.a_week - self.size
        return free is None or free - max(to_come, 0) >= _LEAST_FREE


def growth(connection: sa.Connection) -> Growth:
    """What the schedules will add, and what other jobs added in the last week."""
    size, tasks, unscheduled = storage.stored(connection)
    scheduled = sum(one.tasks * _runs_a_week(one) for one in storage.rhythms(connection))
    each = size / tasks if tasks >= _TASKS_TO_MEASURE else _USUAL_TASK_BYTES
    return Growth(size, round((scheduled + unscheduled) * each))


def _runs_a_week(rhythm: storage.Rhythm) -> float:
    """A run is skipped while the last has not ended."""
    with suppress(InvalidInput, StopIteration, OverflowError):  # It is damaged, or too rare.
        start = at = rhythm.recurrence.first(datetime.now(UTC))
        for _ in range(_RUNS_TO_AVERAGE):
            at = rhythm.recurrence.after(at, at)
        gap = (at - start).total_seconds() / _RUNS_TO_AVERAGE
        return _WEEK / (gap * max(math.ceil(rhythm.seconds / gap), 1))
    return 0
