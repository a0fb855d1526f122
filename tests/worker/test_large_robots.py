"""However large and many the robots.txt files, they share a fixed room and a share of time."""

from bee.discovery.robots import Robots
from bee.jobs.job_views import WorkerJob
from bee.worker.hosts import HostRules
from bee.worker.robots_cache import RobotsCache

LARGE = "User-agent: *\n" + "".join(f"Disallow: /*p*/*{n}x*y\n" for n in range(40_000))
LARGE += "Disallow: /*/1$\n"


def rules_of(records, cache, text, host):
    job = records.add_job(1, host)
    records.sql("UPDATE jobs SET robots = :text WHERE id = :id", text=text, id=job)
    return HostRules(records.job(job, WorkerJob), records.database, records.frontier, cache)


def test_rules_that_lost_their_room_are_read_again(records):
    cache = RobotsCache(size=1)
    as_0_1_stored_it, as_now = LARGE, Robots(LARGE).text
    for text in (as_0_1_stored_it, as_now):
        rules = rules_of(records, cache, text, "a.test")
        assert not rules.first.allows("https://a.test/p/1")
        records.sql("UPDATE jobs SET robots = ''")
        assert rules.first.allows("https://a.test/p/1")  # So the job itself had kept no copy.


def test_a_job_waits_for_the_time_that_its_rules_took_and_no_other_does(records):
    cache = RobotsCache(share_of_time=1e-9)
    costly = rules_of(records, cache, Robots(LARGE).text, "a.test")
    plain = rules_of(records, cache, "User-agent: *\nDisallow: /a", "b.test")
    costly.first.allows("https://a.test/p/" + "".join(f"{n}x" for n in range(1500)))
    assert costly.of("https://a.test/") is None
    assert costly.cooldown_left > plain.cooldown_left == 0
    assert not plain.of("https://b.test/a").allows("https://b.test/a")
    assert plain.of("https://b.test/")


def test_jobs_under_large_files_finish_and_obey_them(bee, make_site):
    sites = [make_site() for _ in range(3)]
    for site in sites:
        site.add_pages(4)
        site.serve("/robots.txt", LARGE)
    for job in bee.warm_many([site.url for site in sites], cooldown=0, verify=False):
        assert job.wait(60).tasks["skipped"] == 1
    for site in sites:
        assert sorted(seen.path for seen in site.page_requests) == ["/p/0", "/p/2", "/p/3"]
