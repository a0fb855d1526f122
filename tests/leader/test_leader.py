"""Tiers, control and explanations, with real workers."""

import json
import time

import pytest

from bee.jobs.encoding import encode_outcome
from bee.jobs.grants import FrontierClient
from bee.jobs.tasks import Outcome
from bee.leader import recorder
from bee.leader.leader import Leader
from bee.scheduler import priority_updates
from bee.scheduler.metrics import Metrics
from bee.scheduler.queues import JobQueue, PriorityUpdate
from bee.settings import Settings
from tests.support.records import WARMED
from tests.support.site import Reply
from tests.support.waiting import eventually


def started_between(site, start, end):
    return [seen.path for seen in site.requests if start < seen.started < end]


def busy_job(bee, site, **options):
    site.add_pages(3000)
    job = bee.warm(site.url, **{"cooldown": 0.02, "verify": False} | options)
    eventually(lambda: site.page_requests)
    return job


def test_no_other_tier_starts_a_request_while_ultra_runs(bee, make_site):
    other, urgent = make_site(), make_site(latency=0.05)
    urgent.add_pages(12)
    job = busy_job(bee, other, tier="high")
    ultra = bee.warm(urgent.url, tier="ultra")
    submitted = time.time()
    assert ultra.wait(60).status == "completed"
    ended = urgent.requests[-1].started
    assert len(started_between(other, submitted, ended)) <= 3, "only lanes already granted"
    eventually(lambda: started_between(other, ended, time.time()))
    assert job.status().status == "running"


@pytest.mark.parametrize("answer", [Reply("", 500), Reply("", 429, {"Retry-After": "600"})])
def test_ultra_lets_go_while_it_only_waits(bee, make_site, answer):
    other, urgent = make_site(), make_site()
    urgent.serve_with("/a", lambda _: answer)
    ultra = bee.warm(page=f"{urgent.url}/a", tier="ultra", retry_backoff=600)
    eventually(lambda: ultra.status().waiting["retry_backoff"])
    other.add_pages(2)
    assert bee.warm(other.url, tier="low", cooldown=0).wait(60).status == "completed"
    assert ultra.status().status == "running"


def test_a_preempted_job_says_so_and_runs_when_ultra_is_paused(bee, make_site):
    other, urgent = make_site(), make_site()
    job = busy_job(bee, other)
    ultra = busy_job(bee, urgent, tier="ultra")
    assert job.status().waiting["preempted"]
    assert "wait while an Ultra job has the fleet" in job.status().why
    ultra.pause()
    since = time.time()
    eventually(lambda: len(started_between(other, since, time.time())) > 3)


def test_past_its_maximum_ultra_is_only_served_first(own_fleet, make_site):
    fleet = own_fleet(ultra_max_seconds=0.5)
    fleet.start_worker()
    bee, other = fleet.client(), make_site()
    ultra = busy_job(bee, make_site(), tier="ultra")
    other.add_pages(2)
    assert bee.warm(other.url, cooldown=0).wait(60).status == "completed"
    assert ultra.status().status == "running"


@pytest.mark.parametrize("action", ["pause", "cancel"])
def test_no_request_starts_after_a_pause_or_a_cancel(bee, site, action):
    job = busy_job(bee, site)
    getattr(job, action)()
    stopped = time.time()
    eventually(lambda: not job.status().consumers)
    time.sleep(2)  # Longer than any countdown.
    assert len(started_between(site, stopped, time.time())) <= 3, "only lanes already granted"
    tasks = job.status().tasks
    # An ended job is fixed, so a cancel leaves out the answers that were still on their way.
    in_flight = range(4) if action == "cancel" else [0]
    assert len(site.page_requests) - tasks["completed"] in in_flight
    assert tasks["completed"] + tasks["waiting" if action == "pause" else "skipped"] == 3000


def test_a_resumed_job_requests_each_page_once(bee, site):
    paths = site.add_pages(60)
    job = bee.warm(site.url, cooldown=0.05, verify=False)
    eventually(lambda: site.page_requests)
    job.pause()
    job.resume()
    assert job.wait(60).tasks["completed"] == 60
    assert sorted(seen.path for seen in site.page_requests) == sorted(paths)


