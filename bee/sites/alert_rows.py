"""Alerts on their way to a site's webhook. A site's are sent one at a time, in order."""

from typing import NamedTuple

import sqlalchemy as sa

FIRST_OF_EACH_SITE = "SELECT min(id) FROM alerts GROUP BY site_id"


class Alert(NamedTuple):
    id: int
    site: str
    url: str | None
    """None if the site has lost its webhook since."""
    body: str
    attempts: int
    secret: str


def insert(connection: sa.Connection, site_id: int, body: str) -> None:
    statement = sa.text("INSERT INTO alerts (site_id, body) VALUES (:site, :body)")
    connection.execute(statement, {"site": site_id, "body": body})


def claim_due(connection: sa.Connection, limit: int, lease: float) -> list[Alert]:
    statement = sa.text(f"""
        UPDATE alerts a SET attempts = attempts + 1, due_at = now() + make_interval(secs => :lease)
        FROM sites s JOIN organisations o ON o.id = s.organisation_id
        WHERE s.id = a.site_id AND a.id = ANY(ARRAY(
            SELECT id FROM alerts WHERE due_at <= now() AND id IN ({FIRST_OF_EACH_SITE})
            ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED))
        RETURNING a.id, s.name, s.webhook, body, attempts, webhook_secret
    """)
    return [Alert(*row) for row in connection.execute(statement, {"limit": limit, "lease": lease})]


def settle(connection: sa.Connection, alert_id: int, retry_in: float | None) -> None:
    statement = "UPDATE alerts SET due_at = now() + make_interval(secs => :retry_in) WHERE id = :id"
    if retry_in is None:
        statement = "DELETE FROM alerts WHERE id = :id"
    connection.execute(sa.text(statement), {"id": alert_id, "retry_in": retry_in})
