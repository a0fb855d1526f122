"""Health, metrics, alerts, Flower, and the compose file's commands."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from celery import Celery
from prometheus_client.parser import text_string_to_metric_families

from tests.support.fleet import BEE, Fleet
from tests.support.site import free_port
from tests.support.waiting import eventually
from tests.support.web import Client, serving

ROOT = Path(__file__).parents[2]


def test_health_and_metrics_are_the_whole_fleets(own_fleet, site):
    fleet = own_fleet()
    site.serve(site.add_pages(40)[0], status=404)
    with serving(fleet, "api") as url:
        api = Client(url)
        assert api.get("/health").status_code == 503
        fleet.start_worker(), fleet.start_worker()
        fleet.client().warm(site.url, tier="high", cooldown=0.02, verify=False).wait(60)
        eventually(lambda: 'duration_seconds_count{engine="http"} 40.0' in api.get("/metrics").text)
        health, metrics = api.get("/health"), api.get("/metrics").text
        fleet.redis_server.kill()
        assert api.get("/health").status_code == 503
    queue = health.json()["queues"]["http.high"]
    assert (health.status_code, health.json()["workers"]) == (200, 2)
    assert (queue["completed_last_hour"], queue["failed_last_hour"]) == (39, 1)
    assert queue["mean_processing_ms"] > 0
    samples = [s for family in text_string_to_metric_families(metrics) for s in family.samples]
    assert sum(s.value for s in samples if s.name == "bee_pages_total") == 40
    alerted_on = set(re.findall(r"bee_\w+", (ROOT / "deploy/alerts.yml").read_text()))
    assert alerted_on <= {sample.name for sample in samples} | set(
        re.findall(r"bee_site\w+", metrics)
    )
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)


def test_the_alert_rules_fire_for_trouble_and_only_for_trouble():
    cases = Path(__file__).with_name("alert_cases.yml")
    run = subprocess.run(
        ["promtool", "test", "rules", cases], capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.long
def test_the_compose_files_commands_run_a_job_that_flower_shows(postgres, redis_url, site):
    """As plain processes, on loopback, each passing its own health check."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    ports = {"8400": str(free_port()), "5555": str(free_port())}
    variables = services["worker"]["environment"].items()
    settings = {name: value for name, value in variables if "${" not in value} | {
        "BEE_DATABASE_URL": (database_url := postgres.create_database()),
        "BEE_REDIS_URL": redis_url,
        "BEE_CELERY_CONFIG": ROOT / "celeryconfig.py",
        "BEE_LOGIN": "admin:sesame",
        "BEE_API_PORT": ports["8400"],
        "BEE_FLOWER_PORT": ports["5555"],
        "PATH": f"{Path(BEE).parent}:{os.environ['PATH']}",
    }

    def here(words):
        text = json.dumps(words).replace("0.0.0.0", "127.0.0.1").replace("$$", "$")
        return json.loads(re.sub("8400|5555", lambda port: ports[port[0]], text))

    def is_healthy(name):
        kind, *command = here(services[name]["healthcheck"]["test"])
        options = {"env": fleet.env, "cwd": fleet.folder, "capture_output": True}
        return (
            subprocess.run(command, shell=kind == "CMD-SHELL", check=False, **options).returncode
            == 0
        )

    with Fleet(database_url, redis_url, **settings) as fleet:
        assert fleet.run(*services["migrate"]["command"][1:]).returncode == 0
        parts = {
            name: fleet.spawn(*here(services[name]["command"])[1:])
            for name in ("worker", "beat", "api", "flower")
        }
        for name in parts:
            eventually(lambda name=name: is_healthy(name), 90)

        flower = Client(f"http://127.0.0.1:{ports['5555']}")
        flower.auth = None
        assert flower.get("/api/tasks").status_code == 401
        assert flower.get("/metrics").status_code == 401
        flower.auth = ("admin", "sesame")
        assert "flower_" in flower.get("/metrics").text
        site.add_pages(500)
        with Celery(broker=redis_url, set_as_current=False) as app:
            arguments = {"target": site.url, "tier": "high", "auth": "user:hunter2"}
            app.send_task("bee.submit_job", kwargs=arguments, queue="discovery")
        eventually(
            lambda: re.search(
                rf"http\.high: \d+ requests? to {site.domain}", flower.get("/api/tasks").text
            )
        )
        tasks = flower.get("/api/tasks").text
        assert "bee.submit_job" in tasks
        assert "hunter2" not in tasks
        eventually(lambda: '"http.ultra"' in flower.get("/api/workers?refresh=1").text)
        parts["worker"].terminate()
        lines = parts["worker"].communicate()[1].splitlines()
    assert "worker ready" in [json.loads(line)["event"] for line in lines if line.startswith("{")]
