"""Alerts and metrics of named sites, with a real beat."""

import json

import pytest
from prometheus_client import generate_latest

from bee.client.servers import Servers
from bee.maintenance.passes import Maintenance
from bee.settings import load_settings
from bee.sites.alert_state import AlertState, observe
from bee.web.monitoring import SiteCollector
from tests.support.caches import Nginx
from tests.support.site import Reply
from tests.support.waiting import eventually

SHORT = {"Cache-Control": "public, max-age=2"}


def test_a_kept_and_a_scheduled_site_each_go_cold_once_and_recover_once(
    own_fleet, agency_of, make_site, running
):
    # Beat is patient, so a renewal that comes late on a busy machine raises no alert.
    fleet, hook = own_fleet(alert_seconds=3600), make_site()
    fleet.start_beat(), fleet.start_worker()
    agency, origins = agency_of(fleet), {"shop": make_site(), "blog": make_site()}
    refusals = [Reply(status=500)]
    hook.serve_with(
        "/", lambda seen: refusals.pop() if b".cold" in seen.body and refusals else Reply()
    )
    caches = {name: running(Nginx(origin.url)) for name, origin in origins.items()}

    def serve(status):
        for origin in origins.values():
            origin.serve("/a", "a", headers={"Cache-Control": "max-age=600"})
            origin.serve("/b", "b", status, SHORT)

    serve(200)
    shared = {"min_warm": 90, "webhook": hook.url, "cooldown": 0, "retries": 0}
    pages = {name: [f"{cache.url}/a", f"{cache.url}/b"] for name, cache in caches.items()}
    agency.apply(
        shop={"page": pages["shop"], "keep": True, **shared},
        blog={"page": pages["blog"], "every": 2, **shared},
    )
    servers = Servers(settings := load_settings(alert_seconds=1))
    passes = Maintenance(*servers.unchecked(), settings)

    def posted(kind):
        passes.alerts()  # Beat would take ten seconds.
        bodies = [json.loads(seen.body) for seen in list(hook.requests) if seen.status == 200]
        return sorted((one for one in bodies if one["type"] == kind), key=lambda one: one["site"])

    def metrics():
        return generate_latest(SiteCollector(*servers.unchecked())).decode()

    eventually(lambda: metrics().count("bee_site_warm_ratio{") == 2)
    serve(500)
    eventually(lambda: agency.run("sites")[1].count("HTTP 500") == 2, 60, 0.2)
    eventually(lambda: len(posted("site.cold")) >= 2, 60, 0.2)
    assert 'bee_site_warm_ratio{organisation="default",site="blog"} 0.5' in metrics()
    serve(200)
    eventually(lambda: len(posted("site.warm")) >= 2, 90, 0.2)
    cold, warm = posted("site.cold"), posted("site.warm")
    servers.close()
    assert [one["site"] for one in cold] == [one["site"] for one in warm] == ["blog", "shop"]
    for alert in cold:
        [cause] = alert["causes"]
        assert alert["examples"][-1] == cause["example"] == pages[alert["site"]][1]
        assert all(
            part in alert["text"] for part in ("is cold", "HTTP 500", cause["example"], "log")
        )
    assert not refusals


def test_a_run_from_before_min_warm_was_set_is_judged_by_the_new_mark(agency, bee, site):
    site.serve("/a", headers={"X-Cache-Status": "HIT"})
    blog = {"page": f"{site.url}/a", "cron": "0 0 1 1 *"}
    schedule = agency.apply(blog=blog)["blog"]["schedule_id"]
    run = bee.warm(page=blog["page"]).wait(60)
    agency.fleet.sql(f"UPDATE jobs SET schedule_id = {schedule} WHERE id = '{run.id}'")
    agency.apply(blog=blog | {"min_warm": 90, "webhook": site.url})
    assert agency.run("maintain", "alerts")[1].strip() == "Alerts queued: 0."


def flips(states, periods, to_recover):
    watch, count = AlertState(), 0
    for is_warm in states:
        watch, before = observe(watch, is_warm, periods, to_recover), watch
        count += watch.is_cold != before.is_cold
    return count, watch


@pytest.mark.parametrize("cold", [1, 4, 30])
@pytest.mark.parametrize("warm", [1, 7, 30])
def test_a_site_that_swings_for_a_day_raises_few_alerts(cold, warm):
    day = ([False] * cold + [True] * warm) * (8640 // (cold + warm))
    assert flips(day, 1 / 3, 2)[0] <= 7


def test_a_dip_is_no_alert_but_being_mostly_cold_is():
    assert flips([False, False, True, True, True] * 100, 1 / 3, 2)[0] == 0
    assert flips([False, False, True] * 100, 1 / 3, 2)[0] == 1


def test_runs_that_pass_and_fail_in_turn_stay_cold_and_a_steady_site_is_forgiven():
    assert flips([False, True] * 50, 1, 1)[0] == 3
    count, watch = flips([False, True] * 50 + [True] * 50 + [False, True], 1, 1)
    assert (count, watch.is_cold) == (6, False)
