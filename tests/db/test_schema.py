from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from bee import Unavailable
from bee.db import schema
from bee.db.database import Database
from bee.db.tables import metadata
from bee.http.messages import Use
from bee.version import SCHEMA_REVISION
from tests.support.fleet import Fleet

DEFINITIONS = """
    SELECT indexdef FROM pg_indexes
    WHERE schemaname = 'bee' AND tablename <> 'bee_schema_version'
    UNION SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint
          WHERE connamespace = 'bee'::regnamespace AND conname NOT LIKE 'bee_schema%'
"""


def rows(database, query):
    return database.run(lambda connection: connection.execute(sa.text(query)).all())


def test_the_migrated_schema_equals_a_fresh_one(database, postgres):
    def differences(connection):
        options = {"version_table": "bee_schema_version", "compare_server_default": True}
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    fresh = Database(postgres.create_database())
    fresh.run(lambda connection: connection.exec_driver_sql("CREATE SCHEMA bee"))
    fresh.run(metadata.create_all)
    assert database.run(differences) == []
    assert set(rows(database, DEFINITIONS)) == set(rows(fresh, DEFINITIONS))
    fresh.close()


def test_the_stated_revision_is_the_newest_migration():
    scripts = ScriptDirectory(str(Path(schema.__file__).parent / "migrations"))
    assert scripts.get_current_head() == SCHEMA_REVISION


def test_every_foreign_key_leads_an_index(database):
    keys = rows(
        database,
        """SELECT conname, EXISTS (
               SELECT FROM pg_index WHERE indrelid = conrelid AND indpred IS NULL
                  AND (indkey::int2[])[0:cardinality(conkey) - 1] = conkey)
           FROM pg_constraint WHERE contype = 'f'""",
    )
    assert keys
    assert [name for name, indexed in keys if not indexed] == []


def test_there_is_no_trigger_of_our_own(database):
    assert rows(database, "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal") == []


def test_two_migrations_at_once_both_succeed(postgres):
    url = postgres.create_database()
    with Fleet(url, "redis://127.0.0.1:1") as fleet, ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: fleet.run("migrate"), range(2)))
        assert [run.returncode for run in runs] == [0, 0]
        assert fleet.database.run(schema.revision_of) == SCHEMA_REVISION


def test_an_empty_database_asks_for_a_migration(postgres):
    database = Database(postgres.create_database())
    with pytest.raises(Unavailable, match="run `bee migrate`"):
        database.run(schema.require_current)
    database.close()


def test_a_newer_schema_is_refused_by_clients_workers_and_migrate(own_fleet):
    fleet = own_fleet()
    fleet.sql("UPDATE bee_schema_version SET version_num = '9999'")
    worker = fleet.start_worker(wait=False)
    with pytest.raises(Unavailable, match="upgrade Bee"):
        fleet.client().jobs()
    with pytest.raises(Unavailable, match="upgrade Bee"):
        schema.migrate(fleet.database)
    assert worker.wait() == 3
    assert "upgrade Bee" in worker.logs()


def test_old_assets_learn_their_use_and_old_samples_become_history(records):
    job = records.add_job(3)
    records.sql("""UPDATE pages SET kind = 'asset', url = url || CASE right(url, 1)
                       WHEN '0' THEN '.CSS?v=1' WHEN '1' THEN '.woff2' ELSE '' END""")
    records.sql("""UPDATE tasks SET progress = '{"headers": [["X-A", "1"]]}'
                   WHERE number = (SELECT max(number) FROM tasks)""")
    old_names = {"options_version": "edition", "state_version": "revision", "cooldown": "rest"}
    old_names |= {"spec": "plan", "findings": "notes"}
    for name, old in old_names.items():
        records.sql(f"ALTER TABLE jobs RENAME {name} TO {old}")
    added = ("unlisted", "sections", "visitors", "traffic", "visits_hit_percent", "visits_missed")
    added += ("pages_digest", "calendars", "access_digest", "robots_at", "refresh", "changed")
    added += ("rendered", "render_ms", "is_in_history", "idle_seconds")
    records.sql("""DROP INDEX jobs_kept, jobs_of_site, tasks_cold; DROP TABLE history, receivers;
                   ALTER TABLE schedules DROP is_paused; ALTER TABLE sites DROP notify;
                   ALTER TABLE alerts DROP receiver;
                   CREATE TABLE warmth AS
                   SELECT id AS job_id, now() AS at, 75 AS percent FROM jobs""")
    records.sql("DROP TABLE outlines; ALTER TABLE api_keys DROP site")
    records.sql("DROP INDEX jobs_in_line, jobs_under_way, replacements_by_key_done_at")
    records.sql(f"ALTER TABLE jobs DROP {', DROP '.join(added)}; ALTER TABLE tasks DROP section")
    records.sql("ALTER TABLE schedules RENAME job TO draft")
    records.sql("UPDATE jobs SET notes = '[]'")
    records.sql("UPDATE bee_schema_version SET version_num = '0010'")
    schema.migrate(records.database)
    assert [work.use for work in records.claim(job, 3)] == [
        Use("style"),
        Use("font", "cors"),
        Use("image", headers=(("X-A", "1"),)),
    ]
    assert records.sql("SELECT DISTINCT site, lowest FROM history") == [(f"~{job}", 75)]
