"""What an organisation can tie up: open jobs, time-outs and retries."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from bee import Bee, InvalidInput, NotAllowed
from bee.jobs.options import Options
from bee.jobs.preparing import prepare_jobs
from bee.jobs.states import TaskStatus
from bee.jobs.submission import Submitter
from bee.jobs.tasks import Result
from bee.settings import Settings
from bee.sites import schedules
from bee.tenants import accounts, organisations
from tests.support.web import create_organisation

SITE = "http://127.0.0.1:1"
DEAD = Result(TaskStatus.FAILED, "HTTP 500", failed_at=1, trace="HTTP 500")
FIGURES = "SELECT spec->'request_timeout', spec->'retries' FROM jobs"


@pytest.fixture
def acme(records, database_url, redis_url):
    """Changes acme's bounds, and gives a new client of its."""
    records.database.run(accounts.create, "acme")
    with ExitStack() as cleanup:

        def make(**bounds):
            records.database.run(accounts.change_bounds, "acme", bounds)
            return cleanup.enter_context(Bee(database_url, redis_url, organisation="acme"))

        yield make


def fire(records):
    records.sql("UPDATE schedules SET next_at = now()")
    return schedules.fire_due(Submitter(records.database, records.frontier, Settings()))


def failed_job(records, **options):
    job = records.add_job(1, organisation="acme", **options)
    records.record(job, records.claim(job, 1), DEAD)
    return job


def test_paused_jobs_count_a_batch_is_refused_whole_and_a_repeat_is_not(acme):
    bee = acme(max_open_jobs=2, rate_limit=3, rate_window=86400)
    first = bee.warm(SITE, idempotency_key="k")
    first.pause()
    with pytest.raises(NotAllowed, match="2 open jobs"):
        bee.warm_many([SITE, "http://127.0.0.1:2"])
    bee.warm(SITE)
    with pytest.raises(NotAllowed, match="2 open jobs"):
        bee.warm(SITE)
    assert acme(max_open_jobs=1).warm(SITE, idempotency_key="k").id == first.id
    first.cancel()
    acme(max_open_jobs=2).warm(SITE)  # The refusals took no token.
    assert len(bee.jobs()) == 3


def test_submissions_at_once_fill_exactly_the_room(acme):
    def submit(bee):
        for _ in range(3):
            with suppress(NotAllowed):
                bee.warm(SITE)

    clients = [acme(max_open_jobs=5) for _ in range(12)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(submit, clients))
    assert len(clients[0].jobs()) == 5


def test_a_schedule_and_a_reopened_job_need_room(acme, records):
    bee, failed = acme(max_open_jobs=1), failed_job(records)
    other = bee.warm(SITE)
    bee.add_schedule(SITE, every=3600)
    assert fire(records) == 0
    assert "1 open job" in bee.schedules()[0].skipped_because
    with pytest.raises(NotAllowed, match="1 open job"):
        bee.job(failed).retry_dead_letters()
    other.cancel()
    assert bee.job(failed).retry_dead_letters() == 1


@pytest.mark.parametrize("option", [{"request_timeout": 121}, {"retries": 6}])
def test_a_figure_that_was_sent_is_refused(acme, option):
    with pytest.raises(NotAllowed, match="at most") as refusal:
        acme().warm(SITE, **option)
    assert [refusal.value.field] == list(option)
    acme().warm(SITE, request_timeout=120, retries=5)


def test_a_figure_that_was_not_sent_is_lowered(acme, records, monkeypatch):
    monkeypatch.setenv("BEE_MAX_RETRIES", "9")
    acme().add_schedule(SITE, every=3600)
    failed = failed_job(records)
    bee = acme(max_request_timeout=10, max_retries=2)
    bee.warm(SITE)
    assert fire(records) == 1
    bee.job(failed).retry_dead_letters()
    assert records.sql(FIGURES) == [(10, 2)] * 3


@pytest.mark.long
def test_the_flags_set_and_lift_the_bounds(own_fleet):
    fleet = own_fleet()
    flags = ("--max-open-jobs", 7, "--max-request-timeout", 8, "--max-retries", 0)
    bounds = create_organisation(fleet, "acme", *flags)["bounds"]
    assert [bounds[f"max_{n}"] for n in ("open_jobs", "request_timeout", "retries")] == [7, 8, 0]
    assert fleet.run("org", "set", "acme", "--max-open-jobs", "many").returncode == 2
    assert fleet.run("org", "set", "acme", "--max-open-jobs", "unlimited").returncode == 0
    assert fleet.database.run(organisations.named, "acme").bounds.max_open_jobs is None
    assert fleet.database.run(organisations.named, "default").bounds.max_open_jobs == 1000


def test_a_purge_needs_leave_and_never_has_the_operators_token(acme, monkeypatch):
    monkeypatch.setenv("FASTLY_API_TOKEN", "the-operators")
    with pytest.raises(NotAllowed, match="purge: acme may not use it"):
        acme().warm(SITE, purge="http")
    assert acme(allow_purge=True).warm(SITE, purge="http").status().replaced == 0
    with pytest.raises(NotAllowed, match="the operator's tokens"):
        acme().warm(SITE, purge="fastly")
    with pytest.raises(InvalidInput, match="the HTTP API uses none"):
        prepare_jobs([SITE], Options(purge="fastly"), Settings(), is_local=False)
