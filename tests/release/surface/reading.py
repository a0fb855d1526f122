"""A Bee's public surface, read by using it. The same code reads a release and today's Bee."""

import csv
import json
import signal
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.parser import text_string_to_metric_families

from tests.release.installation import CHECKOUT, Installation
from tests.release.surface.routes import read_routes
from tests.release.surface.samples import options_for
from tests.release.surface.shapes import shape_of
from tests.support.fleet import LOGIN
from tests.support.site import Reply, Site
from tests.support.waiting import eventually
from tests.support.web import Client, serving

_HIT = {"X-Cache": "HIT", "Vary": "Accept-Encoding"}


def read_surface(folder, database_url, redis_url, **settings):
    """The database must be empty."""
    with (
        Site() as site,
        Installation(folder, database_url=database_url, redis_url=redis_url, **settings) as bee,
    ):
        exits = {"no schema": bee.run("status").returncode}
        bee.text("migrate")
        bee.spawn("worker")
        bee.spawn("beat")
        organisation = bee.json("org", "create", "acme", "--credits", 100)
        with (
            serving(bee, "api") as url,
            Client(url, organisation["api_key"]) as api,
        ):
            eventually(lambda: api.get("/health").ok, 60)
            warmed = _warm_a_page_of_each_kind(bee, site)
            job_id = json.loads(warmed.stdout)["jobs"][0]["id"]
            printed = {
                "warm": json.loads(warmed.stdout),
                "org create": organisation,
                "schedule add": bee.json("schedule", "add", site.url, "--cron", "0 0 29 2 *"),
            }
            return {
                "json": shape_of(printed | _printed(bee, site, job_id)),
                "csv": next(csv.reader(bee.text("report", job_id, "--format=csv").splitlines())),
                "doctor": _doctor(bee),
                "webhook": _webhook(site),
                "http": read_routes(api.get("/openapi.json").json()),
                "answers": _answers(api, job_id),
                "metrics": _metrics(api),
                **_inside(bee, site, job_id),
                "bee.submit_job": _submitted(bee, site, api),
                "exit statuses": exits | {"page failed": warmed.returncode} | _exits(bee, site),
            }


def _warm_a_page_of_each_kind(bee, site):
    """So that no list is empty, and few values are null."""
    site.add_pages(5)
    answers = iter([{"X-Cache": "MISS"}])
    site.serve_with("/p/0", lambda _: Reply("Warmed", headers=next(answers, _HIT)))
    site.serve("/p/1", headers=_HIT)
    site.serve("/p/2", status=301, headers={"Location": "/p/1"})
    site.serve("/p/3", status=500)
    site.serve("/hook")
    options = ("--exclude", "/p/4", "--retries", 0, "--webhook", f"{site.url}/hook")
    return bee.run("warm", site.url, "--cooldown", 0, *options, "--json")


def _printed(bee, site, job_id):
    (bee.folder / "bee.toml").write_text(f'[sites.sample]\ntarget = "{site.url}"\nevery = 60')
    commands = {
        "apply --dry-run": ("apply", "--dry-run", "--json"),
        "diff": ("diff", job_id, job_id, "--json"),
        "warm --dry-run": ("warm", site.url, "--dry-run", "--json"),
        "wait": ("wait", job_id, "--json"),
        "wait, cut short": ("wait", "0" * 12, "--json"),
        "status": ("status", "--json"),
        "report": ("report", job_id, "--broken", "--format=jsonl"),
        "dead-letters list": ("dead-letters", "list", "--json"),
        "dead-letters show": ("dead-letters", "show", 1, "--json"),
        "schedule list": ("schedule", "list", "--json"),
        "org show": ("org", "show", "acme", "--json"),
        "org list": ("org", "list", "--json"),
    }
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda arguments: bee.run(*arguments), commands.values())
    return {name: json.loads(run.stdout or "{}") for name, run in zip(commands, runs, strict=True)}


def _doctor(bee):
    found = json.loads(bee.run("doctor", "--json").stdout)
    return {"json": shape_of(found), "choices": [check["name"] for check in found["checks"]]}


def _webhook(site):
    [seen, *_] = eventually(lambda: [seen for seen in site.requests if seen.path == "/hook"])
    body = json.loads(seen.body)
    return {
        "method": seen.method,
        "headers": {"choices": [name for name in seen.headers if name.startswith("webhook-")]},
        "type": body["type"],
        "json": shape_of(body),
    }


def _answers(api, job_id):
    """What /openapi.json leaves out."""
    answers = {
        "health": api.get("/health"),
        "bad input": api.post("/v1/jobs", json={}),
        "unknown id": api.get(f"/v1/jobs/{job_id}"),
        "wrong key": api.get("/v1/jobs", headers={"Authorization": "Bearer wrong"}),
    }
    pages = ("/", f"/jobs/{job_id}", f"/jobs/{job_id}/report.html")
    return {
        **{name: [one.status_code, shape_of(one.json())] for name, one in answers.items()},
        **{page.replace(job_id, "{}"): api.get(page, auth=LOGIN).status_code for page in pages},
        "HEAD /health": api.head("/health").status_code,
    }


def _metrics(api):
    # A worker hands in its counts with its heartbeat.
    eventually(lambda: "bee_errors_total{" in api.get("/metrics").text)
    found = {}
    for family in text_string_to_metric_families(api.get("/metrics").text):
        labels = {}
        for sample in family.samples:
            for name, value in sample.labels.items():
                labels.setdefault(name, set()).add(value)
        found[family.name] = {
            "type": family.type,
            "labels": {name: {"choices": sorted(values)} for name, values in labels.items()},
        }
    return found


def _inside(bee, site, job_id):
    # At the end of the path, so that the checkout gives `tests` and not `bee`.
    code = (
        f"import runpy, sys; sys.path.append({str(CHECKOUT)!r}); "
        "runpy.run_module('tests.release.surface.inside', run_name='__main__')"
    )
    return json.loads(bee.python("-c", code, site.url, job_id))


def _submitted(bee, site, api):
    """One message with every option that an organisation may give together."""
    left_out = (
        *("dry_run", "ignore_robots", "proxy", "resolve", "connect_to", "ca_bundle", "purge"),
        *("keep", "ttl", "site", "traffic", "column", "base"),
    )
    options = {name: value for name, value in options_for(site.url).items() if name not in left_out}
    bee.send_by_celery(target=site.url, organisation="acme", **options)
    [job] = eventually(lambda: api.get("/v1/jobs").json()["jobs"])
    return {key: job[key] for key in ("organisation", "tier", "min_warm", "status")}


def _exits(bee, site):
    exits = {
        "done": bee.run("warm", f"{site.url}/p/1").returncode,
        "bad usage": bee.run("warm", "--no-such-option").returncode,
        "unknown id": bee.run("why", "0" * 12).returncode,
        "gate missed": bee.run("warm", f"{site.url}/nothing", "--min-warm", 100).returncode,
    }
    for stop in (signal.SIGINT, signal.SIGTERM):
        path = f"/{stop.name}"
        site.serve(path, delay=60)
        command = bee.spawn("warm", site.url + path)
        eventually(lambda path=path: any(seen.path == path for seen in site.requests))
        command.send_signal(stop)
        exits[stop.name] = command.wait(60)
    return exits
