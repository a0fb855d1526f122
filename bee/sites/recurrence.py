"""When a schedule is next due."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from bee.errors import InvalidInput

_LONGEST_INTERVAL = 366 * 86400


@dataclass(frozen=True, slots=True)
class Recurrence:
    every: float | None
    cron: str | None
    timezone: str

    def first(self, now: datetime) -> datetime:
        """An interval starts at once. Raises InvalidInput if this can never be due."""
        if (self.every is None) == (self.cron is None):
            raise InvalidInput("A schedule needs either every or cron, and not both.", "every")
        if self.every is not None and not 1 <= self.every <= _LONGEST_INTERVAL:
            raise InvalidInput("Option every: must be from 1 second to a year.", "every")
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise InvalidInput(
                "Option timezone: name a zone such as UTC or Europe/Berlin.", "timezone"
            ) from None
        if self.cron is None:
            return now
        with suppress(CronSimError, StopIteration, ValueError):
            if len(self.cron.split()) == 5:
                return self.after(now, now)
        raise InvalidInput(
            "Option cron: needs five fields that name a real time, as in '30 4 * * *'.", "cron"
        )

    def after(self, due: datetime, now: datetime) -> datetime:
        """Times that were missed are not made up for, and an interval keeps its rhythm."""
        if self.cron is not None:
            times = CronSim(self.cron, now.astimezone(ZoneInfo(self.timezone)))
            # In an hour that the clocks repeat, cronsim gives a time's first passing, even if past.
            return next(at for at in (time.astimezone(UTC) for time in times) if at > now)
        step = timedelta(seconds=self.every or 0)
        return due.astimezone(UTC) + step * ((now - due) // step + 1)
