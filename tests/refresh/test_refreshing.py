"""`bee refresh` behind real caches. The judge is every page in the cache against the origin's."""

import json
import signal
import time

import pytest
import requests
import sqlalchemy as sa

from bee import InvalidInput, NotFound
from bee.refresh import calls
from bee.testing import FakeBee
from tests.support.blog import Blog
from tests.support.releases import REFRESH, refreshed_nginx, refreshed_varnish
from tests.support.waiting import eventually
from tests.support.web import Client, serving

BY_DEVICE = "proxy_cache_key $request_uri$device;"


@pytest.fixture
def blog(site):
    return Blog(site)


@pytest.fixture
def keep(request, blog, running):
    def start(bee=None, make_cache=refreshed_nginx, **options):
        cache, bee = running(make_cache(blog.site.url)), bee or request.getfixturevalue("bee")
        job = bee.warm(cache.url, keep=True, cooldown=0, refresh_header=REFRESH, **options)
        assert job.wait(120).warm_percent == 100
        blog.site.requests.clear(), blog.site.probes.clear()
        return cache, job

    return start


def rename(blog, old, new):
    blog.posts = {new if slug == old else slug: post for slug, post in blog.posts.items()}


EDITS = {
    "its text": (lambda blog: blog.posts["post-20"].update(text="New"), "/post-20/"),
    "its title": (lambda blog: blog.posts["post-20"].update(title="New"), "/post-20/"),
    "its topic": (lambda blog: blog.posts["post-20"].update(topic=0), "/post-20/"),
    "unpublished": (lambda blog: blog.posts.pop("post-20"), "/post-20/"),
    "a new post": (
        lambda blog: blog.posts.update(new={"title": "N", "text": "", "topic": 7}),
        "/new/",
    ),
    "a move": (lambda blog: rename(blog, "post-20", "moved"), "/moved/"),
    "the tagline": (lambda blog: setattr(blog, "tagline", "New"), "/post-20/"),
}
IN_CI = ("its topic", "a move", "the tagline")


@pytest.mark.parametrize(
    "make_cache", [refreshed_nginx, pytest.param(refreshed_varnish, marks=pytest.mark.long)]
)
@pytest.mark.parametrize(
    "edit",
    [pytest.param(edit, marks=[pytest.mark.long] * (edit not in IN_CI)) for edit in EDITS],
)
def test_no_page_is_left_old(bee, blog, keep, edit, make_cache):
    (cache, _), before = keep(make_cache=make_cache), blog.pages()
    change, path = EDITS[edit]
    change(blog)
    now = blog.pages()
    changed = {one for one in {*before, *now} if before.get(one) != now.get(one)}
    job = bee.refresh(cache.url + path)
    summary, renders = job.wait(120), blog.renders().total()
    assert blog.old_pages(cache, before) == []
    assert (summary.status, summary.tasks["failed"], summary.changed) == (
        "completed",
        0,
        len(changed),
    )
    assert renders <= len(changed) + 25
    named = {row.url.removeprefix(cache.url) for row in job.results() if row.reason == "changed"}
    assert named == changed & now.keys()


def test_phones_get_the_edit_and_the_kept_job_gets_the_new_page(bee, blog, keep):
    (cache, kept), before = (
        keep(make_cache=lambda url: refreshed_nginx(url, BY_DEVICE)),
        blog.pages(),
    )
    EDITS["a new post"][0](blog)
    summary = bee.refresh([cache.url + "/new/"]).wait(120)
    assert blog.old_pages(cache, before, "mobile") == []
    assert summary.notes[0].startswith("Pages that changed: ")
    eventually(lambda: cache.url + "/new/" in {row.url for row in kept.results()})
    assert [job.id for job in bee.jobs(domain=cache.domain)] == [kept.id]


def test_a_burst_is_merged_and_loses_no_edit(bee, blog, keep):
    (cache, _), before, jobs = keep(), blog.pages(), []
    for n in range(30):
        blog.posts[f"post-{n % 25}"]["title"] = f"Edit {n}"
        jobs.append(bee.refresh(f"{cache.url}/post-{n % 25}/"))
        time.sleep(0.03)
    assert {
        summary.tasks["failed"] + summary.cache["not_warming"]
        for summary in (job.wait(120) for job in jobs)
    } == {0}
    renders = blog.renders()
    assert blog.old_pages(cache, before) == []
    assert renders.total() <= 2 * len(renders)
    assert len({job.id for job in jobs}) < 15


