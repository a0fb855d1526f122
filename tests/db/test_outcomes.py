from concurrent.futures import ThreadPoolExecutor

from bee.db import admission, claims, outcomes
from bee.model.states import JobStatus, LeftOut, TaskStatus
from bee.model.work import Finds, Found, Kind, Omission, Outcome, Result, Stream
from tests.support.waiting import eventually


def test_claims_made_at_once_never_share_a_task(ledger):
    job = ledger.add_job(200)
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda _: ledger.claim(job, 10), range(16)))
    numbers = [work.number for batch in batches for work in batch]
    assert len(numbers) == len(set(numbers)) > 100


def test_a_list_is_claimed_in_its_own_order(ledger):
    job = ledger.add_job(12)
    assert [w.url for w in ledger.claim(job, 12)] == [
        f"https://example.test/{n}" for n in range(12)
    ]


def test_a_result_written_twice_counts_once(ledger):
    job = ledger.add_job(3)
    works = ledger.claim(job, 2)
    ledger.record(job, works + works)
    ledger.record(job, works)
    assert (ledger.job(job).completed, ledger.job(job).verdicts) == (2, {"warmed": 2})


def test_a_consumer_presumed_dead_cannot_overwrite_its_successor(ledger):
    job = ledger.add_job(1)
    stale = ledger.claim(job, 1)
    ledger.database.run(
        claims.release, [claims.Claim(Stream(job), stale[0].number, stale[0].claim)]
    )
    fresh = ledger.claim(job, 1)
    ledger.record(job, stale, Result(TaskStatus.FAILED, "late"))
    ledger.record(job, fresh)
    assert ledger.sql("SELECT status, attempts FROM tasks") == [("completed", 1)]


def test_the_last_result_ends_the_job_and_erases_its_credentials(ledger):
    job = ledger.add_job(2, auth="user:hunter2")
    assert ledger.record(job, ledger.claim(job, 2)).changed_jobs == {job}
    assert ledger.job(job).status == JobStatus.COMPLETED
    assert ledger.sql("SELECT secrets FROM jobs") == [(None,)]


def test_a_job_that_warmed_nothing_fails_with_the_cause(ledger):
    job = ledger.add_job(2)
    ledger.record(job, ledger.claim(job, 2), Result(TaskStatus.FAILED, "HTTP 401 Unauthorized"))
    assert ledger.job(job).status == JobStatus.FAILED
    assert "HTTP 401" in ledger.job(job).reason


def test_a_retry_is_not_claimed_until_its_back_off_is_over(ledger):
    job = ledger.add_job(1)
    ledger.record(job, ledger.claim(job, 1), Result(TaskStatus.WAITING, failed_at=1, retry_in=60))
    assert ledger.database.run(outcomes.wake_due_retries) == set()
    assert (ledger.claim(job, 1), ledger.job(job).waiting) == ([], 1)
    ledger.sql("UPDATE tasks SET not_before = now()")
    assert ledger.database.run(outcomes.wake_due_retries) == {job}
    assert (ledger.claim(job, 1)[0].failures, ledger.job(job).waiting) == (1, 0)


def test_links_add_each_page_once_for_every_profile_up_to_the_limit(ledger):
    job = ledger.add_job(2, max_pages=4, profile=["desktop", "mobile"])
    links = [Found(f"https://example.test/{n}", 0.4, Kind.CRAWL) for n in (1, 2, 2, 3, 4, 5)]
    finds = Finds(links, [Omission("https://other.test/", LeftOut.OUT_OF_SCOPE)])
    for _ in range(2):
        ledger.record(job, ledger.claim(job, 1), finds=finds)
    record = ledger.job(job)
    assert (record.total, record.left_out) == (8, {"max_pages": 2, "out_of_scope": 1})
    assert ledger.sql("SELECT count(*) FROM tasks") == [(8,)]


def test_priorities_only_rise(ledger):
    job = ledger.add_job(4)
    links = [Found("https://example.test/3", 0.9), Found("https://example.test/1", 0.1)]
    raises = ledger.record(job, ledger.claim(job, 1), finds=Finds(links)).raises
    ledger.database.run(admission.raise_priorities, [*raises, admission.Raise(job, 3, 0.2)])
    assert [work.url[-1] for work in ledger.claim(job, 3)] == ["3", "1", "2"]


def test_a_result_survives_the_renewal_of_its_lease_at_the_same_moment(ledger):
    job = ledger.add_job(1)
    works = ledger.claim(job, 1)
    with ThreadPoolExecutor() as pool, ledger.database.transaction() as recovery:
        claims.renew(recovery, [claims.Claim(Stream(job), works[0].number, works[0].claim)], 30)
        pool.submit(ledger.record, job, works)
        eventually(lambda: ledger.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert ledger.job(job).completed == 1


def test_a_job_whose_robots_txt_is_given_up_on_fails(ledger):
    job = ledger.add_job(1)
    ledger.sql("UPDATE jobs SET robots = NULL, open_sources = 1")
    ledger.sql("UPDATE sources SET status = 'pending', claim = 7, lease_until = now()")
    lost = Outcome(Stream(job, of_sources=True), 1, 7, Result(TaskStatus.FAILED, "crashed"))
    ledger.database.run(outcomes.record, [lost])
    assert ledger.job(job).status == JobStatus.FAILED
