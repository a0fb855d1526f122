"""Pages and tasks lose their foreign keys, whose checks took half the time of an insert."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.drop_constraint("tasks_pages_fk", "tasks")
    op.drop_constraint("pages_jobs_fk", "pages")
