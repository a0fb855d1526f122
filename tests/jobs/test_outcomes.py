from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bee.discovery.found import Found, Kind, LeftOut, Omission
from bee.findings import Finding, FindingKind
from bee.jobs import admission, claims, endings, outcomes
from bee.jobs.states import JobStatus, TaskStatus
from bee.jobs.tasks import Discoveries, Outcome, Result
from bee.leader import recording
from bee.scheduler.queues import Claim, JobQueue
from tests.support.records import WARMED
from tests.support.waiting import eventually


def test_claims_made_at_once_never_share_a_task(records):
    job = records.add_job(200)
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda _: records.claim(job, 10), range(16)))
    numbers = [work.number for batch in batches for work in batch]
    assert len(numbers) == len(set(numbers)) > 100


def test_a_list_is_claimed_in_its_own_order(records):
    job = records.add_job(12)
    assert [w.url for w in records.claim(job, 12)] == [
        f"https://example.test/{n}" for n in range(12)
    ]


def test_an_empty_progress_is_claimed_as_none(records):
    job = records.add_job(1)
    records.sql("UPDATE tasks SET progress = '{}'")
    assert [work.progress for work in records.claim(job, 1)] == [None]


def test_a_result_written_twice_counts_once(records):
    job = records.add_job(3)
    works = records.claim(job, 2)
    records.record(job, works + works)
    records.record(job, works)
    assert (records.job(job).completed, records.job(job).verdicts) == (2, {"warmed": 2})


def test_a_consumer_presumed_dead_cannot_overwrite_its_successor(records):
    job = records.add_job(1)
    stale = records.claim(job, 1)
    records.database.run(claims.release, [Claim(JobQueue(job), stale[0].number, stale[0].claim)])
    fresh = records.claim(job, 1)
    records.record(job, stale, Result(TaskStatus.FAILED, "late"))
    records.record(job, fresh)
    assert records.sql("SELECT status, attempts FROM tasks") == [("completed", 1)]


def test_the_last_result_ends_the_job_and_erases_its_credentials(records):
    job = records.add_job(2, auth="user:hunter2")
    assert records.record(job, records.claim(job, 2)).changed_jobs == {job}
    assert records.job(job).status == JobStatus.COMPLETED
    assert records.sql("SELECT secrets FROM jobs") == [(None,)]


def test_a_job_that_warmed_nothing_fails_with_the_cause(records):
    job = records.add_job(2)
    records.record(job, records.claim(job, 2), Result(TaskStatus.FAILED, "HTTP 401 Unauthorized"))
    assert records.job(job).status == JobStatus.FAILED
    assert "HTTP 401" in records.job(job).reason


def test_a_retry_is_not_claimed_until_its_back_off_is_over(records):
    job = records.add_job(1)
    records.record(job, records.claim(job, 1), Result(TaskStatus.WAITING, failed_at=1, retry_in=60))
    assert records.database.run(outcomes.jobs_with_due_retries) == []
    assert (records.claim(job, 1), records.job(job).waiting) == ([], 1)
    records.sql("UPDATE tasks SET not_before = now()")
    assert records.database.run(outcomes.jobs_with_due_retries) == [job]
    records.database.run(outcomes.wake_due_retries, [job])
    assert (records.claim(job, 1)[0].failures, records.job(job).waiting) == (1, 0)


def test_links_add_each_page_once_for_every_profile_up_to_the_limit(records):
    job = records.add_job(2, max_pages=4, profile=["desktop", "mobile"])
    links = [Found(f"https://example.test/{n}", 0.4, Kind.CRAWL) for n in (1, 2, 2, 3, 4, 5)]
    discoveries = Discoveries(links, [Omission("https://other.test/", LeftOut.OUT_OF_SCOPE)])
    for _ in range(2):
        records.record(job, records.claim(job, 1), discoveries=discoveries)
    record = records.job(job)
    assert (record.total, record.left_out) == (8, {"max_pages": 2, "out_of_scope": 1})
    assert records.sql("SELECT count(*) FROM tasks") == [(8,)]


def test_priorities_only_rise(records):
    job = records.add_job(4)
    links = [Found("https://example.test/3", 0.9), Found("https://example.test/1", 0.1)]
    raises = records.record(job, records.claim(job, 1), discoveries=Discoveries(links)).updates
    records.database.run(
        admission.raise_priorities, [*raises, admission.PriorityUpdate(job, 3, 0.2)]
    )
    assert [work.url[-1] for work in records.claim(job, 3)] == ["3", "1", "2"]


def test_a_result_survives_the_renewal_of_its_lease_at_the_same_moment(records):
    job = records.add_job(1)
    works = records.claim(job, 1)
    with ThreadPoolExecutor() as pool, records.database.transaction() as recovery:
        claims.renew(recovery, [Claim(JobQueue(job), works[0].number, works[0].claim)], 30)
        pool.submit(records.record, job, works)
        eventually(lambda: records.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert records.job(job).completed == 1


def test_a_job_whose_robots_txt_is_given_up_on_fails(records):
    job = records.add_job(1)
    records.sql("UPDATE jobs SET robots = NULL, open_sources = 1")
    records.sql("UPDATE sources SET status = 'pending', claim = 7, lease_until = now()")
    lost = Outcome(JobQueue(job, of_sources=True), 1, 7, Result(TaskStatus.FAILED, "crashed"))
    records.database.run(recording.record, [lost])
    assert records.job(job).status == JobStatus.FAILED


def test_a_result_that_comes_after_its_job_ended_changes_nothing(records):
    job = records.add_job(2)
    early, late = records.claim(job, 2)
    records.record(job, [early])
    records.database.run(endings.fail, [job], "The deadline passed.")
    ended = records.job(job)
    records.record(job, [late])
    assert replace(records.job(job), now=ended.now) == ended
    assert records.sql("SELECT count(*) FROM tasks WHERE status = 'completed'") == [(1,)]


def test_a_lifetime_of_zero_stays_the_shortest(records):
    job = records.add_job(2)
    for work, ttl in zip(records.claim(job, 2), (0, 60), strict=True):
        records.record(job, [work], replace(WARMED, ttl=ttl))
    assert records.job(job).shortest_ttl == 0


def test_jobs_that_end_in_one_batch_each_get_their_own_ending(records):
    results = {
        records.add_job(3): replace(WARMED, digest=7),
        records.add_job(3): WARMED,
        records.add_job(1): Result(TaskStatus.FAILED, "HTTP 404"),
    }
    batch = [
        Outcome(JobQueue(job), work.number, work.claim, result)
        for job, result in results.items()
        for work in records.claim(job, 3)
    ]
    records.database.run(recording.record, batch)
    alike, plain, failed = map(records.job, results)
    found = {"checks": [Finding(FindingKind.ALL_ALIKE, count=3)]}
    assert (alike.status, alike.findings) == ("completed", found)
    assert (plain.status, plain.findings, plain.reason) == ("completed", {}, None)
    assert (failed.status, "HTTP 404" in failed.reason) == ("failed", True)
