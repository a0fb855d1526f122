"""What a release is put through, so that it writes a data set."""

import signal
import threading
from contextlib import closing

import psutil
import psycopg2

from tests.release.installation import source_of
from tests.release.origin import AUTH, HEADER, HIT, REFRESH
from tests.support.site import Reply
from tests.support.waiting import eventually
from tests.support.web import Client

SECRETS = ("--auth", AUTH, "--header", ": ".join(HEADER))
SITES = """
[sites.shop]
target = "{url}/kept/sitemap.xml"
keep = true
retries = 0
traffic = ["access.log"]
refresh_header = ["{refresh}"]
min_warm = 95
webhook = "{url}/alert"

[sites.blog]
target = "{url}/daily/sitemap.xml"
every = 86400
concurrency = "auto"
"""
VISIT = '192.0.2.1 - - [29/Dec/2026:10:00:00 +0000] "GET {} HTTP/1.1" 200 9 "-" "Mozilla/5.0"\n'


def play(bee, source, site, api_url, redis):
    """Leave no process behind but the API, and return the keys, the jobs' ids and the files."""
    keys = _make_organisations(bee)
    worker = bee.spawn("worker")
    assert source_of(psutil.Process(worker.pid)) == source
    jobs = _end_jobs(bee, site, Client(api_url, keys["acme"])) | {"paused": _pause_a_job(bee, site)}
    files = {
        "bee.toml": SITES.format(url=site.url, refresh=": ".join(REFRESH)),
        "access.log": "".join(map(VISIT.format, ["/kept/0"] * 3 + ["/kept/1"])),
    }
    jobs["kept"] = _apply_sites(bee, site, files)
    jobs["interrupted"] = _kill_in_mid_job(bee, worker, site, redis)
    _leave_work_for_later(bee, site, Client(api_url, keys["globex"]), redis)
    return {"keys": keys, "jobs": jobs, "files": files}


def _make_organisations(bee):
    bounds = ("--max-tier", "ultra", "--min-cooldown", 0, "--credits", 1000, "--rate-limit", 50)
    keys = {
        "acme": bee.json("org", "create", "acme", *bounds)["api_key"],
        "revoked": bee.json("org", "add-key", "acme")["api_key"],
        "globex": bee.json("org", "create", "globex")["api_key"],
        "default": bee.json("org", "add-key", "default")["api_key"],
    }
    bee.text("org", "revoke-key", "acme", keys["revoked"])
    return keys


def _end_jobs(bee, site, api):
    """No beat runs, so the webhook stays due."""
    answers = iter([{"X-Cache": "MISS"}])
    site.serve_with("/done/0", lambda _: Reply("Warmed", headers=next(answers, HIT)))
    site.serve("/done/1", headers={"X-Cache": "MISS", "Cache-Control": "no-store"})
    site.serve("/done/2", status=301, headers={"Location": "/moved"})
    site.serve("/done/3", status=404)
    site.serve("/broken/500", status=500)
    site.serve_with("/broken/garbage", lambda _: Reply(b"Not HTTP\r\n\r\n", raw=True))
    for path in ("/late/1", "/late/2", "/cancelled/1", "/cancelled/2"):
        site.serve(path, headers=HIT, delay=5)

    def post(**body):
        answer = api.post("/v1/jobs", json=body)
        assert answer.status_code == 201, answer.text
        return answer.json()["id"]

    def ended(job):
        bee.run("wait", job)
        return job

    done = {"profile": ["desktop", "mobile"], "min_warm": 50, "idempotency_key": "deploy-1"}
    broken = [f"--page={site.url}{path}" for path in ("/broken/500", "/broken/garbage", "/private")]
    once_more = ("--retries", 1, "--retry-backoff", 0.1)
    one_lane = ("--concurrency", 1)  # So that these jobs end with a page unreached.
    jobs = {
        "completed": ended(
            post(target=f"{site.url}/done/sitemap.xml", webhook=f"{site.url}/hook", **done)
        ),
        "failed": ended(bee.submit(f"{site.url}/late/sitemap.xml", "--deadline", 3, *one_lane)),
        "cancelled": bee.submit(f"{site.url}/cancelled/sitemap.xml", "--tier", "low", *one_lane),
    }
    eventually(lambda: _tasks(bee, jobs["cancelled"])["completed"])
    bee.text("cancel", jobs["cancelled"])
    jobs["with_dead_letters"] = ended(bee.submit(*broken, *once_more, *SECRETS, "--org", "acme"))
    return jobs


def _pause_a_job(bee, site):
    go_on = threading.Event()
    site.serve_with("/paused/2", lambda _: go_on.wait(60) and Reply(headers=HIT))
    options = ("--follow-links", "--concurrency", 1, "--tier", "high", *SECRETS)
    job = bee.submit(f"{site.url}/paused/sitemap.xml", *options)
    eventually(lambda: any(seen.path == "/paused/2" for seen in site.requests))
    bee.text("pause", job)
    go_on.set()
    eventually(lambda: _tasks(bee, job)["completed"] == 3)
    return job


def _apply_sites(bee, site, files):
    """A kept site that has gone cold. No beat runs, so its alert stays due."""
    site.serve("/kept/1", status=500)
    for name, text in files.items():
        (bee.folder / name).write_text(text)
    [job] = [one["job_id"] for one in bee.json("apply")["sites"] if one["job_id"]]
    bee.run("wait", job)
    bee.text("maintain", "sample")
    eventually(lambda: bee.run("maintain", "alerts").stdout.startswith("Alerts queued: 1"), 60)
    return job


def _kill_in_mid_job(bee, worker, site, redis):
    site.serve("/interrupted/3", delay=60)
    job = bee.submit(f"{site.url}/interrupted/sitemap.xml", "--cooldown", 0.8)
    eventually(lambda: _tasks(bee, job)["completed"] >= 2)

    def is_caught():
        worker.send_signal(signal.SIGSTOP)
        wanted = ("*buffer*", "*booked*", "*unacked*")
        outboxes = redis.keys("*outbox")
        if all(map(redis.keys, wanted)) and sum(map(redis.xlen, outboxes)) >= 2:
            return True
        worker.send_signal(signal.SIGCONT)
        return False

    # While the table is locked, results gather in the outbox.
    with closing(psycopg2.connect(bee.env["BEE_DATABASE_URL"])) as connection:
        connection.cursor().execute("SET search_path = bee, public; LOCK tasks IN EXCLUSIVE MODE")
        eventually(is_caught)
        worker.kill()
        worker.wait()
    return job


def _leave_work_for_later(bee, site, api, redis):
    """Two schedules that are due, a submission in the broker, and beat's messages."""
    target = f"{site.url}/scheduled/sitemap.xml"
    body = {"target": target, "every": 86400, "header": [": ".join(HEADER)]}
    assert api.post("/v1/schedules", json=body).status_code == 201
    cron = ("--cron", "* * * * *", "--timezone", "Europe/Berlin")
    bee.text("schedule", "add", "--page", f"{site.url}/by-cron", *cron)
    bee.send_by_celery(target=f"{site.url}/sent")
    beat = bee.spawn("beat")
    eventually(lambda: sum(map(redis.llen, redis.scan_iter("*maintenance", _type="list"))) >= 2)
    beat.kill()
    beat.wait()


def _tasks(bee, job):
    return bee.json("status", job)["jobs"][0]["tasks"]
