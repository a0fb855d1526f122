"""The manual's Django project, with its own broker and a prefork worker of one slot."""

import json
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager

import pytest
from celery import Celery, chord
from pytest_celery import CeleryTestWorker

from bee import BeeError, InvalidInput
from tests.support.fleet import BeeProcess
from tests.support.manual import lines_of
from tests.support.servers import Redis
from tests.support.site import Reply, Site
from tests.support.waiting import eventually

HIT = {"X-Cache-Status": "HIT"}
WARM = "bee.contrib.celery.warm"
SETTINGS = """
SITE_URL = {site!r}
INSTALLED_APPS = ["shop"]
DATABASES = {{"default": {{"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}}}
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
CELERY_BROKER_URL = CELERY_RESULT_BACKEND = {broker!r}
"""
# A client that the worker's parent has used, as its children are forked.
MORE_TASKS = """
import bee

client = bee.Bee()
backend = lambda connection: connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
client.jobs()
parents = client._session.run(backend)


@shared_task
def has_its_own_connection():
    return client._session.run(backend) != parents


@shared_task
def went_wrong(task_id):
    print("it went wrong")


@shared_task
def noted(*values):
    return [str(value) for value in values]
"""
PUBLISH = """
import django, shop
django.setup()
from django.db import connection, transaction
from shop.models import Article
from shop.tasks import release

with connection.schema_editor() as editor:
    editor.create_model(Article)
with transaction.atomic():
    Article(slug="never").save()
    transaction.set_rollback(True)
with transaction.atomic():
    Article(slug="new").save()
print(release().get(timeout=60))
"""


class Project:
    def __init__(self, fleet, folder, broker, site):
        self.folder, self.site = folder, site
        self.env = fleet.env | {"PYTHONPATH": str(folder)}
        (folder / "shop").mkdir()
        for name, text in {
            "__init__": "from .celery import app",
            "settings": SETTINGS.format(site=site.url, broker=broker),
            "celery": lines_of("how-to/django.md", "config_from_object"),
            "models": lines_of("how-to/django.md", "on_commit"),
            "tasks": lines_of("how-to/django.md", "def release") + MORE_TASKS,
        }.items():
            (folder / "shop" / f"{name}.py").write_text(text)
        self.app = Celery(broker=broker, backend=broker, set_as_current=False)
        self.app.conf.task_send_sent_event = True
        arguments = "-A shop worker -P prefork -c 1 -E -l INFO --without-mingle".split()  # noqa: SIM905
        self.process = BeeProcess(arguments, self.env, folder, " ready.", module="celery")
        self.worker = CeleryTestWorker(self.process, self.app)

    @contextmanager
    def events(self):
        events = []
        with self.app.connection() as connection:
            receiver = self.app.events.Receiver(connection, handlers={"*": events.append})
            (thread := threading.Thread(target=receiver.capture, args=(None, None, True))).start()
            try:
                yield eventually(lambda: events)
            finally:
                receiver.should_stop = True
                thread.join()

    def task(self, name, *arguments, **keywords):
        name = name if name == WARM else f"shop.tasks.{name}"
        return self.app.signature(name, arguments, keywords)


@pytest.fixture(scope="module")
def _project(_shared_fleet, tmp_path_factory):
    import bee.contrib.celery  # noqa: F401  (A caller's app has the task too.)

    with Redis() as broker, Site() as site:
        project = Project(_shared_fleet, tmp_path_factory.mktemp("shop"), broker.url, site)
        try:
            project.process.wait_ready(120)
            yield project
        finally:
            project.process.stop()
            project.app.close()


@pytest.fixture
def project(fleet, _project):
    assert _project.worker.ready()
    yield _project
    print(_project.worker.logs()[-5000:])


def test_the_manuals_project_refreshes_after_a_commit_and_warms_after_a_deploy(project, agency):
    site = project.site
    site.serve("/", "home", headers=HIT)
    site.serve("/articles/new", "new", headers=HIT)
    agency.apply(news={"target": site.url, "cron": "0 4 1 1 *", "refresh_header": "X-Refresh: 1"})
    command = [sys.executable, "-c", PUBLISH]
    run = subprocess.run(command, env=project.env, capture_output=True, text=True, check=False)
    assert run.stdout == f"{site.domain} is 100% warm\n", run.stderr
    eventually(lambda: {seen.path for seen in site.requests} >= {"/articles/new"})
    assert "/articles/never" not in {seen.path for seen in site.requests}
    assert project.task("has_its_own_connection").delay().get(60)


def test_it_waits_without_the_slot_makes_one_job_and_tells_no_secret(project, bee, site):
    may_answer = threading.Event()
    site.serve_with("/held", lambda _: may_answer.wait(60) and Reply(headers=HIT))
    task = project.task(WARM, page=f"{site.url}/held", auth="u:hunter2")
    with project.events() as events:
        its_id = str(uuid.uuid4())
        result, _ = (task.apply_async(task_id=its_id) for _ in range(2))
        eventually(lambda: site.page_requests)
        assert project.task("noted", "meanwhile").delay().get(60) == ["meanwhile"]
        assert not result.ready()
        may_answer.set()
        job = result.get(60)
        eventually(lambda: {"task-sent", "task-retried"} <= {one["type"] for one in list(events)})
    assert [one.id for one in bee.jobs(domain=site.url)] == [job["id"]]
    assert (job["status"], job["warm_percent"]) == ("completed", 100)
    assert WARM in json.dumps(events)
    assert "hunter2" not in json.dumps(events) + project.worker.logs()


def test_a_chord_gets_each_job_and_a_missed_gate_stops_a_chain(project, make_site):
    sites = [make_site(), make_site()]
    for site in sites:
        site.serve("/", headers=HIT)
        site.serve("/cold", headers={"Cache-Control": "no-store"})
    both = chord([project.task(WARM, site.url) for site in sites], project.task("noted"))
    [jobs] = both.delay().get(60)
    assert all(site.domain in jobs for site in sites)

    gated = project.task(WARM, f"{sites[0].url}/cold", min_warm=95)
    gated.link_error(project.task("went_wrong"))
    with pytest.raises(BeeError, match="missed the gate of 95% warm, with 0%"):
        (gated | project.task("noted", "it went on")).delay().get(60)
    with pytest.raises(InvalidInput, match="no such name; use tier"):
        project.task(WARM, sites[0].url, teir="high").delay().get(60)
    assert "it went on" not in project.worker.logs()
    project.worker.assert_log_exists("it went wrong")
