"""What Bee's role must be allowed. Each refusal names the statement that mends it."""

import sqlalchemy as sa

from bee.db.database import SCHEMA
from bee.errors import Unusable


def require_use(connection: sa.Connection) -> None:
    found = connection.execute(
        sa.text("""
            SELECT quote_ident(current_user) AS role,
                   has_schema_privilege(n.oid, 'USAGE') AS enters,
                   NOT EXISTS (
                       SELECT FROM pg_class c, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p
                       WHERE relnamespace = n.oid AND relkind = 'r' AND relname = 'jobs'
                         AND NOT has_table_privilege(c.oid, p)) AS writes
            FROM pg_namespace n WHERE nspname = :schema
        """),
        {"schema": SCHEMA},
    ).first()
    if found is None or (found.enters and found.writes):
        return
    grants = [] if found.enters else [f"USAGE, CREATE ON SCHEMA {SCHEMA}"]
    if not found.writes:
        grants += [f"ALL ON ALL {kind} IN SCHEMA {SCHEMA}" for kind in ("TABLES", "SEQUENCES")]
    raise _refusal(found.role, f"use the schema {SCHEMA}", *grants)


def require_ownership(connection: sa.Connection, schema: str, table: str) -> None:
    """Only a table's owner may alter it."""
    found = connection.execute(
        sa.text("""
            SELECT quote_ident(current_user) AS role, quote_ident(tableowner) AS owner
            FROM pg_tables WHERE schemaname = :schema AND tablename = :table
                             AND NOT pg_has_role(tableowner, 'USAGE')
        """),
        {"schema": schema, "table": table},
    ).first()
    if found:
        raise Unusable(
            f"The role {found.role} does not own Bee's tables: run `bee migrate` as {found.owner}, "
            f"or have an administrator run `GRANT {found.owner} TO {found.role};`."
        )


def create_schema_if_missing(connection: sa.Connection) -> None:
    """IF NOT EXISTS would ask a role that owns only this schema for the right to make others."""
    found = connection.execute(
        sa.text("""
            SELECT quote_ident(current_user) AS role, quote_ident(current_database()) AS database,
                   has_database_privilege(current_database(), 'CREATE') AS makes_schemas,
                   (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace
                    WHERE nspname = :schema) AS makes_tables
        """),
        {"schema": SCHEMA},
    ).one()
    if found.makes_tables is False:
        raise _refusal(found.role, f"make tables in {SCHEMA}", f"CREATE ON SCHEMA {SCHEMA}")
    if found.makes_tables is None:
        if not found.makes_schemas:
            grant = f"CREATE ON DATABASE {found.database}"
            raise _refusal(found.role, f"make the schema {SCHEMA}", grant)
        connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")


def _refusal(role: str, action: str, *grants: str) -> Unusable:
    statements = " ".join(f"GRANT {grant} TO {role};" for grant in grants)
    return Unusable(f"The role {role} may not {action}: have an administrator run `{statements}`.")
