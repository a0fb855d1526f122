"""Real servers and workers for every test, through pytest-celery with local processes."""

import os
import shutil
from contextlib import ExitStack, suppress

import hypothesis
import pytest
from pytest_celery import (
    CeleryBrokerCluster,
    CeleryTestBroker,
    CeleryTestWorker,
    CeleryWorkerCluster,
)

from bee.db import health
from bee.db.database import Database
from bee.embedded.home import SYSTEM_FOLDER
from tests.support.agency import Agency
from tests.support.fleet import Fleet, ServerContainer, is_a_setting, migrated
from tests.support.records import Records
from tests.support.servers import Postgres, Redis
from tests.support.site import Reply, Site

hypothesis.settings.register_profile(
    "bee",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("bee")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_developer(tmp_path_factory):
    """Hide their variables, their bee.toml and their embedded stack."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in list(filter(is_a_setting, os.environ)):
            patch.delenv(variable)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _nothing_left_in_the_system_folder(tmp_path_factory):
    """As root, an embedded stack keeps its data there."""
    yield
    for link in SYSTEM_FOLDER.glob("*/home"):
        with suppress(OSError):
            if link.readlink().is_relative_to(tmp_path_factory.getbasetemp()):
                shutil.rmtree(link.parent)


@pytest.fixture(scope="session")
def postgres():
    """Shared by all tests. One that stops PostgreSQL starts a `Postgres` of its own."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def _template(postgres):
    return migrated(postgres.create_database())


@pytest.fixture
def database_url(postgres, _template):
    """A fresh, migrated database."""
    url = postgres.create_database(_template)
    yield url
    postgres.drop_database(url)


@pytest.fixture
def database(database_url):
    database = Database(database_url, connections=4)
    yield database
    database.close()


@pytest.fixture
def redis_url():
    """An empty Redis that no other test uses."""
    with Redis() as server:
        yield server.url


@pytest.fixture(scope="session")
def _broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def _shared_fleet(postgres, _template, _broker):
    with Fleet(postgres.create_database(_template), _broker.url) as fleet:
        fleet.start_worker()
        yield fleet


@pytest.fixture
def celery_broker_cluster(_broker):
    return CeleryBrokerCluster(CeleryTestBroker(ServerContainer(_broker)))


@pytest.fixture
def celery_backend_cluster():
    """Bee has no result backend: results are rows in its records."""
    return


@pytest.fixture
def celery_worker_cluster(_shared_fleet, celery_setup_app):
    return CeleryWorkerCluster(CeleryTestWorker(_shared_fleet.workers[0], celery_setup_app))


@pytest.fixture
def fleet(celery_setup, _shared_fleet):
    """One worker, shared between tests. A test that breaks things takes `own_fleet`."""
    assert celery_setup.ready(), celery_setup.worker.logs()
    logged_before = len(celery_setup.worker.logs())
    yield _shared_fleet
    print(celery_setup.worker.logs()[logged_before:])  # Shown when the test fails.
    _shared_fleet.cancel_unended_jobs()


@pytest.fixture
def bee(fleet):
    client = fleet.client()
    yield client
    client.close()


@pytest.fixture
def own_fleet(postgres, _template):
    """Makes a fleet with no worker yet, on a fresh database and a private `.redis_server`.

    Keywords are settings. To break PostgreSQL too, pass a started `Postgres` as `server`.
    """
    with ExitStack() as cleanup:

        def make(server=None, **settings):
            if server:
                url = migrated(server.create_database())
            else:
                url = postgres.create_database(_template)
                cleanup.callback(postgres.drop_database, url)
            redis_server = cleanup.enter_context(Redis())
            fleet = cleanup.enter_context(Fleet(url, redis_server.url, **settings))
            fleet.redis_server = redis_server
            cleanup.callback(lambda: fleet.folder.exists() and print(fleet.logs()))
            return fleet

        yield make


@pytest.fixture
def make_site():
    """Makes a started `Site`, from the same arguments."""
    with ExitStack() as cleanup:
        yield lambda *arguments, **options: cleanup.enter_context(Site(*arguments, **options))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def records(database, redis_url):
    records = Records(database, redis_url)
    yield records
    records.store.close()


@pytest.fixture
def warm(bee):
    """Runs a job to its end without rests, and gives its summary and its rows by path."""

    def run(target=None, **options):
        job = bee.warm(target, **{"cooldown": 0, "retry_backoff": 0.01} | options)
        summary = job.wait(120)
        return summary, {"/" + row.url.split("/", 3)[3]: row for row in job.results()}

    return run


@pytest.fixture
def open_site(site):
    """Answers every path but those of robots.txt and sitemaps."""
    site.fallback = lambda seen: Reply(
        f"<p>{seen.path}", 404 if "sitemap" in seen.path or "robots" in seen.path else 200
    )
    return site


@pytest.fixture
def running():
    """Starts a server, and stops it after the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def agency_of(tmp_path, monkeypatch, capfd):
    def make(fleet):
        monkeypatch.setenv("BEE_DATABASE_URL", fleet.database_url)
        monkeypatch.setenv("BEE_REDIS_URL", fleet.redis_url)
        monkeypatch.setenv("BEE_CONFIG", str(tmp_path / "bee.toml"))
        (tmp_path / "bee.toml").touch()
        return Agency(fleet, tmp_path, capfd)

    return make


@pytest.fixture
def agency(fleet, agency_of):
    logged = len(fleet.logs())
    yield agency_of(fleet)
    miscounted = fleet.database.run(health.miscounted_jobs, 5)
    fleet.sql("DELETE FROM sites"), fleet.sql("DELETE FROM schedules")
    assert not miscounted
    assert "unexpected error" not in fleet.logs()[logged:]
