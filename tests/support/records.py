"""A job in a real database and frontier, moved by hand instead of by workers."""

import sqlalchemy as sa

from bee.cache.states import Verdict
from bee.jobs import claims, job_views, transitions
from bee.jobs.frontier import Frontier
from bee.jobs.options import parse_options
from bee.jobs.preparing import prepare_jobs
from bee.jobs.states import TaskStatus
from bee.jobs.submission import store
from bee.jobs.tasks import Outcome, Result
from bee.keep import renewals
from bee.leader import recording
from bee.reports.views import ReportedJob
from bee.scheduler.queues import JobQueue
from bee.scheduler.store import RedisStore
from bee.settings import Settings
from bee.tenants import organisations

WARMED = Result(TaskStatus.COMPLETED, http_status=200, cache=Verdict.WARMED)


class Records:
    def __init__(self, database, redis_url):
        self.database = database
        self.store = RedisStore(redis_url)
        self.frontier = Frontier(self.store)

    def sql(self, query, **values):
        def execute(connection):
            result = connection.execute(sa.text(query), values)
            return result.all() if result.returns_rows else []

        return self.database.run(execute)

    def add_job(self, pages, host="example.test", organisation="default", delay=0, **options):
        """A running job whose robots.txt has been read."""
        urls = [f"https://{host}/{number}" for number in range(pages)]
        options = parse_options(options).model_copy(update={"page": urls})
        [new_job] = prepare_jobs([], options, Settings(), is_local=True)
        owner = self.database.run(organisations.named, organisation)
        job_id = self.database.run(store, new_job, owner)
        self.database.run(transitions.start, [job_id])
        self.sql("UPDATE sources SET status = 'completed' WHERE job_id = :id", id=job_id)
        self.sql("UPDATE jobs SET robots = '', open_sources = 0 WHERE id = :id", id=job_id)
        self.sql(
            "UPDATE domains SET crawl_delay = :delay WHERE name = :host", delay=delay, host=host
        )
        return job_id

    def job(self, job_id, view=ReportedJob):
        return self.database.run(job_views.by_ids, view, [job_id])[0]

    def claim(self, job_id, count, lease=30):
        job_queue = JobQueue(job_id)
        claimed = self.database.run(claims.claim_next, {job_queue: count}, lease)
        return self.database.run(renewals.direct, claimed).get(job_queue, [])

    def record(self, job_id, works, result=WARMED, discoveries=None):
        batch = [
            Outcome(JobQueue(job_id), w.number, w.claim, result, discoveries, w.renewal)
            for w in works
        ]
        return self.database.run(recording.record, batch)
