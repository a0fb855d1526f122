"""Bee's own schema.

A new database has everything there already, as each transaction's search path starts with it.
"""

from alembic import context, op

revision = "0002"
down_revision = "0001"

_TABLES = (
    "api_keys",
    "dead_letters",
    "domains",
    "jobs",
    "leases",
    "omissions",
    "organisations",
    "pages",
    "schedules",
    "sources",
    "tasks",
    "webhooks",
    "workers",
)


def upgrade() -> None:
    if former := context.config.attributes["former_schema"]:
        bind = op.get_bind()
        quoted = bind.dialect.identifier_preparer.quote(former)
        for table in _TABLES:
            bind.exec_driver_sql(f"ALTER TABLE {quoted}.{table} SET SCHEMA bee", {})
        bind.exec_driver_sql(f"ALTER SEQUENCE {quoted}.claim_tokens SET SCHEMA bee", {})
