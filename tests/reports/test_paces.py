from dataclasses import replace
from datetime import timedelta

import pytest

from bee.jobs.states import JobStatus
from bee.reports.summaries import summarise
from bee.scheduler.queues import JobQueue
from bee.tiers import Engine
from tests.support.frontier import ManualConsumers

pytestmark = pytest.mark.unit


def notes_after(records, seconds, **options):
    job = records.job(records.add_job(1, **options))
    ended_at = job.started_at + timedelta(seconds=seconds)
    ended = replace(job, status=JobStatus.COMPLETED, ended_at=ended_at)
    return " ".join(summarise(ended, {}, None).notes)


def test_a_long_run_at_the_default_pace_suggests_auto(records):
    assert "--concurrency auto" in notes_after(records, 600)
    assert "--concurrency auto" not in notes_after(records, 60)


@pytest.mark.parametrize(
    "options", [{"concurrency": 2}, {"concurrency": "auto"}, {"cooldown": 1}, {"delay": 5}]
)
def test_a_pace_that_somebody_chose_gets_no_suggestion(records, options):
    assert "--concurrency auto" not in notes_after(records, 600, **options)


def test_a_long_job_suggests_it_before_it_has_run_long(records):
    consumers = ManualConsumers(records)
    job = replace(records.job(consumers.open(9)), total=50_000)
    states = {JobQueue(job.id): consumers.state(job.id)}
    assert "--concurrency auto" in summarise(job, states, {Engine.HTTP}).why
