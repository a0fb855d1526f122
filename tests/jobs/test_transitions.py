"""Each transition, from each state."""

import pytest

from bee.jobs import counters, endings, transitions
from bee.jobs.states import JobStatus

ENDED = ("completed", "failed", "cancelled")
TRANSITIONS = {
    "start": (lambda c, job: transitions.start(c, [job]), {"pending": "running"}),
    "pause": (transitions.pause, {"pending": "paused", "running": "paused"}),
    "resume": (transitions.resume, {"paused": "running"}),
    "end": (
        lambda c, job: transitions.end(c, [job], JobStatus.CANCELLED, "Why not."),
        dict.fromkeys(("pending", "running", "paused"), "cancelled"),
    ),
    "reopen": (transitions.reopen, {"completed": "running", "failed": "running"}),
}


@pytest.mark.parametrize("name", TRANSITIONS)
def test_a_transition_changes_only_its_own_states(records, name):
    job, (transition, changes) = records.add_job(1), TRANSITIONS[name]
    for before in JobStatus:
        records.sql(
            "UPDATE jobs SET status = :status, state_version = 0, ended_at = :at",
            status=before,
            at="2030-01-01" if before in ENDED else None,
        )
        records.database.run(transition, job)
        expected = (changes[before], 1) if before in changes else (before, 0)
        assert records.sql("SELECT status, state_version FROM jobs") == [expected]


def test_counting_ends_no_job(records):
    job = records.add_job(1)
    records.sql("UPDATE tasks SET status = 'completed'")
    records.sql("UPDATE jobs SET completed = 1")
    records.database.run(counters.wait_for_locks, [job])
    assert records.job(job).status == "running"
    assert records.database.run(endings.end_overdue, 10) == [job]
    assert records.job(job).status == "completed"
