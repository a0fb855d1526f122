"""Pauses and bounds for each organisation. Untried pages are claimed before retries."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "pauses",
        sa.Column("domain_id", sa.BigInteger, sa.ForeignKey("domains.id"), primary_key=True),
        sa.Column(
            "organisation_id", sa.BigInteger, sa.ForeignKey("organisations.id"), primary_key=True
        ),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("pauses_of_organisation", "pauses", ["organisation_id"])
    op.execute("""
        INSERT INTO pauses SELECT d.id, o.id, paused_until FROM domains d, organisations o
        WHERE paused_until > now()
    """)
    op.drop_column("domains", "paused_until")
    op.drop_index("tasks_next")
    op.create_index(
        "tasks_next",
        "tasks",
        ["job_id", "failures", sa.text("priority DESC"), "number", "variant"],
        postgresql_where="status = 'pending' AND claim IS NULL",
    )
    # Organisations keep what they had. A new database's `default` dates from this transaction.
    op.execute("""
        UPDATE organisations SET bounds = bounds || jsonb_build_object(
            'max_open_jobs', NULL, 'max_request_timeout', 600, 'max_retries', 10)
        WHERE created_at < now()
    """)
