"""`bee apply` and --site, judged by what the origin sees."""

import json
import time
from collections import Counter

import pytest

from tests.support.caches import Nginx
from tests.support.markup import urlset
from tests.support.releases import REFRESH, Origin, purged_varnish, refreshed_nginx, visit
from tests.support.site import Reply
from tests.support.waiting import eventually

KEPT = {"keep": True, "cooldown": 0}
HIT = {"X-Cache-Status": "HIT"}


def actions(steps):
    return {name: step["action"] for name, step in steps.items()}


def tasks_of(job):
    return {("/" + row.url.split("/", 3)[3], row.profile) for row in job.results()}


def paths_of(job):
    return {path for path, _ in tasks_of(job)}


def settled(job):
    def is_settled():
        now = job.status()
        return now.kept_since and not now.discovering and now.warm_percent == 100

    return eventually(is_settled, 60)


def test_applying_twice_changes_nothing_and_pruning_ends_only_its_own(agency, bee, make_site):
    shop, blog, other = (make_site() for _ in range(3))
    for one in (shop, blog, other):
        one.add_pages(1)
    by_hand = bee.warm(other.url, **KEPT), bee.add_schedule(other.url, cron="0 0 1 1 *")
    sites = {
        "shop": {"target": shop.url, **KEPT},
        "blog": {"target": blog.url, "cron": "0 0 1 1 *", "header": "X-Key: s3cret"},
        "spare": {"target": "https://spare.test"},
    }
    expected = {"shop": "created", "blog": "created", "spare": "unchanged"}
    assert actions(agency.apply("--dry-run", **sites)) == expected
    first = agency.apply()
    assert actions(first) == expected
    again = agency.apply()
    assert {*actions(again).values()} == {"unchanged"}
    assert again["shop"]["job_id"] == first["shop"]["job_id"]

    listed = agency.run("schedule", "list")[1]
    assert f"site blog: {blog.url}/ --header 'X-Key: (hidden)'" in listed
    assert "s3cret" not in listed + agency.run("schedule", "list", "--json")[1]
    sites["blog"]["tier"] = "low"
    assert agency.apply(**sites)["blog"]["changed"] == ["tier"]
    assert (bee.schedules()[0].id, bee.schedules()[0].tier) == (again["blog"]["schedule_id"], "low")

    assert actions(agency.apply(spare=sites["spare"]))["shop"] == "left"
    assert actions(agency.apply("--prune"))["shop"] == "ended"
    assert bee.job(first["shop"]["job_id"]).status().status == "cancelled"
    assert [one.id for one in bee.schedules()] == [by_hand[1].id]
    assert not by_hand[0].status().status.ended


def test_one_file_leaves_anothers_sites_alone(agency, monkeypatch):
    yearly = {"cron": "0 0 1 1 *"}
    agency.apply(shop={"target": "shop.test", **yearly})
    (agency.folder / "other").mkdir()
    agency.folder /= "other"
    monkeypatch.setenv("BEE_CONFIG", str(agency.folder / "bee.toml"))
    steps = agency.apply("--prune", blog={"target": "blog.test", **yearly})
    assert actions(steps) == {"blog": "created"}
    agency.write(shop={"target": "other.test", **yearly})
    status, _, errors = agency.run("apply")
    assert (status, "has a site of that name" in errors) == (2, True)


@pytest.mark.parametrize("still_there", [["blog"], ["shop", "blog"]])
def test_a_site_that_goes_to_another_file_takes_no_other_with_it(agency, monkeypatch, still_there):
    shop, blog = ({"target": f"{name}.test", "cron": "0 0 1 1 *"} for name in ("shop", "blog"))
    agency.apply(shop=shop, blog=blog)
    agency.write(**{name: {"shop": shop, "blog": blog}[name] for name in still_there})

    def pruned_in(folder, **sites):
        agency.folder /= folder
        agency.folder.mkdir()
        monkeypatch.setenv("BEE_CONFIG", str(agency.folder / "bee.toml"))
        return actions(agency.apply("--prune", **sites))

    expected = {"shop": "unchanged", "news": "created", "blog": "left"}
    assert pruned_in("other", shop=shop, news=blog) == expected
    assert actions(agency.apply("--prune")) == {"shop": "unchanged", "news": "unchanged"}
    (agency.folder / "bee.toml").unlink()
    assert pruned_in("its_next_checkout", shop=shop) == {"shop": "unchanged", "news": "ended"}


def test_pages_that_an_apply_adds_are_not_purged(agency, bee, site, running):
    origin, cache = Origin(site, pages=3), running(purged_varnish(site.url))
    site.serve("/named", "build-1 ")
    for path in (*origin.paths, "/named"):
        visit(cache.url + path)
    first, named = f"{cache.url}/p/0", f"{cache.url}/named"
    shop = {"target": cache.url, "purge": "http", "exclude": ["/p/2"], "page": [first], **KEPT}
    job = bee.job(agency.apply(shop=shop)["shop"]["job_id"])
    settled(job)
    site.requests.clear()
    for change, path in (({"page": [first, named]}, "/named"), ({"exclude": []}, "/p/2")):
        agency.apply(shop=(shop := shop | change))
        eventually(lambda path=path: path in paths_of(job))
        settled(job)
    assert site.page_requests == []


