"""A database that Bee shares with another application, under a role with few rights."""

import re
import secrets
from contextlib import closing

import psycopg2
import pytest

from tests.support.fleet import Fleet
from tests.support.pgbouncer import pgbouncer

IN_PUBLIC = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"


class Shared:
    def __init__(self, url):
        self.admin_url = url
        self.role = f"Warmer-{secrets.token_hex(4)}"
        self.url = url.replace("//bee@", f"//{self.role}@")
        self.admin(f'CREATE ROLE "{self.role}" LOGIN; REVOKE ALL ON SCHEMA public FROM PUBLIC')
        self.admin("CREATE TABLE jobs AS SELECT 'theirs'; CREATE TABLE pages ()")

    def admin(self, statement):
        with closing(psycopg2.connect(self.admin_url)) as connection, connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def follow_the_advice(self, refused):
        assert refused.returncode == 3
        assert "Traceback" not in refused.stderr
        self.admin(re.search("`(GRANT .*;)`", refused.stderr.splitlines()[-1])[1])


@pytest.fixture
def shared(postgres):
    url = postgres.create_database()
    yield Shared(url)
    postgres.drop_database(url)


@pytest.mark.long
def test_a_role_that_owns_only_the_schema_does_everything_through_pgbouncer(
    shared, redis_url, site
):
    shared.admin(f'CREATE SCHEMA bee AUTHORIZATION "{shared.role}"')
    site.add_pages(5)
    with pgbouncer(shared.url) as url, Fleet(url, redis_url) as fleet:
        assert fleet.run("migrate").returncode == 0
        fleet.start_worker(), fleet.start_beat()
        assert fleet.client().warm(site.url).wait(60).tasks["completed"] == 5
        for command in ("maintain reindex", "maintain vacuum --full", "doctor"):
            run = fleet.run(*command.split())
            assert run.returncode == 0, run.stdout + run.stderr
        with closing(psycopg2.connect(url)) as neighbour:
            cursor = neighbour.cursor()
            cursor.execute("SHOW search_path")
            assert cursor.fetchall() == [('"$user", public',)]
    assert shared.admin(IN_PUBLIC) == [("jobs",), ("pages",)]
    assert shared.admin("TABLE public.jobs") == [("theirs",)]


@pytest.mark.parametrize("before", ["SELECT", "CREATE SCHEMA bee"])
def test_the_grant_that_migrate_asks_for_is_enough(shared, redis_url, before):
    shared.admin(before)
    with Fleet(shared.url, redis_url) as fleet:
        shared.follow_the_advice(fleet.run("migrate"))
        assert fleet.run("migrate").returncode == 0


@pytest.mark.long
def test_the_grant_that_a_second_role_is_told_is_enough(shared, redis_url, site):
    site.add_pages(1)
    with Fleet(shared.admin_url, redis_url) as owner, Fleet(shared.url, redis_url) as fleet:
        assert owner.run("migrate").returncode == 0
        shared.follow_the_advice(fleet.run("status"))
        fleet.start_worker()
        assert fleet.run("warm", site.url).returncode == 0


@pytest.mark.parametrize(
    ("theirs", "cause"),
    [
        ("CREATE SCHEMA bee; CREATE TABLE bee.tasks ()", 'relation "tasks" already exists'),
        (
            "CREATE SCHEMA bee; CREATE TABLE bee.bee_schema_version (version_num text);"
            " CREATE TABLE public.bee_schema_version ()",
            "another set in public",
        ),
        ("CREATE SCHEMA app; CREATE TABLE app.bee_schema_version ()", "are in the schema app"),
    ],
)
def test_a_clash_gets_one_sentence_and_changes_nothing(shared, redis_url, theirs, cause):
    shared.admin(theirs)
    with Fleet(shared.admin_url, redis_url) as fleet:
        run = fleet.run("migrate")
    [sentence] = run.stderr.splitlines()
    assert (run.returncode, cause in sentence) == (3, True)
    assert shared.admin("SELECT to_regclass('bee.domains')") == [(None,)]


def test_a_role_that_does_not_own_the_old_tables_is_told_who_does(shared, redis_url):
    shared.admin("GRANT USAGE ON SCHEMA public TO PUBLIC; CREATE TABLE bee_schema_version ()")
    with Fleet(shared.url, redis_url) as fleet:
        assert f'`GRANT bee TO "{shared.role}";`' in fleet.run("migrate").stderr
