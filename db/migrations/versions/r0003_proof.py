"""Whether a job missed part of a sitemap, and a checksum of each page."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "jobs", sa.Column("lacks_pages", sa.Boolean, nullable=False, server_default="false")
    )
    op.add_column("tasks", sa.Column("digest", sa.BigInteger))
    op.add_column("sources", sa.Column("robots", sa.Text))
