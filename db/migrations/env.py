"""Run by Alembic, on the connection that `bee.db.schema.migrate` hands it."""

from alembic import context

from bee.db.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table="bee_schema_version",
)
context.run_migrations()
