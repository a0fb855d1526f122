"""How each site is, why, and what Bee did for it."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from bee import NotFound
from bee.sites import history
from bee.sites.history import SCALES, Entry
from tests.support.caches import Nginx
from tests.support.releases import REFRESH, refreshed_nginx
from tests.support.site import Reply
from tests.support.waiting import eventually

HIT = {"X-Cache-Status": "HIT"}
LONG = {"Cache-Control": "max-age=3600"}
NEVER = "0 4 29 2 *"


def listed(agency, *name):
    status, output, errors = agency.run("sites", *name, "--json")
    assert status == 0, errors
    return {one["name"]: one for one in json.loads(output)["sites"]}


def test_every_site_is_listed_the_worst_first_with_its_cause(agency, make_site):
    sites = {name: make_site() for name in ("good", "partly", "down", "unread", "silent", "lost")}
    for name, site in sites.items():
        site.serve("/a", headers=None if name == "silent" else HIT)
    sites["down"].fallback = lambda seen: Reply(status=404 if "." in seen.path else 500)
    sites["unread"].serve("/robots.txt", "Sitemap: /1.xml\nSitemap: /2.xml")
    sites["unread"].serve(
        "/1.xml", f"<urlset><url><loc>{sites['unread'].url}/a</loc></url></urlset>"
    )
    kept = {"keep": True, "cooldown": 0}
    agency.apply(
        good={"page": f"{sites['good'].url}/a", **kept},
        partly={
            "page": [f"{sites['partly'].url}/{p}" for p in "ab"],
            "cron": NEVER,
            "min_warm": 80,
        },
        down={"page": f"{sites['down'].url}/b", **kept},
        unread={"target": sites["unread"].url, **kept},
        silent={"page": f"{sites['silent'].url}/a", **kept},
        lost={"page": f"{sites['lost'].url}/b", **kept},
        later={"target": "later.test", "cron": NEVER},
        staging={"page": f"{sites['good'].url}/a"},
    )
    assert listed(agency)["staging"]["advice"] == "`bee warm --site staging` runs it."
    agency.run("warm", "--site", "staging")
    agency.run("warm", "--site", "staging", "--page", f"{sites['good'].url}/missing")
    agency.run("warm", "--site", "staging", "--include", "/none")
    [run] = json.loads(agency.run("warm", "--site", "partly", "--json")[1])["jobs"]
    agency.fleet.sql(
        "UPDATE jobs SET schedule_id = (SELECT schedule_id FROM sites WHERE name = site)"
        " WHERE id = :id",
        id=run["id"],
    )
    eventually(lambda: all(one["state"] != "starting" for one in listed(agency).values()))
    found = {name: one for name, one in listed(agency).items() if name}
    assert [(name, one["mode"], one["state"]) for name, one in found.items()] == [
        ("down", "keep", "cold"),
        ("lost", "keep", "cold"),
        ("partly", "schedule", "cold"),
        ("unread", "keep", "cold"),
        ("later", "schedule", "unknown"),
        ("silent", "keep", "unknown"),
        ("good", "keep", "warm"),
        ("staging", "manual", "warm"),
    ]
    causes = {"down": "HTTP 500", "lost": "HTTP 404", "partly": "1 page fails: HTTP 404"}
    causes |= {"unread": "2.xml was not read", "later": "not run yet", "silent": "no header"}
    assert [name for name, part in causes.items() if part not in found[name]["cause"]] == []
    assert (found["good"]["cause"], found["partly"]["warm_percent"]) == (None, 50)
    assert found["later"]["next_at"] > found["good"]["next_at"] >= found["good"]["checked_at"]
    assert "    1 page fails: HTTP 404" in agency.run("sites")[1]

    agency.apply(good={"page": f"{sites['good'].url}/a", **kept})
    assert "staging" not in listed(agency)


def test_the_cause_is_the_present_one(agency, bee, site, running):
    site.fallback = lambda _: Reply(headers=LONG | {"Set-Cookie": "a=b"})
    url = running(Nginx(site.url)).url
    job = bee.warm(page=[f"{url}/{n}" for n in range(3)], keep=True, cooldown=0)
    job.wait(60)
    [before] = bee.sites(url.removeprefix("http://"))
    assert (before.name, before.state, "session" in before.advice) == (None, "cold", True)
    site.fallback = lambda _: Reply(status=500)
    agency.fleet.sql("UPDATE tasks SET due_at = now() WHERE job_id = :id", id=job.id)
    eventually(lambda: bee.sites(before.domain)[0].cause.startswith("3 pages fail: HTTP 500"))
    assert "cookie" not in " ".join([*job.status().notes, bee.sites(before.domain)[0].advice])
    with pytest.raises(NotFound, match="bee sites"):
        bee.sites("none\0")


def test_history_counts_what_the_origin_rendered_and_outlasts_an_apply(agency, bee, site, running):
    site.fallback = lambda seen: Reply(seen.path, headers=LONG)
    url = running(refreshed_nginx(site.url)).url
    shop = {"page": [f"{url}/{n}" for n in range(5)], "refresh_header": REFRESH, "cooldown": 0}
    bee.job(agency.apply(shop=shop | {"keep": True})["shop"]["job_id"]).wait(60)
    agency.run("warm", "--site", "shop")
    refresh = bee.refresh("/1", site="shop").wait(60)
    eventually(lambda: bee.sites("shop")[0].state == "warm")  # The refresh has added the home page.
    for _ in range(2):
        agency.run("maintain", "sample")
    agency.apply(shop=shop | {"cron": NEVER})
    periods = listed(agency, "shop")["shop"]["history"]
    assert periods["day"] == periods["year"]
    day = periods["day"]
    assert (day["deploys"], day["refreshes"], day["warm_time_percent"]) == (1, 1, 100)
    assert day["rendered"] == 5 + 5 + refresh.cache["warmed"]
    assert day["render_seconds"] > 0


def test_a_year_is_rolled_up_and_a_gap_is_no_zero(database):
    now = datetime.now(UTC)
    ago = [timedelta(minutes=minutes) for minutes in range(0, 3000, 5) if not 120 < minutes < 240]
    ago += [timedelta(hours=hours) for hours in range(51, 24 * 400)]
    entries = [Entry("a", now - age, 60, 30, percent=0) for age in ago]
    database.run(history.add, entries), database.run(history.delete_old)
    with database.transaction() as connection:
        rows = connection.exec_driver_sql("SELECT count(*) FROM history").scalar()
    assert rows <= 290 + 722 + 367
    day = database.run(history.points, ["a"], SCALES["day"])["a"]
    assert [(one.is_watched, one.mean) for one in (day[-12], day[-36])] == [
        (True, 0),
        (False, None),
    ]
    periods = database.run(history.periods, "a", "keep")
    assert {one.warm_time_percent for one in periods.values()} == {50}
