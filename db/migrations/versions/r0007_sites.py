"""Named sites, their alerts, and jobs that know their visits."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0007"
down_revision = "0006"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("site", sa.Text))
    op.add_column("jobs", sa.Column("schedule_id", sa.BigInteger))
    op.add_column("jobs", sa.Column("edition", sa.Integer, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("visits", sa.BigInteger))
    for name in ("visits_warm", "visits_skipped"):
        op.add_column("jobs", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.create_index(
        "jobs_of_schedule",
        "jobs",
        ["schedule_id", "created_at"],
        postgresql_where="schedule_id IS NOT NULL",
    )
    op.create_table(
        "sites",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column(
            "organisation_id", sa.BigInteger, sa.ForeignKey("organisations.id"), nullable=False
        ),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("file", sa.Text, nullable=False),
        sa.Column("domain", sa.Text, nullable=False),
        sa.Column("digests", JSONB, nullable=False),
        sa.Column("job_id", sa.Text(collation="C"), sa.ForeignKey("jobs.id", ondelete="SET NULL")),
        sa.Column("schedule_id", sa.BigInteger, sa.ForeignKey("schedules.id", ondelete="SET NULL")),
        sa.Column("min_warm", sa.Double),
        sa.Column("webhook", sa.Text),
        sa.Column("watch", JSONB, nullable=False, server_default=sa.text("'{}'::jsonb")),
        sa.UniqueConstraint("organisation_id", "name"),
    )
    op.create_table(
        "alerts",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column(
            "site_id", sa.BigInteger, sa.ForeignKey("sites.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("attempts", sa.SmallInteger, nullable=False, server_default="0"),
        sa.Column("due_at", _TIME, nullable=False, server_default=sa.text("now()")),
    )
    op.create_index("alerts_site_id_idx", "alerts", ["site_id"])
    for column in ("job_id", "schedule_id"):
        op.create_index(f"sites_{column}_idx", "sites", [column])