@pytest.mark.long
def test_with_one_consumer_every_tier_is_served_and_high_the_most(own_fleet, make_site):
    fleet = own_fleet(max_consumers=1)
    fleet.start_worker()
    sites = {tier: make_site(latency=0.02) for tier in ("high", "medium", "low")}
    for tier, site in sites.items():
        busy_job(fleet.client(), site, tier=tier, cooldown=0)
    since = time.time()
    time.sleep(10)  # Ten rotations, which is one whole round of 70/20/10.
    eventually(lambda: all(started_between(s, since, time.time()) for s in sites.values()), 60)
    high, medium, low = (len(started_between(s, since, time.time())) for s in sites.values())
    assert high > max(medium, low)


def test_tiers_that_meet_on_a_domain_share_its_lanes_by_weight(bee, site):
    site.add_pages(1000)
    high, low = (bee.warm(site.url, tier=tier, cooldown=0.1) for tier in ("high", "low"))
    eventually(lambda: low.status().tasks["completed"] >= 12, 60)
    assert high.status().tasks["completed"] > 2 * 12


@pytest.mark.long
def test_why_names_the_crawl_delay_and_status_shows_the_fleet(fleet, bee, site):
    site.serve("/robots.txt", "User-agent: *\nCrawl-delay: 10")
    job = bee.warm(page=[f"{site.url}/{n}" for n in range(200)], tier="low")
    eventually(lambda: job.status().waiting["domain_delay"] == 200)
    why = fleet.run("why", job.id).stdout
    assert f"pages wait on {site.domain}'s Crawl-delay of 10 s; about 3" in why
    eventually(lambda: bee.fleet().tiers["low"].backlog)
    status = json.loads(fleet.run("status", "--json").stdout)["fleet"]
    assert status["tiers"]["low"]["target_percent"] == 10
    assert status["tiers"]["low"]["consumers"] >= 1
    assert status["waiting"]["domain_delay"]["tasks"] >= 198
    assert "database connections" in fleet.run("status").stdout


def test_pages_go_in_order_of_priority(bee, site):
    priorities = {"/low": 0.1, "/plain": "", "/top": 0.9, "/": 0.2}
    entries = (
        f"<url><loc>{site.url}{p}</loc><priority>{n}</priority></url>"
        for p, n in priorities.items()
    )
    site.fallback = lambda _: Reply()
    site.serve("/sitemap.xml", f"<urlset>{''.join(entries)}</urlset>")
    bee.warm(site.url, concurrency=1, cooldown=0, verify=False).wait(60)
    assert [seen.path for seen in site.page_requests] == ["/", "/top", "/plain", "/low"]


def test_priority_updates_are_in_no_process_and_the_highest_stands(records):
    job = records.add_job(3)
    for priority in (0.9, 0.7):
        priority_updates.add(records.store, [PriorityUpdate(job, 4, priority)])
    assert recorder.write_priorities(records.store, records.database) == 1
    [first] = records.claim(job, 1)
    assert (first.url, first.priority) == ("https://example.test/2", pytest.approx(0.9))
    assert priority_updates.count(records.store) == 0


def test_the_leader_does_not_rest_on_results_that_a_full_batch_left_behind(records):
    frontier = FrontierClient(records.store, "leader", 30, lambda booking: None)
    frontier.wait_for_wakeup = lambda seconds: False
    leader = Leader(Settings(), frontier, records.database, Metrics())
    eventually(lambda: leader.round() == 0)

    job = records.add_job(1500)
    for work in records.claim(job, 2000):
        outcome = Outcome(JobQueue(job), work.number, work.claim, WARMED)
        records.store.redis.xadd("bee:outbox", {"outcome": encode_outcome(outcome)})
    statuses_at_rest = []
    frontier.wait_for_wakeup = lambda seconds: statuses_at_rest.append(records.job(job).status)
    eventually(lambda: leader.round() == 0 and statuses_at_rest)
    assert statuses_at_rest == ["completed"]
