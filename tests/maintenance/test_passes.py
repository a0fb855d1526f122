"""Each pass is run directly, on rows that are backdated."""

import pytest
import sqlalchemy as sa

from bee import Unavailable
from bee.db import dead_letters, upkeep
from bee.maintenance.doctor import examine
from bee.maintenance.passes import Maintenance
from bee.model.states import TaskStatus
from bee.model.work import Result
from bee.scheduling.store import Store
from bee.settings import Settings
from tests.support.frontier import Hand
from tests.support.waiting import eventually

DEAD = Result(TaskStatus.FAILED, "HTTP 500", failed_at=1, trace="HTTP 500")


@pytest.fixture
def passes(ledger):
    return Maintenance(ledger.database, ledger.frontier, Settings(retention_days=30))


def problems(ledger):
    checks = examine(ledger.database, ledger.store)
    assert all(check.advice for check in checks if not check.ok)
    return {check.name for check in checks if not check.ok} - {"workers", "beat"}


def test_recovery_frees_lost_claims_and_passes_over_locked_ones(ledger, passes):
    ledger.claim(ledger.add_job(250), 250, lease=-60)
    assert problems(ledger) == {"stuck_tasks"}
    with ledger.database.transaction() as other:
        other.execute(sa.text("SELECT FROM tasks LIMIT 1 FOR UPDATE"))
        assert "freed: 249;" in passes.recover()
    assert "freed: 1;" in passes.recover()
    assert ledger.sql("SELECT max(attempts), count(not_before), count(claim) FROM tasks") == [
        (0, 0, 0)
    ]
    assert problems(ledger) == set()


def test_recovery_renews_the_claims_that_the_frontier_holds(ledger, passes):
    Hand(ledger).open(4)
    ledger.sql("UPDATE tasks SET lease_until = now() - interval '1 second'")
    assert "freed: 0; renewed: 4" in passes.recover()


def test_recovery_ends_a_job_that_should_have_ended(ledger, passes):
    job = ledger.add_job(1)
    ledger.sql("UPDATE tasks SET status = 'completed'")
    assert problems(ledger) == {"counters"}
    ledger.sql("UPDATE jobs SET completed = 1")
    passes.recover()
    assert ledger.job(job).status == "completed"


def test_a_rebuild_puts_a_job_back_in_the_frontier(ledger, passes):
    job = ledger.add_job(1)
    passes.rebuild()
    assert [stream.job_id for stream in ledger.frontier.streams()] == [job]


def test_a_purge_takes_old_letters_and_credentials_and_leaves_results(ledger, passes):
    old, young = jobs = ledger.add_job(1), ledger.add_job(1)
    for job in jobs:
        ledger.record(job, ledger.claim(job, 1), DEAD)
    ledger.sql(
        "UPDATE dead_letters SET created_at = now() - interval '8 days' WHERE job_id = :id", id=old
    )
    passes.purge()
    assert [d.job_id for d in ledger.database.run(dead_letters.newest, None, limit=9)] == [young]
    assert ledger.sql("SELECT id FROM jobs WHERE secrets IS NOT NULL") == [(young,)]
    assert ledger.sql("SELECT status, reason FROM tasks") == [("failed", "HTTP 500")] * 2


def test_retention_deletes_only_jobs_that_ended_long_ago(ledger, passes):
    old, running = ledger.add_job(6000), ledger.add_job(1)
    ledger.sql("UPDATE jobs SET created_at = now() - interval '40 days'")
    ledger.sql("UPDATE jobs SET status = 'cancelled', ended_at = created_at WHERE id = :id", id=old)
    assert passes.retention() == "Old jobs deleted: 1."
    assert ledger.sql("SELECT job_id FROM tasks") == [(running,)]


def test_vacuum_follows_dead_tuples(ledger, passes):
    assert passes.vacuum() == "No table needs a vacuum."
    ledger.claim(ledger.add_job(3000), 3000)
    ledger.database.close()  # A connection reports its counts when it closes.
    eventually(lambda: "tasks" in passes.vacuum())
    assert ledger.sql("SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'tasks'") == [
        (1,)
    ]


def test_vacuum_full_gives_up_on_a_table_in_use(ledger, passes):
    with ledger.database.transaction() as other:
        other.execute(sa.text("SELECT FROM tasks"))
        with pytest.raises(Unavailable, match="tasks stayed in use"):
            passes.vacuum_full(0.1)
    assert passes.vacuum_full(30).startswith("Tables rewritten")


def test_a_reindex_replaces_the_index_unless_another_is_under_way(ledger, passes):
    query = "SELECT pg_relation_filenode('tasks_next')"
    before = ledger.sql(query)
    assert ledger.database.run(upkeep.take_lease, "reindex", 60)
    passes.reindex()
    assert ledger.sql(query) == before
    ledger.sql("UPDATE leases SET held_until = now()")
    passes.reindex()
    assert ledger.sql(query) != before


def test_the_doctor_reports_one_server_while_the_other_is_down(ledger):
    checks = {check.name: check for check in examine(ledger.database, Store("redis://127.0.0.1:1"))}
    assert checks["counters"].ok
    assert "BEE_REDIS_URL" in checks["redis"].advice


def test_the_doctor_command_says_what_to_start(own_fleet):
    run = own_fleet().run("doctor")
    assert run.returncode == 3
    assert "Start one with `bee worker`" in run.stdout
    assert "Start it with `bee beat`" in run.stdout
