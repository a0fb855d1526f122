"""Each pass is run directly, on rows that are backdated."""

import pytest
import sqlalchemy as sa

from bee import Bee, Unavailable
from bee.jobs import dead_letters
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result
from bee.maintenance import upkeep
from bee.maintenance.doctor import examine
from bee.maintenance.passes import Maintenance
from bee.scheduler.store import RedisStore
from bee.settings import Settings
from tests.support.frontier import ManualConsumers
from tests.support.waiting import eventually

DEAD = Result(TaskStatus.FAILED, "HTTP 500", failed_at=1, trace="HTTP 500")


@pytest.fixture
def passes(records):
    return Maintenance(records.database, records.frontier, Settings(retention_days=30))


def problems(records):
    checks = examine(records.database, records.store)
    assert all(check.advice for check in checks if not check.ok)
    return {check.name for check in checks if not check.ok} - {"workers", "beat"}


def test_recovery_frees_lost_claims_and_passes_over_locked_ones(records, passes):
    records.claim(records.add_job(250), 250, lease=-60)
    assert problems(records) == {"stuck_tasks"}
    with records.database.transaction() as other:
        other.execute(sa.text("SELECT FROM tasks LIMIT 1 FOR UPDATE"))
        assert "freed: 249;" in passes.recover()
    assert "freed: 1;" in passes.recover()
    assert records.sql("SELECT max(attempts), count(not_before), count(claim) FROM tasks") == [
        (0, 0, 0)
    ]
    assert problems(records) == set()


def test_recovery_renews_the_claims_that_the_frontier_holds(records, passes):
    ManualConsumers(records).open(4)
    records.sql("UPDATE tasks SET lease_until = now() - interval '1 second'")
    assert "freed: 0; renewed: 4" in passes.recover()


def test_recovery_ends_a_job_that_should_have_ended(records, passes):
    job = records.add_job(1)
    records.sql("UPDATE tasks SET status = 'completed'")
    assert problems(records) == {"counters"}
    records.sql("UPDATE jobs SET completed = 1")
    passes.recover()
    assert records.job(job).status == "completed"


def test_a_rebuild_puts_a_job_back_in_the_frontier(records, passes):
    job = records.add_job(1)
    passes.rebuild()
    assert [job_queue.job_id for job_queue in records.frontier.job_queues()] == [job]


def test_a_purge_takes_old_letters_and_credentials_and_leaves_results(records, passes):
    old, young = jobs = records.add_job(1), records.add_job(1)
    for job in jobs:
        records.record(job, records.claim(job, 1), DEAD)
    records.sql(
        "UPDATE dead_letters SET created_at = now() - interval '8 days' WHERE job_id = :id", id=old
    )
    passes.purge()
    assert [d.job_id for d in records.database.run(dead_letters.newest, None, limit=9)] == [young]
    assert records.sql("SELECT id FROM jobs WHERE secrets IS NOT NULL") == [(young,)]
    assert records.sql("SELECT status, reason FROM tasks") == [("failed", "HTTP 500")] * 2


def test_retention_deletes_only_jobs_that_ended_long_ago(records, passes):
    old, running = records.add_job(6000), records.add_job(1)
    records.sql("UPDATE jobs SET created_at = now() - interval '40 days'")
    records.sql(
        "UPDATE jobs SET status = 'cancelled', ended_at = created_at WHERE id = :id", id=old
    )
    assert passes.retention() == "Old jobs deleted: 1."
    for table in ("pages", "tasks"):
        assert records.sql(f"SELECT job_id FROM {table}") == [(running,)]


def test_vacuum_follows_dead_tuples(records, passes):
    assert passes.vacuum() == "No table needs a vacuum."
    records.claim(records.add_job(3000), 3000)
    records.database.close()  # A connection reports its counts when it closes.
    eventually(lambda: "tasks" in passes.vacuum())
    assert records.sql("SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'tasks'") == [
        (1,)
    ]


def test_vacuum_full_gives_up_on_a_table_in_use(records, passes):
    with records.database.transaction() as other:
        other.execute(sa.text("SELECT FROM tasks"))
        with pytest.raises(Unavailable, match="tasks stayed in use"):
            passes.vacuum_full(0.1)
    assert passes.vacuum_full(30).startswith("Tables rewritten")


def test_a_reindex_replaces_the_index_unless_another_is_under_way(records, passes):
    query = "SELECT pg_relation_filenode('tasks_next')"
    before = records.sql(query)
    assert records.database.run(upkeep.take_lease, "reindex", 60)
    passes.reindex()
    assert records.sql(query) == before
    records.sql("UPDATE leases SET held_until = now()")
    passes.reindex()
    assert records.sql(query) != before


def test_the_doctor_reports_one_server_while_the_other_is_down(records):
    checks = {
        check.name: check for check in examine(records.database, RedisStore("redis://127.0.0.1:1"))
    }
    assert checks["counters"].ok
    assert "BEE_REDIS_URL" in checks["redis"].advice


def test_the_doctor_command_says_what_to_start(own_fleet):
    run = own_fleet().run("doctor")
    assert run.returncode == 3
    assert "Start one with `bee worker`" in run.stdout
    assert "Start it with `bee beat`" in run.stdout


def test_doctor_warns_of_a_schedule_that_will_fill_the_disk(records, database_url, redis_url):
    def growth(*limits):
        checks = examine(records.database, records.store, *limits)
        return next(check for check in checks if check.name == "growth")

    assert (growth().ok, growth(None, 10**7).ok) == (True, False)
    with Bee(database_url, redis_url) as bee:
        schedule = bee.add_schedule("shop.test", cron="* * * * *")
    records.add_job(500)
    records.sql("UPDATE jobs SET schedule_id = :id", id=schedule.id)
    assert "about 3.0 GB more a week" in growth().finding
    assert "BEE_RETENTION_DAYS" in growth().advice
    assert [growth(7, free).ok for free in (None, 10**10, 10**9)] == [True, True, False]
