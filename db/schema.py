"""Which schema the database has, and bringing it up to date."""

from pathlib import Path

import sqlalchemy as sa

from bee.db.database import Database
from bee.errors import Unavailable

REVISION = "0001"
"""The newest migration. Revisions are numbered, so that a newer one is known as newer."""

_MIGRATION_LOCK = 0xBEE


def revision_of(connection: sa.Connection) -> str | None:
    if connection.scalar(sa.text("SELECT to_regclass('bee_schema_version')")) is None:
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM bee_schema_version"))
    return revision


def require_current(connection: sa.Connection) -> None:
    revision = _known_revision(connection)
    if revision != REVISION:
        state = f"schema {revision}, and this Bee needs {REVISION}" if revision else "no Bee schema"
        raise Unavailable(f"The database has {state}: run `bee migrate`.")


def migrate(database: Database) -> None:
    """Apply what is missing, in one transaction. Safe to run twice at once."""
    with database.transaction() as connection:
        if _known_revision(connection) == REVISION:
            return
        # Alembic is slow to import, and almost no run needs it.
        from alembic import command, config

        connection.exec_driver_sql(
            "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '60s';"
            " SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL enable_seqscan = on;"
            f" SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
        )
        alembic = config.Config(attributes={"connection": connection})
        folder = Path(__file__).parent / "migrations"
        alembic.set_main_option("script_location", str(folder).replace("%", "%%"))
        command.upgrade(alembic, REVISION)


def _known_revision(connection: sa.Connection) -> str | None:
    revision = revision_of(connection)
    if revision is not None and not (revision.isdigit() and revision <= REVISION):
        raise SchemaTooNew(
            f"The database has schema {revision}, newer than this Bee's {REVISION}: upgrade Bee."
        )
    return revision


class SchemaTooNew(Unavailable):
    """Waiting will not help, as it may for other faults."""
