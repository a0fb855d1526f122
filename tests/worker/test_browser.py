"""The browser engines, in real Chromium."""

import json
from urllib.parse import unquote

import psutil
import pytest
import requests

from bee import Bee, NoWorker, Unavailable
from bee.cache.profiles import AGENTS
from tests.support.caches import Varnish
from tests.support.markup import moved
from tests.support.site import Reply
from tests.support.waiting import eventually

SCRIPT = {"Content-Type": "text/javascript"}


def warm(bee, target=None, **options):
    job = bee.warm(target, **{"engine": "browser", "cooldown": 0, "retries": 0} | options)
    job.wait(120)
    return {"/" + row.url.split("/", 3)[3]: row for row in job.results()}


def is_hit(url, agent=AGENTS["chrome"]):
    return " " in requests.get(url, headers={"User-Agent": agent}, timeout=10).headers["X-Varnish"]


def browser_processes(worker):
    return psutil.Process(worker.pid).children(recursive=True)


def has_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_what_only_a_script_names_is_warmed_where_http_leaves_it_cold(bee, site):
    site.serve("/", "<body><script src=/app.js></script>")
    site.serve("/app.js", "import('/chu' + 'nk.js')", headers=SCRIPT)
    site.serve(
        "/chunk.js",
        "fetch('/api'); document.body.innerHTML = '<a href=/made>x</a>'",
        headers=SCRIPT,
    )
    site.serve("/api", "{}"), site.serve("/made", "<script src=/app.js></script>")
    with Varnish(site.url) as cache:
        assert list(warm(bee, cache.url, engine="http", assets=True)) == ["/", "/app.js"]
        assert "/chunk.js" not in [seen.path for seen in site.requests]
        rows = warm(bee, cache.url)
        assert all(is_hit(cache.url + path) for path in ("/chunk.js", "/api", "/made"))
    assert {path: row.cache for path, row in rows.items()} == {
        **dict.fromkeys(("/", "/app.js"), "already_warm"),
        **dict.fromkeys(("/chunk.js", "/api", "/made"), "warmed"),
    }


def test_stealth_warms_the_copy_that_people_get(bee, site):
    tell = "[navigator.webdriver, navigator.userAgent, navigator.userAgentData.brands, innerWidth]"
    site.serve(
        "/",
        f"<script>fetch('/?' + JSON.stringify({tell}))</script>",
    )
    with Varnish(site.url) as cache:
        assert warm(bee, page=cache.url, engine="stealth")["/"].cache == "warmed"
        assert is_hit(f"{cache.url}/")
    [told] = [seen for seen in site.requests if seen.path.startswith("/?")]
    webdriver, agent, brands, width = json.loads(unquote(told.path[2:]))
    assert (webdriver, agent, width) == (False, AGENTS["chrome"], 1920)
    assert "Headless" not in str(brands)
    assert "Google Chrome" in told.headers["sec-ch-ua"]


def test_only_gets_in_scope_leave_the_browser_and_each_takes_a_lane(bee, make_site):
    site, other, allowed = make_site(latency=0.03), make_site(), make_site()
    site.serve("/robots.txt", "User-agent: *\nDisallow: /secret")
    site.serve(
        "/worker.js",
        f"fetch('/from-worker'); fetch('{other.url}/w');new WebSocket('ws://{other.domain}')",
        headers=SCRIPT,
    )
    moved(site, "/out", f"{other.url}/redirected"), moved(site, "/in", "/target")
    site.serve(
        "/",
        f"""<link rel=preconnect href={other.url}><link rel=prefetch href={other.url}/prefetch>
        {"".join(f"<img src=/{n}.png>" for n in range(8))}<img src=/out><img src=/in>
        <img src=/secret><img src={other.url}/pixel><iframe src={other.url}/frame></iframe>
        <img src={allowed.url}/font><script>document.cookie = 'a=1';
        fetch('/post', {{method: 'POST'}}); navigator.sendBeacon('/beacon');
        new Worker('/worker.js'); new SharedWorker('/worker.js'); open('{other.url}/popup');
        new WebSocket('ws://{other.domain}'); new WebSocket('ws://{site.domain}/socket');
        alert('hello')</script>""",
    )
    rows = warm(
        bee,
        page=site.url,
        concurrency=2,
        cooldown=0.05,
        allow_host=allowed.domain,
        header="X-Key: k",
    )
    asked = {seen.path for seen in site.requests}
    assert (rows["/"].status, rows["/secret"].reason, other.requests) == ("completed", "robots", [])
    assert asked >= {"/7.png", "/target", "/from-worker"}
    assert not asked & {"/secret", "/post", "/beacon", "/socket"}
    assert [(seen.path, "x-key" in seen.headers) for seen in allowed.requests] == [("/font", False)]
    for seen in site.requests:
        assert "cookie" not in seen.headers
        assert len([r for r in site.requests if r.started <= seen.started < r.ended + 0.049]) <= 2


