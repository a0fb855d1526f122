"""The ends of what pyproject.toml declares, and the Dockerfile."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager

import pytest
import requests

from tests.support.caches import Nginx
from tests.support.fleet import Fleet
from tests.support.installs import CHECKOUT, UV, User, run
from tests.support.site import Site
from tests.support.waiting import eventually
from tests.support.web import Client, answers

pytestmark = [pytest.mark.installs, pytest.mark.timeout(1200)]

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
PYTHONS = re.findall(r"Python :: (3\.\d+)", "\n".join(PROJECT["classifiers"]))


def conda_python(version):
    prefix = CHECKOUT / ".tools" / f"python-{version}"
    if not (prefix / ".complete").exists():
        subprocess.run(
            [sys.executable, "-m", "bee.embedded.download", f"python {version}.*", prefix]
        )
    return prefix / "bin/python"


@contextmanager
def running(user, *command, **variables):
    with subprocess.Popen(command, env=user.env | variables, cwd=user.project) as process:
        try:
            yield process
        finally:
            process.terminate()


def trusts_what_openssl_makes(user):
    """Such certificates lack extensions that Python demands from 3.13 on."""
    new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    leaf = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    user.shell(f"""
        {new} -subj /CN=Authority -keyout ca.key -out ca.pem
        {new} {leaf} -CA ca.pem -CAkey ca.key -keyout issued.key -out issued.pem
        {new} {leaf} -keyout alone.key -out alone.pem
        for name in issued alone; do cat $name.key $name.pem > $name.both; done
    """)
    for served, trusted in (("issued.both", "ca.pem"), ("alone.both", "alone.pem")):
        with Site() as origin, Nginx(origin.url, tls=user.project / served) as cache:
            origin.add_pages(1)
            user.shell(f"bee warm {cache.url} --ca-bundle {trusted} --min-warm 100")
            assert "not trusted" in user.shell(f"! bee warm {cache.url}")


def serves_the_dashboard_and_flower(user):
    api, flower = (f"http://127.0.0.1:{user.env[f'BEE_{n}_PORT']}" for n in ("API", "FLOWER"))
    with running(user, user.venv / "bin/bee", "up"):
        eventually(lambda: answers(api) and answers(flower), 60)
        token = re.search(r'name="token" value="(\w+)"', Client(api).get("/jobs").text)[1]
        form = Client(api).post("/jobs", {"token": token, "target": "no site"})
        assert form.status_code == 422
        assert "/v1/jobs" in requests.get(f"{api}/openapi.json").json()["paths"]
        assert "bee_workers" in requests.get(f"{api}/metrics").text
        workers = eventually(lambda: Client(flower).get("/api/workers?refresh=1").json(), 60)
        assert requests.post(f"{flower}/api/worker/shutdown/{min(workers)}").status_code == 401


@pytest.mark.parametrize("resolution", ["lowest-direct", "highest"])
@pytest.mark.parametrize("python", [PYTHONS[0], PYTHONS[-1]])
def test_the_oldest_and_newest_of_everything_work(python, resolution, clone, tmp_path, site):
    """On a new Python, the lowest version is the first that has a wheel for it."""
    site.serve("/", "<script>fetch('/late')</script>"), site.serve("/late", "data")
    with User(tmp_path, conda_python(python)) as user:
        wanted = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["browser"]]
        install = (*UV, "pip", "install", "--python", user.venv / "bin/python")
        run(*install, "--only-binary", ":all:", "--resolution", resolution, *wanted)
        run(*install, clone)

        user.warms_as_the_readme_says()
        trusts_what_openssl_makes(user)
        serves_the_dashboard_and_flower(user)
        user.shell(f"bee warm --page {site.url}/ --engine browser")
        assert "/late" in [seen.path for seen in site.requests]
        user.shell(f"bee schedule add {site.url} --cron '30 4 * * *' --timezone Europe/Paris")


def test_the_dockerfiles_steps_make_a_worker(clone, tmp_path, postgres, redis_url):
    """All but the base image and the user: its paths lead into a temporary folder."""
    text = (clone / "Dockerfile").read_text().replace("\\\n", "")
    text = re.sub(r"(?<=[ '])(/src|/etc/bee)", rf"{tmp_path}\1", re.sub("&& useradd.*", "", text))
    steps = [line.split(" ", 1) for line in text.splitlines()]
    sent = re.findall(r"^!(.*)", (clone / ".dockerignore").read_text(), re.MULTILINE)
    context = tmp_path / "context"
    unsent = lambda folder, names: set(names) - set(sent) if folder == str(clone) else ()  # noqa: E731
    shutil.copytree(clone, context, symlinks=True, ignore=unsent)

    python = conda_python(re.search(r"python:([\d.]+)", dict(steps)["FROM"])[1])
    with User(tmp_path, python) as user, Fleet(postgres.create_database(), redis_url) as fleet:
        for instruction, rest in steps:
            if instruction == "COPY":
                user.shell(f"mkdir -p $(dirname {rest.split()[1]}); cp -a {rest}", cwd=context)
            elif instruction == "RUN":
                user.shell(rest)
            elif instruction == "ENV":
                user.env |= dict([rest.split("=")])
            else:
                assert instruction in ("FROM", "USER", "WORKDIR", "CMD")
        user.env |= {
            "BEE_DATABASE_URL": fleet.database_url,
            "BEE_REDIS_URL": redis_url,
            "BEE_CELERY_CONFIG": f"{tmp_path}/etc/bee/celeryconfig.py",
        }
        user.shell("bee migrate")
        with running(user, *json.loads(dict(steps)["CMD"])):
            eventually(lambda: fleet.client().fleet().workers, 60)
            user.warms_as_the_readme_says()
