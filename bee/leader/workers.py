"""The registry of workers. Whether one is alive is Redis's to say."""

import sqlalchemy as sa

from bee.db.database import Database


def register(connection: sa.Connection, worker_id: str) -> None:
    connection.execute(
        sa.text("""
            INSERT INTO workers (id) VALUES (:id)
            ON CONFLICT (id) DO UPDATE SET joined_at = now()
        """),
        {"id": worker_id},
    )


def registered(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.text("SELECT id FROM workers")))


def deregister(connection: sa.Connection, worker_id: str) -> None:
    connection.execute(sa.text("DELETE FROM workers WHERE id = :id"), {"id": worker_id})


def deregister_all_but(connection: sa.Connection, alive: list[str], grace: float) -> None:
    connection.execute(
        sa.text("""
            DELETE FROM workers
            WHERE id <> ALL(CAST(:alive AS text[]))
              AND joined_at < now() - make_interval(secs => :grace)
        """),
        {"alive": alive, "grace": grace},
    )


def forget_all(database: Database) -> None:
    """Forget every worker, for a stack that knows that none of them is running."""
    database.run(deregister_all_but, [], 0)
