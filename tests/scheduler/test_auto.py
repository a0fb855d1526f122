"""--concurrency auto behind a real cache, judged by the origin's log."""

import threading
import time

import pytest

from bee import InvalidInput
from tests.support.caches import Nginx, Varnish
from tests.support.releases import visit
from tests.support.site import Reply
from tests.support.waiting import eventually


def test_it_outgrows_the_default_stops_at_the_origins_limit_and_says_so(fleet, site, running):
    workers = threading.Semaphore(5)

    def render(_):
        with workers:
            time.sleep(0.1)
        return Reply()

    paths = site.add_pages(300)
    for path in paths:
        site.serve_with(path, render)
    cache = running(Nginx(site.url))
    run = fleet.run("warm", cache.url, "--concurrency", "auto", "--include", "/p/*")
    assert "300 of 300 proven warm" in run.stdout
    assert "limited by the origin" in run.stdout
    assert sorted(seen.path for seen in site.page_requests) == sorted(paths)
    assert 3 < site.peak_concurrency() < 20


def test_misses_are_timed_and_hits_are_not(warm, site, running, fleet):
    cache, site.latency = running(Nginx(site.url)), 0.1
    pages = [cache.url + path for path in site.add_pages(30)]
    assert "too few" not in warm(page=pages, concurrency="auto")[0].pace
    fleet.redis.delete(*fleet.redis.keys("bee:pace:*"))
    # With no cooldown, a job of hits may end before the leader has looked at its pace.
    assert "too few" in warm(page=pages, concurrency="auto", cooldown=0.1)[0].pace


@pytest.mark.long
def test_stale_answers_do_not_let_the_caches_own_fetches_flood_the_origin(warm, site, running):
    def page(_):
        lifetime = 600 if site.latency else 1
        return Reply(headers={"Cache-Control": f"max-age={lifetime}, stale-while-revalidate=600"})

    site.fallback, cache = page, running(Varnish(site.url))
    pages = [f"{cache.url}/p/{number}" for number in range(40)]
    for url in pages:
        visit(url)
    time.sleep(2.1)
    site.latency = 0.5
    summary, _ = warm(page=pages, concurrency="auto")
    assert site.peak_concurrency() <= 12
    assert (summary.warm_percent, "stale answers" in summary.pace) == (100, True)


def test_a_crawl_delay_holds_and_bee_why_names_it(bee, site):
    site.add_pages(3)
    site.serve("/robots.txt", "User-agent: *\nCrawl-delay: 0.3")
    job = bee.warm(site.url, concurrency="auto", verify=False)
    eventually(lambda: "limited by a Crawl-delay" in job.status().why)
    assert job.wait(60).pace.startswith("The pace was one request at a time, limited by a Crawl")
    assert min(site.gaps()) >= 0.3


@pytest.mark.parametrize("given", ["fast", 0, 101, 2.5])
def test_another_value_is_refused_with_the_choices(bee, given):
    with pytest.raises(InvalidInput, match="must be auto, or a whole number from 1 to 100"):
        bee.warm("http://127.0.0.1:1", concurrency=given)
