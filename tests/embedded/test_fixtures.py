"""The shared test servers do what other tests count on."""

import psycopg2
import pytest

from tests.support.fleet import Fleet
from tests.support.servers import Postgres, Redis


def test_postgres_keeps_its_address_and_data_across_a_kill(redis_url):
    with Postgres() as server, Fleet(server.create_database(), redis_url) as fleet:
        fleet.sql("CREATE TABLE public.kept AS SELECT 7 AS number")
        server.kill()
        with pytest.raises(psycopg2.OperationalError):
            psycopg2.connect(fleet.database_url)
        server.start()
        assert fleet.sql("SELECT number FROM public.kept") == [(7,)]


def test_redis_comes_back_empty():
    with Redis() as server:
        server.client().set("key", "value")
        assert server.restart().client().keys() == []


def test_own_fleets_share_no_database_and_no_redis(own_fleet):
    first, second = own_fleet(), own_fleet()
    first.sql("INSERT INTO workers (id) VALUES ('one')")
    first.redis.set("key", "value")
    assert second.sql("SELECT id FROM workers") == []
    assert second.redis.keys() == []


def test_the_shared_worker_is_the_one_that_pytest_celery_knows(fleet, celery_setup):
    celery_setup.worker.assert_log_exists("worker ready")
    assert celery_setup.worker.container is fleet.workers[0]
    assert celery_setup.app.conf.broker_url == fleet.redis_url
