"""What a worker keeps of its jobs."""

from concurrent.futures import ThreadPoolExecutor

from pydantic import ValidationError

from bee.jobs import job_rows
from bee.worker.context import JobContexts


def test_a_job_that_was_read_before_its_robots_txt_is_read_again(records):
    job_id, contexts = records.add_job(1), JobContexts(records.database, records.frontier)
    records.sql("UPDATE jobs SET robots = NULL")
    assert not contexts.of(job_id, 0).robots.knows_first
    records.database.run(
        job_rows.store_robots, job_id, "User-agent: *\nDisallow: /\nCrawl-delay: 2"
    )
    job = contexts.of(job_id, 0)
    assert (job.robots.first.allows("https://example.test/0"), job.cooldown) == (False, 2)


def test_a_job_that_cannot_be_read_fails_none_that_is_read_with_it(records):
    ids = [records.add_job(1) for _ in range(8)]
    records.sql("UPDATE jobs SET spec = '{}' WHERE id = :id", id=ids[4])
    contexts = JobContexts(records.database, records.frontier)
    with ThreadPoolExecutor(len(ids)) as pool:
        reads = {job_id: pool.submit(contexts.of, job_id, 0) for job_id in ids}
    assert isinstance(reads.pop(ids[4]).exception(), ValidationError)
    assert [read.result().id for read in reads.values()] == list(reads)
