"""Jobs that keep their pages warm."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0006"
down_revision = "0005"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("first_pass", JSONB))
    op.add_column("jobs", sa.Column("keeping", JSONB))
    for name in ("kept_since", "read_at", "crawled_at"):
        op.add_column("jobs", sa.Column(name, _TIME))
    for name in ("seen_at", "lastmod", "changed_at"):
        op.add_column("pages", sa.Column(name, _TIME))
    for name in ("due_at", "lapses_at"):
        op.add_column("tasks", sa.Column(name, _TIME))
    op.add_column("tasks", sa.Column("memory", JSONB))
    op.create_index(
        "tasks_due", "tasks", ["job_id", "due_at"], postgresql_where="due_at IS NOT NULL"
    )
