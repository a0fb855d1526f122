from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bee.cache.states import Verdict
from bee.jobs.states import JobStatus, TaskStatus
from bee.reports.summary import JobSummary
from bee.tiers import Engine, Tier


@pytest.fixture
def make_summary():
    """Makes a JobSummary. Keywords are its fields, or counts by verdict or by task state."""

    def make(**given):
        cache = {verdict: given.pop(verdict, 0) for verdict in Verdict}
        tasks = {status: given.pop(status, 0) for status in TaskStatus}
        tasks["completed"] = sum(cache.values())
        summary = JobSummary(
            id="abc",
            domain="example.com",
            organisation="default",
            tier=Tier.MEDIUM,
            engine=Engine.HTTP,
            status=JobStatus.COMPLETED,
            reason=None,
            tasks={"total": sum(tasks.values()), **tasks},
            cache=cache,
            waiting={},
            left_out={},
            notes=[],
            discovering=False,
            consumers=0,
            why="The site asked for a rest.",
            seconds_left=None,
            warm_percent=None,
            min_warm=None,
            gate_passed=None,
            dry_run=False,
            created_at=datetime(2030, 1, 1, tzinfo=UTC),
            started_at=None,
            ended_at=None,
        )
        return replace(summary, **given)

    return make
