"""A kept job reads its sources again, moved by hand."""

import json
import time

import pytest

from bee.discovery.found import Found, Kind
from bee.jobs import admission, counters, job_rows
from bee.jobs.ending_reasons import ROBOTS
from bee.jobs.job_views import WorkerJob
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Discoveries, Result
from bee.keep import rescans
from bee.worker.hosts import HostRules
from bee.worker.robots_cache import RobotsCache
from tests.support.records import WARMED

SITE = "https://example.test"


class Kept:
    """A job of one named page, after its first pass."""

    def __init__(self, records):
        self.records, self.id = records, records.add_job(1, keep=True)
        self.visit()

    def sql(self, query, **values):
        return self.records.sql(query, job=self.id, **values)

    def change(self, write):
        def locked(connection):
            with counters.locked(connection, [self.id]) as by_id:
                write(connection, by_id[self.id])

        self.records.database.run(locked)

    def visit(self, result=WARMED, links=()):
        """The named page, whose links count only if it was told to read them."""
        self.sql("UPDATE tasks SET due_at = now() WHERE job_id = :job AND due_at IS NOT NULL")
        for work in self.records.claim(self.id, 100):
            if work.url != f"{SITE}/0":
                self.records.record(self.id, [work], WARMED)
            elif work.reads_links:
                found = Discoveries([Found(SITE + to, 0, Kind.CRAWL, 1, work.url) for to in links])
                self.records.record(self.id, [work], result, found)
            else:
                self.records.record(self.id, [work], result)

    def begin(self):
        self.records.database.run(rescans.begin, [self.id])

    def read(self, sitemap, *paths, kind=Kind.SITEMAP):
        pages = admission.keyed([Found(SITE + to, 0, found_on=SITE + sitemap) for to in paths])

        def write(connection, counts):
            admission.add_sources(connection, counts, [SITE + sitemap], kind)
            admission.admit_listed(connection, counts, pages)
            rescans.note_listed(connection, counts, pages)
            counts.listed = True

        self.change(write)

    def finish(self, failed=None):
        self.sql(
            """UPDATE sources SET status = CASE WHEN url = :url THEN 'failed' ELSE 'completed' END
               WHERE job_id = :job AND status = 'pending'""",
            url=f"{SITE}{failed}",
        )
        self.sql("UPDATE jobs SET open_sources = 0 WHERE id = :job")
        self.records.database.run(rescans.finish, [self.id])

    def paths(self, table="pages", rows="true"):
        found = self.sql(f"SELECT url FROM {table} WHERE job_id = :job AND {rows}")
        return sorted(url.removeprefix(SITE) for (url,) in found)


@pytest.fixture
def kept(records):
    return Kept(records)


def test_reading_the_same_sitemap_again_uses_up_no_numbers(kept):
    def numbers_after_a_reading():
        kept.begin(), kept.read("/map.xml", "/a", "/b"), kept.finish()
        return kept.sql("""SELECT last_number, (SELECT max(number) FROM sources WHERE job_id = id)
                           FROM jobs WHERE id = :job""")

    assert numbers_after_a_reading() == numbers_after_a_reading()


def test_a_guessed_sitemap_that_failed_once_is_read_again(kept):
    kept.begin(), kept.read("/sitemap.xml", "/a", kind=Kind.GUESS), kept.finish()
    kept.begin(), kept.finish(failed="/sitemap.xml")
    kept.begin()
    assert kept.paths("sources", "status = 'pending'") == ["/robots.txt", "/sitemap.xml"]


def test_no_page_leaves_because_robots_txt_failed(kept):
    kept.begin(), kept.read("/feed", "/a", kind=Kind.PROBE), kept.read("/named.xml", "/b")
    kept.finish()
    kept.begin(), kept.read("/feed", "/a", kind=Kind.PROBE), kept.finish(failed="/robots.txt")
    assert kept.paths() == ["/0", "/a", "/b"]


def test_a_page_that_leaves_takes_its_tasks_with_it(kept):
    kept.begin(), kept.read("/named.xml", "/a", "/b"), kept.finish()
    kept.begin(), kept.read("/named.xml", "/b"), kept.finish()
    assert kept.paths() == ["/0", "/b"]
    numbers = "SELECT number FROM {} WHERE job_id = :job ORDER BY number"
    assert kept.sql(numbers.format("tasks")) == kept.sql(numbers.format("pages"))


def test_no_page_leaves_because_the_one_that_links_to_it_failed_for_a_moment(kept):
    kept.begin(), kept.finish(), kept.visit(links=["/a"]), kept.visit()
    kept.begin(), kept.finish()
    kept.begin(), kept.finish()
    kept.visit(Result(TaskStatus.FAILED, http_status=503, failed_at=time.time()))
    kept.visit(links=["/a"])
    kept.begin(), kept.finish()
    assert kept.paths() == ["/0", "/a"]


def test_a_target_that_was_a_sitemap_is_read_again_as_one(kept):
    kept.sql("UPDATE jobs SET spec = spec || :spec", spec=json.dumps({"probes": [f"{SITE}/feed"]}))
    kept.begin(), kept.read("/feed", "/a", kind=Kind.PROBE), kept.read("/child.xml", "/b")
    kept.change(lambda *held: rescans.note_sitemap(*held, f"{SITE}/feed"))
    kept.finish(), kept.begin()
    assert kept.paths("sources", "kind = 'sitemap' AND status = 'pending'") == ["/feed"]


def test_rules_that_a_worker_took_up_during_a_reading_do_not_outlast_it(kept, records):
    def allows():
        config = records.job(kept.id, WorkerJob)
        return HostRules(config, records.database, records.frontier, cache).first.allows(SITE + "/")

    cache = RobotsCache()
    kept.begin()
    assert allows()
    records.database.run(job_rows.store_robots, kept.id, "User-agent: *\nDisallow: /")
    assert not allows()


def test_a_forbidden_page_is_tried_soon_after_robots_txt_changes(kept):
    def is_due_soon_after(text):
        kept.change(lambda *held: rescans.note_robots(*held, text))
        return kept.sql("SELECT due_at < now() + '5 minutes' FROM tasks") == [(True,)]

    for _ in range(5):
        kept.visit(Result(TaskStatus.SKIPPED, ROBOTS))
    assert (is_due_soon_after(""), is_due_soon_after("User-agent: *\nAllow: /")) == (False, True)


def test_a_guessed_sitemap_that_fails_keeps_its_pages_beside_a_whole_one(records):
    job = Kept(records)
    job.read("/sitemap.xml", "/a", kind=Kind.GUESS), job.finish(), job.begin()
    job.read("/other.xml", "/b"), job.finish(failed="/sitemap.xml")
    assert job.sql("SELECT count(*) FROM pages WHERE job_id = :job") == [(3,)]
