"""Which revision the database has, and bringing it up to date."""

from pathlib import Path

import psycopg2.errors
import sqlalchemy as sa

from bee.db import privileges
from bee.db.database import SCHEMA, Database
from bee.errors import Unavailable, Unusable
from bee.version import SCHEMA_REVISION

_VERSION_TABLE = "bee_schema_version"
_MIGRATION_LOCK = 0xBEE


def revision_of(connection: sa.Connection) -> str | None:
    privileges.require_use(connection)
    schema = _schema_in_use(connection)
    if schema is None:
        return None
    table = sa.table(_VERSION_TABLE, sa.column("version_num", sa.Text), schema=schema)
    revision: str | None = connection.scalar(sa.select(table.c.version_num))
    return revision


def require_current(connection: sa.Connection) -> None:
    revision = _known_revision(connection)
    if revision != SCHEMA_REVISION:
        state = f"schema {revision}, and this Bee needs {SCHEMA_REVISION}"
        raise Unavailable(
            f"The database has {state if revision else 'no Bee schema'}: run `bee migrate`."
        )


def migrate(database: Database) -> None:
    """Apply what is missing, in one transaction. Safe to run twice at once."""
    with database.transaction() as connection:
        connection.exec_driver_sql(
            "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '60s';"
            " SET LOCAL idle_in_transaction_session_timeout = 0;"
            f" SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
        )
        found = _schema_in_use(connection)
        former = None if found == SCHEMA else found
        if former:
            privileges.require_ownership(connection, former, _VERSION_TABLE)
        if _known_revision(connection) == SCHEMA_REVISION:
            return
        privileges.require_ownership(connection, SCHEMA, _VERSION_TABLE)
        privileges.create_schema_if_missing(connection)
        try:
            _upgrade(connection, former)
        except sa.exc.ProgrammingError as error:
            if not isinstance(error.orig, psycopg2.errors.DuplicateTable):
                raise
            raise Unusable(
                f"The schema {SCHEMA} holds something that is not Bee's "
                f"({error.orig.diag.message_primary}): move that, or use another database."
            ) from error


def _upgrade(connection: sa.Connection, former_schema: str | None) -> None:
    # Alembic is slow to import, and almost no run needs it.
    from alembic import command, config

    if former_schema:
        # Alembic must find it before the migration that moves the rest.
        quoted = connection.dialect.identifier_preparer.quote(former_schema)
        connection.exec_driver_sql(f"ALTER TABLE {quoted}.{_VERSION_TABLE} SET SCHEMA {SCHEMA}", {})
    alembic = config.Config(attributes={"connection": connection, "former_schema": former_schema})
    folder = Path(__file__).parent / "migrations"
    alembic.set_main_option("script_location", str(folder).replace("%", "%%"))
    command.upgrade(alembic, SCHEMA_REVISION)


def _known_revision(connection: sa.Connection) -> str | None:
    revision = revision_of(connection)
    if revision is not None and not (revision.isdigit() and revision <= SCHEMA_REVISION):
        raise Unusable(
            f"The database has schema {revision}, newer than this Bee's {SCHEMA_REVISION}: "
            "upgrade Bee."
        )
    return revision


def _schema_in_use(connection: sa.Connection) -> str | None:
    """Revision 0001 stands wherever its role's search path led, mostly in `public`."""
    connection.exec_driver_sql("SET LOCAL search_path TO DEFAULT")
    query = sa.text("""
        SELECT schemaname, schemaname = ANY(current_schemas(false)) FROM pg_tables
        WHERE tablename = :table ORDER BY array_position(current_schemas(false), schemaname)
    """)
    found = connection.execute(query, {"table": _VERSION_TABLE}).all()
    connection.exec_driver_sql(f"SET LOCAL search_path TO {SCHEMA}")
    has_moved = any(schema == SCHEMA for schema, _ in found)
    former = next((schema for schema, on_path in found if on_path and schema != SCHEMA), None)
    if has_moved and former:
        raise Unusable(
            f"The database has Bee's tables in the schema {SCHEMA}, and another set in {former}: "
            "give each Bee a database of its own, or drop the set that you do not need."
        )
    if found and not (has_moved or former):
        raise Unusable(
            f"Bee's tables are in the schema {found[0][0]}, which this role does not search: "
            "run `bee migrate` as the role that made them."
        )
    return SCHEMA if has_moved else former