@pytest.mark.long
def test_a_slow_answer_does_not_undo_a_later_edit(bee, blog, keep):
    (cache, _), before = keep(), blog.pages()
    blog.posts["post-20"]["text"], blog.delays["/post-20/"] = "First", 9
    first = bee.refresh(cache.url + "/post-20/")
    eventually(lambda: not blog.delays)
    blog.posts["post-20"]["text"] = "Second"
    bee.refresh(cache.url + "/post-20/").wait(120), first.wait(120)
    assert blog.old_pages(cache, before) == []


@pytest.mark.long
def test_a_slow_renewal_does_not_undo_an_edit(bee, fleet, blog, keep):
    (cache, _), before = keep(), blog.pages()
    blog.delays["/post-20/"] = 6
    fleet.sql(
        """UPDATE tasks SET due_at = now(), memory = memory || '{"refreshes": true}'
           WHERE (job_id, number) IN (SELECT job_id, number FROM pages WHERE url = :url)""",
        url=cache.url + "/post-20/",
    )
    eventually(lambda: not blog.delays)
    blog.posts["post-20"]["text"] = "New"
    bee.refresh(cache.url + "/post-20/").wait(120)
    eventually(
        lambda: any(seen.ended - seen.started > 5 for seen in blog.site.requests if seen.ended)
    )
    eventually(lambda: blog.old_pages(cache, before) == [], 30, 1)


@pytest.mark.long
@pytest.mark.parametrize("path", ["/post-20/", "/topic/2/page/3/"])
def test_a_page_that_a_refresh_left_old_is_cold_until_it_is_replaced(bee, blog, keep, path):
    (cache, kept), before = keep(retries=0), blog.pages()
    blog.posts["post-20"]["title"] = "New"
    blog.site.serve(
        path, status=404 if "post" in path else 500, headers={"Cache-Control": "no-store"}
    )
    bee.refresh(cache.url + "/post-20/").wait(120)
    asked = len(blog.site.requests)
    eventually(lambda: [row.url for row in kept.results("not_warm")] == [cache.url + path])
    time.sleep(12)  # Past its next try, which finds the old copy again.
    assert [row.url for row in kept.results("not_warm")] == [cache.url + path]
    assert len(blog.site.requests) - asked < 15
    [site] = bee.sites(cache.domain)
    assert (site.state, "old copy" in site.cause) == ("cold", True)
    assert any("proxy_cache_valid" in note for note in kept.status().notes) == ("post" in path)
    if "topic" in path:
        blog.site.serve_with(path, blog.site.fallback)
        eventually(lambda: blog.old_pages(cache, before) == [], 90, 1)


@pytest.mark.long
def test_a_redirect_that_is_not_stored_still_leads_to_the_lists(bee, blog, keep):
    (cache, kept), before = keep(), blog.pages()
    rename(blog, "post-20", "moved")
    blog.moved["/post-20/"] = "/moved/"
    summary = bee.refresh(cache.url + "/moved/").wait(120)
    assert blog.old_pages(cache, before) == ["/post-20/"]
    assert "proxy_cache_valid 301" in " ".join(summary.notes)
    eventually(lambda: cache.url + "/post-20/" in {row.url for row in kept.results("not_warm")})


@pytest.mark.long
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_shared_job_running(bee, fleet, blog, keep, sent):
    (cache, _), before = keep(), blog.pages()
    blog.posts["post-20"]["title"], blog.delays["/post-20/"] = "New", 2
    command = fleet.spawn("refresh", cache.url + "/post-20/", "--json")
    eventually(lambda: not blog.delays)
    command.send_signal(sent)
    [job] = json.loads(command.communicate(timeout=30)[0])["jobs"]
    assert bee.job(job["id"]).wait(60).status == "completed"
    assert blog.old_pages(cache, before) == []


