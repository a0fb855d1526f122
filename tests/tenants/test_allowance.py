import pytest

from bee import Bee, NotAllowed, RateLimited
from tests.support.web import create_organisation

LATER = {"at": "2100-01-01T00:00Z"}


def test_engines_cost_one_two_and_five_and_the_operator_pays_nothing(own_fleet):
    fleet = own_fleet()
    create_organisation(fleet, "acme", "--rate-limit", 8, "--rate-window", 86400)
    with Bee(fleet.database_url, fleet.redis_url, organisation="acme") as acme:
        for engine in ("stealth", "browser", "http"):
            acme.warm("http://127.0.0.1:1", engine=engine, **LATER)
        with pytest.raises(RateLimited) as refusal:
            acme.warm("http://127.0.0.1:1", **LATER)
        fleet.client().warm("http://127.0.0.1:1", tier="ultra", concurrency=50, **LATER)
        assert (len(acme.jobs()), len(fleet.client().jobs())) == (3, 4)
    assert 10_000 < refusal.value.retry_after <= 10_800


def test_the_end_of_its_credits_stops_an_organisations_jobs(fleet, make_site):
    sites = make_site(), make_site()
    for site in sites:
        site.add_pages(20)
    create_organisation(fleet, "metered", "--credits", 7, "--min-cooldown", 0)
    with Bee(fleet.database_url, fleet.redis_url, organisation="metered") as bee:
        summaries = [
            job.wait(60) for job in bee.warm_many([s.url for s in sites], cooldown=0, verify=False)
        ]
        with pytest.raises(NotAllowed, match="credits"):
            bee.warm(sites[0].url)
    assert {summary.reason for summary in summaries} == {"The page credits of metered are spent."}
    assert sum(len(site.page_requests) for site in sites) == 7


def test_a_repeat_is_free_and_a_retry_is_not(fleet, site):
    site.serve("/", status=500)
    create_organisation(fleet, "frugal", "--rate-limit", 1, "--rate-window", 86400)
    with Bee(fleet.database_url, fleet.redis_url, organisation="frugal") as bee:
        job = bee.warm(page=site.url, retries=0, idempotency_key="k")
        assert bee.warm(page=site.url, idempotency_key="k").id == job.id
        job.wait(60)
        with pytest.raises(RateLimited):
            job.retry_dead_letters()
        assert len(bee.dead_letters()) == 1