@pytest.mark.parametrize(
    "reply",
    [
        Reply("", 403, {"cf-mitigated": "challenge"}),
        Reply("<title>Just a moment...</title><script src=/solve>", 503),
    ],
)
def test_a_challenge_is_reported_and_not_attempted(bee, site, reply):
    site.serve_with("/", lambda _: reply)
    row = warm(bee, page=site.url, engine="stealth", retries=3)["/"]
    assert (row.status, len(site.page_requests)) == ("failed", 1)
    assert row.reason.startswith("blocked")
    assert "--header" in row.reason


def test_a_page_whose_script_fails_once_is_rendered_again(bee, site):
    answers = [Reply("fetch('/data')", headers=SCRIPT), Reply("", 500)]
    site.serve("/", "<script src=/app.js></script>"), site.serve("/data")
    site.serve_with("/app.js", lambda _: answers.pop() if answers[1:] else answers[0])
    rows = warm(bee, page=site.url, retries=1, retry_backoff=0)
    assert (list(rows), rows["/"].attempts) == (["/", "/app.js", "/data"], 2)


@pytest.mark.long
def test_an_endless_script_costs_only_its_own_page(bee, site):
    site.serve("/spin", "<script>while (true) {}</script>"), site.serve("/fine", "<p>")
    rows = warm(bee, page=[f"{site.url}/spin", f"{site.url}/fine"], request_timeout=5)
    assert (rows["/spin"].reason, rows["/fine"].status) == (
        "in the browser, the page stopped answering",
        "completed",
    )


@pytest.mark.long
def test_a_crash_costs_a_retry_and_no_chromium_outlives_its_worker(own_fleet, site):
    fleet, crashes = own_fleet(), [True]
    worker = fleet.start_worker()

    def crash_once(_):
        for process in browser_processes(worker) if crashes and crashes.pop() else ():
            if "chrom" in process.name():
                process.kill()
        return Reply()

    site.serve("/", "<img src=/trigger>")
    site.serve_with("/trigger", crash_once)
    row = warm(fleet.client(), page=site.url, retries=1, retry_backoff=0)["/"]
    assert (row.status, row.attempts) == ("completed", 2)
    processes = browser_processes(worker)
    assert len(processes) > 2
    worker.kill()
    eventually(lambda: all(map(has_gone, processes)))


@pytest.mark.long
def test_an_open_page_gives_way_to_a_pause_without_using_an_attempt(bee, site):
    site.fallback = lambda _: Reply("", headers={"Content-Type": "image/png"})
    site.serve("/", "".join(f"<img src=/{n}.png>" for n in range(30)))
    job = bee.warm(page=site.url, engine="browser", retries=0)
    eventually(lambda: len(site.page_requests) > 2, 60)
    job.pause()
    eventually(lambda: not job.status().consumers)
    assert len(site.page_requests) < 31
    job.resume()
    assert job.wait(120).tasks["completed"] == 31
    assert next(job.results()).attempts == 1


@pytest.mark.long
def test_a_missing_worker_or_chromium_is_told_with_its_remedy(own_fleet, site, monkeypatch):
    fleet = own_fleet()
    fleet.start_worker(engines="http")
    site.add_pages(1)
    ultra = fleet.client().warm(site.url, engine="stealth", tier="ultra")
    with pytest.raises(NoWorker, match="bee worker --engines stealth"):
        ultra.wait(0)
    assert fleet.client().warm(site.url).wait(60).status == "completed", "Ultra has let go"
    run = fleet.run("worker", "--engines", "http,browser", env={"chromium": "/nowhere"})
    assert (run.returncode, "apt-get install chromium" in run.stderr) == (3, True)
    monkeypatch.setattr("bee.worker.browser.availability.find_spec", lambda _: None)
    with pytest.raises(Unavailable, match=r"pip install"):
        Bee().warm(site.url, engine="browser")
