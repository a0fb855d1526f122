"""Cron times round changes of the clocks."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bee.sites.recurrence import Recurrence

pytestmark = pytest.mark.unit

CHANGES = [
    (zone, datetime.fromisoformat(f"2026-{at}Z"))
    for zone, moments in {
        "America/New_York": ("03-08T07:00", "11-01T06:00"),
        "Europe/Berlin": ("03-29T01:00", "10-25T01:00"),
        "Australia/Lord_Howe": ("04-04T15:00", "10-03T15:30"),  # By half an hour.
        "America/Havana": ("03-08T05:00", "11-01T05:00"),  # At midnight.
    }.items()
    for at in moments
]
changes = st.sampled_from(CHANGES)
minutes, hours = st.integers(0, 59), st.integers(0, 3)
crons = st.builds(
    "{} {} * * *".format,
    minutes | st.sampled_from(["*", "*/20", "0-59", "15,45"]),
    hours | st.sampled_from(["*", "0-3"]),
)


@given(changes, crons, st.integers(-7200, 7200))
@example(CHANGES[1], "30 1 * * *", 600)
def test_the_next_time_is_in_the_future(change, cron, seconds):
    zone, at = change
    now = at + timedelta(seconds=seconds)
    assert now < Recurrence(None, cron, zone).first(now) <= now + timedelta(hours=49)


@given(changes, minutes, hours, st.integers(0, 7200))
@example(CHANGES[1], 30, 1, 2400)
def test_a_daily_time_fires_once_a_day_however_late(change, minute, hour, seconds_late):
    zone, at = change
    daily = Recurrence(None, f"{minute} {hour} * * *", zone)
    due, days = daily.first(at - timedelta(days=2)), []
    for _ in range(5):
        days.append(due.astimezone(ZoneInfo(zone)).toordinal())
        due = daily.after(due, due.astimezone(UTC) + timedelta(seconds=seconds_late))
    assert days == list(range(days[0], days[0] + 5))
