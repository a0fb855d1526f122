"""What a job has purged or refreshed, and which tasks proved their copy new."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("replaced", sa.Integer, nullable=False, server_default="0"))
    op.add_column("tasks", sa.Column("replaced", sa.Boolean))
    op.create_table(
        "replacements",
        sa.Column("job_id", sa.Text(collation="C"), primary_key=True),
        sa.Column("node", sa.Text, primary_key=True),
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("done_at", sa.DateTime(timezone=True)),
        sa.Column(
            "fresh", ARRAY(sa.BigInteger), nullable=False, server_default=sa.text("'{}'::bigint[]")
        ),
        sa.Column(
            "ready", ARRAY(sa.Integer), nullable=False, server_default=sa.text("'{}'::integer[]")
        ),
    )