def test_an_edit_that_a_renewal_delivers_first_still_reaches_its_lists(fleet, bee, blog, keep):
    (cache, kept), before = keep(), blog.pages()

    def call_that_waits(connection):
        job_id = calls.request(connection, "default", [cache.url + "/post-20/"], None)
        connection.execute(
            sa.text("UPDATE jobs SET status = 'paused' WHERE id = :id"), {"id": job_id}
        )
        return job_id

    job = bee.job(fleet.database.run(call_that_waits))
    blog.posts["post-20"]["topic"] = 0
    changed = {path for path, page in blog.pages().items() if page != before.get(path)}
    its_task = """job_id = :job AND claim IS NULL AND number = (
        SELECT number FROM pages WHERE job_id = :job AND url LIKE '%/post-20/')"""
    with_header = """memory = memory || '{"refreshes": true}'"""
    renew = f"UPDATE tasks SET due_at = now(), {with_header} WHERE {its_task}"
    eventually(lambda: fleet.sql(renew, job=kept.id) or blog.renders()["/post-20/"], interval=0.5)
    eventually(
        lambda: fleet.sql(f"SELECT 1 FROM tasks WHERE due_at > now() AND {its_task}", job=kept.id)
    )

    job.resume()

    assert job.wait(120).changed == len(changed)
    assert blog.old_pages(cache, before) == []


def test_a_broken_origin_leaves_the_copies_and_the_edit_follows_the_repair(bee, blog, keep):
    (cache, _), before = keep(retries=0), blog.pages()
    blog.is_broken = True
    assert bee.refresh(cache.url + "/post-20/").wait(120).status == "failed"
    assert blog.old_pages(cache, before) == []
    blog.posts["post-20"]["title"], blog.is_broken = "New", False
    eventually(lambda: blog.old_pages(cache, before) == [], 90, 1)


@pytest.mark.long
def test_a_call_survives_a_kill_and_a_flush_and_a_lastmod_is_a_call(own_fleet, blog, keep):
    fleet = own_fleet(reread_seconds=3, lease_seconds=3)
    worker, blog.lastmods = fleet.start_worker(), {"post-30": "2020-01-01"}
    (cache, _), before = keep(fleet.client()), blog.pages()
    worker.kill()
    blog.posts["post-20"]["title"] = "New"
    job = fleet.client().refresh(cache.url + "/post-20/")
    fleet.redis.flushall(), fleet.start_worker()
    assert job.wait(120).changed == 3
    blog.posts["post-30"]["title"], blog.lastmods["post-30"] = "New", "2021-01-01"
    eventually(lambda: blog.old_pages(cache, before) == [], 90, 1)


def test_what_cannot_be_refreshed_says_what_to_set_up(bee, blog, running):
    url = running(refreshed_nginx(blog.site.url)).url
    with pytest.raises(NotFound, match="bee apply"):
        bee.refresh(url + "/a")
    bee.warm(page=url + "/", keep=True)
    with pytest.raises(InvalidInput, match="give it `refresh_header` or `purge`"):
        bee.refresh(url + "/a")
    for bad, cause in {"/a": "needs the site's name", "ftp://a.test/": "page"}.items():
        for client in (bee, FakeBee()):
            with pytest.raises(InvalidInput, match=cause):
                client.refresh(bad)


def test_a_scheduled_site_is_refreshed_by_command_and_by_a_key_that_can_do_no_more(
    agency, blog, running
):
    cache, fleet = running(refreshed_nginx(blog.site.url)), agency.fleet
    options = {"target": cache.url, "refresh_header": REFRESH, "cooldown": 0, "min_warm": 100}
    agency.apply(news=options | {"cron": "0 4 1 1 *"})
    assert agency.run("warm", "--site", "news")[0] == 0
    before = blog.pages()
    blog.posts["post-20"]["title"] = "New"
    status, output, _ = agency.run("refresh", "/post-20/", "--site", "news", "--json")
    [job] = json.loads(output)["jobs"]
    assert (status, job["changed"], job["gate_passed"]) == (0, 3, None)
    assert (
        "is not a page of news" in agency.run("refresh", "http://other.test/", "--site", "news")[2]
    )

    key = json.loads(agency.run("org", "add-key", "default", "--site", "news", "--json")[1])[
        "api_key"
    ]
    with serving(fleet, "api") as url, Client(url, key) as api:
        blog.posts["post-21"]["title"] = "New"
        accepted = api.post("/v1/refresh", json={"page": [cache.url + "/post-21/"]})
        assert accepted.status_code == 202
        assert api.post("/v1/refresh", json={"page": "/", "site": "shop"}).status_code == 403
        assert api.get("/v1/jobs").status_code == api.post("/v1/jobs", json={}).status_code == 403
        assert requests.post(url + "/v1/refresh", json={"page": "/"}).status_code == 401
    fleet.client().job(accepted.json()["id"]).wait(60)
    assert blog.old_pages(cache, before) == []