def test_new_options_take_effect_in_the_same_job_with_no_cold_gap(agency, bee, site, running):
    origin = Origin(site, pages=4)
    cache = running(refreshed_nginx(site.url))
    shop = {"target": cache.url, "refresh_header": REFRESH, **KEPT}
    job = bee.job(agency.apply(shop=shop)["shop"]["job_id"])
    settled(job)

    shop |= {"tier": "high", "concurrency": 2, "user_agent": "changed", "exclude": ["/p/3"]}
    shop["profile"] = ["mobile", "desktop"]
    step = agency.apply(shop=shop)["shop"]
    assert (step["action"], step["job_id"]) == ("updated", job.id)
    assert step["changed"] == ["concurrency", "exclude", "profile", "tier", "user_agent"]
    assert all(row.cache == "warmed" for row in job.results() if row.profile == "desktop")
    settled(job)
    eventually(lambda: Counter(one.user_agent for one in cache.log())["changed"] >= 2 + 6)
    assert tasks_of(job) == {(path, name) for path in origin.paths[:3] for name in shop["profile"]}
    assert job.status().tier == "high"
    assert agency.fleet.redis.hget(f"bee:job_queue:{job.id}", "queue").endswith("http.high")

    shop |= {"profile": ["desktop"], "exclude": []}
    agency.apply(shop=shop)
    eventually(lambda: tasks_of(job) == {(path, "desktop") for path in origin.paths})
    settled(job)
    misses = [seen.path for seen in site.page_requests if "x-refresh" not in seen.headers]
    assert not set(misses) & set(origin.paths[:3])
    assert [one.id for one in bee.jobs(domain=cache.url)] == [job.id]


def test_pages_follow_the_target_and_the_log_as_they_change(agency, bee, site):
    site.fallback = lambda seen: Reply(seen.path, 404 if "." in seen.path else 200, HIT)
    site.serve("/sitemap.xml", urlset(site.url, "/listed", "/both"))

    def visits(**counts):
        rows = "".join(f"/{path},{count}\n" for path, count in counts.items())
        (agency.folder / "views.csv").write_text(f"Page,Views\n{rows}")

    shop = {"target": site.url, "traffic": "views.*", **KEPT}
    visits(both=9, old=5)
    job = bee.job(agency.apply(shop=shop)["shop"]["job_id"])
    settled(job)
    assert paths_of(job) == {"/listed", "/both", "/old"}

    visits(new=7, listed=3)
    assert agency.apply()["shop"]["changed"] == ["traffic"]
    eventually(lambda: paths_of(job) == {"/listed", "/both", "/new"})
    settled(job)
    assert sorted(row.visits or 0 for row in job.results()) == [0, 3, 7]
    assert job.status().visits_warm_percent == 100
    for count in (4, 3):
        visits(new=7, listed=count)
        agency.apply()
    assert [note[:18] for note in job.status().notes if "Visits" in note] == ["Visits counted: 10"]

    agency.apply(shop=shop | {"max_pages": 1})
    assert (paths_of(job), job.status().visits_warm_percent) == ({"/new"}, 70)

    (agency.folder / "pages.txt").write_text(f"{site.url}/named")
    agency.apply(shop={"target": "pages.txt", **KEPT})
    eventually(lambda: paths_of(job) == {"/named"})
    assert job.status().visits_warm_percent is None


def test_max_pages_holds_for_a_list_and_for_a_new_target(agency, bee, site):
    site.fallback = lambda seen: Reply(seen.path, 404 if "." in seen.path else 200, HIT)
    site.serve("/sitemap.xml", urlset(site.url, "/x", "/y", "/z"))
    shop = {"page": [f"{site.url}/{name}" for name in "abc"], **KEPT}
    job = bee.job(agency.apply(shop=shop)["shop"]["job_id"])
    settled(job)
    agency.apply(shop=shop | {"max_pages": 2})
    assert paths_of(job) == {"/a", "/b"}
    agency.apply(shop={"target": site.url, "max_pages": 2, **KEPT})
    eventually(lambda: paths_of(job) == {"/x", "/y"}, 20)


