"""A job in a real database and frontier, moved by hand instead of by workers."""

import sqlalchemy as sa

from bee.db import claims, job_states, job_views, organisations, renewals
from bee.frontier.of_jobs import Frontier
from bee.frontier.store import RedisStore
from bee.leader import recording
from bee.model.jobs import ReportedJob
from bee.model.options import parse_options
from bee.model.states import TaskStatus, Verdict
from bee.model.work import Outcome, Result, Stream
from bee.service.drafts import draft_jobs
from bee.service.submission import store
from bee.settings import Settings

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
        [draft] = draft_jobs([], options, Settings(), is_local=True)
        owner = self.database.run(organisations.named, organisation)
        job_id = self.database.run(store, draft, owner)
        self.database.run(job_states.start, [job_id])
        self.sql("UPDATE sources SET status = 'completed' WHERE job_id = :id", id=job_id)
        self.sql("UPDATE jobs SET robots = '', open_sources = 0 WHERE id = :id", id=job_id)
        self.sql(
            "UPDATE domains SET crawl_delay = :delay WHERE name = :host", delay=delay, host=host
        )
        return job_id

    def job(self, job_id, view=ReportedJob):
        return self.database.run(job_views.by_ids, view, [job_id])[0]

    def claim(self, job_id, count, lease=30):
        stream = Stream(job_id)
        claimed = self.database.run(claims.claim_next, {stream: count}, lease)
        return self.database.run(renewals.direct, claimed).get(stream, [])

    def record(self, job_id, works, result=WARMED, discoveries=None):
        batch = [
            Outcome(Stream(job_id), w.number, w.claim, result, discoveries, w.renewal)
            for w in works
        ]
        return self.database.run(recording.record, batch)