def test_a_crawled_site_keeps_its_linked_pages_through_changes(agency, bee, site):
    for path, link in {"/": "/a", "/a": "/b", "/b": "/c", "/c": "/"}.items():
        site.serve_with(path, lambda _, link=link: Reply(f'<a href="{link}">x</a>', headers=HIT))
    views = agency.folder / "views.csv"
    views.write_text("Page,Views\n/,9\n/b,5\n/c,2")
    shop = {"target": site.url, "traffic": views.name, **KEPT}
    job = bee.job(agency.apply(shop=shop | {"follow_links": False})["shop"]["job_id"])
    settled(job)
    # The pages are looked at again before it turns out that there is no sitemap.
    site.serve_with("/sitemap.xml", lambda _: time.sleep(2) or Reply(status=404))
    agency.apply(shop=shop)
    eventually(lambda: "/a" in paths_of(job), 20)
    settled(job)

    site.serve("/sitemap.xml", status=404)
    rescanning = f"SELECT 1 FROM jobs WHERE id = '{job.id}' AND keeping->'is_rescanning' = 'true'"
    eventually(lambda: not agency.fleet.sql(rescanning))
    # As when every page was renewed between two readings.
    agency.fleet.sql(f"UPDATE jobs SET crawled_at = created_at WHERE id = '{job.id}'")
    views.write_text("Page,Views\n/,9\n/b,5")
    agency.apply()
    eventually(lambda: not agency.fleet.sql(rescanning))
    assert paths_of(job) == {"/", "/a", "/b", "/c"}


def test_a_change_in_the_first_pass_loses_no_page(agency, bee, site):
    site.add_pages(3)
    shop = {"target": site.url, "keep": True, "cooldown": 600, "concurrency": 1}
    job = bee.job(agency.apply(shop=shop)["shop"]["job_id"])
    eventually(lambda: site.requests)
    agency.apply(shop=shop | KEPT | {"profile": ["desktop", "mobile"]})
    assert job.wait(60).tasks["completed"] == 6


def test_a_site_that_changes_its_kind_or_has_ended_gets_one_new_job(agency, bee, site):
    site.add_pages(1)
    shop = {"target": site.url, **KEPT}
    first = bee.job(agency.apply(shop=shop)["shop"]["job_id"])
    first.cancel()
    second = bee.job(agency.apply()["shop"]["job_id"])
    assert not second.status().status.ended
    agency.apply(shop={"target": site.url, "cron": "0 0 1 1 *"})
    assert (second.status().status, len(bee.schedules())) == ("cancelled", 1)
    assert actions(agency.apply(shop={"target": site.url})) == {"shop": "ended"}
    assert bee.schedules() == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"teir": "high"}, "key teir: no such name; use tier"),
        ({"header": "X-Key: ${UNSET_HERE}"}, "key header: the variable UNSET_HERE is not set"),
        ({"header": "X-Key: ${KEY:-x}"}, "key header: write a variable as ${NAME}"),
        (
            {"tier": "${KEY}"},
            "key tier: should be 'ultra', 'high', 'medium' or 'low', not '${KEY}'",
        ),
        ({"target": "https://b.test:x/?${KEY}"}, "key target: 'https://b.test:x/?${KEY}"),
        ({"keep": True, "every": 60}, "key keep: cannot go with every or cron"),
        ({"cron": "daily"}, "key cron: needs five fields"),
        ({"traffic": "none.log"}, "key traffic: no file is named"),
        ({"target": []}, "key target: is missing"),
        ({"target": ["a.test", "b.test"]}, "key target: names 2 domains"),
        ({"profile": "tablet"}, "key profile: choose from"),
        ({"dry_run": True}, "key dry_run: a site cannot have it"),
    ],
)
def test_a_mistake_names_its_site_and_key_and_nothing_is_applied(
    agency, bee, monkeypatch, keys, message
):
    monkeypatch.setenv("KEY", "s3cret\\" * 50)  # Messages escape and shorten it.
    agency.write(good={"target": "good.test", "cron": "0 0 1 1 *"}, bad={"target": "b.test"} | keys)
    status, output, errors = agency.run("apply")
    assert (status, output, bee.schedules()) == (2, "", [])
    assert f"bee.toml, site bad, {message}" in errors
    assert "s3cret" not in errors


def test_a_site_gives_one_run_its_options_and_flags_overrule_them(
    agency, site, running, monkeypatch
):
    site.add_pages(2)
    cache = running(Nginx(site.url))
    (agency.folder / "headers.txt").write_text("X-From: file")
    monkeypatch.setenv("KEY", "s3cret")
    shop = {"target": cache.url, "header": ["@headers.txt", "X-Key: ${KEY} $${A}"], "tier": "low"}
    agency.write(shop=shop | KEPT | {"ttl": 60}, other={"target": "${UNSET_HERE}"})
    status, output, _ = agency.run("warm", "--site", "shop", "--tier", "high", "--json")
    [job] = json.loads(output)["jobs"]
    assert (status, job["site"], job["tier"], job["status"]) == (0, "shop", "high", "completed")
    sent = site.page_requests[0].headers
    assert (sent["x-from"], sent["x-key"]) == ("file", "s3cret ${A}")
    assert "choose from shop, other" in agency.run("warm", "--site", "shpo")[2]

    found = agency.run("status", "--domain", cache.url, "--status", "completed", "--json")[1]
    assert [one["id"] for one in json.loads(found)["jobs"]] == [job["id"]]
    assert "No such job." in agency.run("status", "--domain", cache.url, "--status", "failed")[1]
