"""Alerts on their way. Each receiver gets a site's one at a time, in order."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from bee.sites.receivers import digest_of

FIRST_OF_EACH_SITE = "SELECT min(id) FROM alerts GROUP BY site_id, receiver"


class Alert(NamedTuple):
    id: int
    site: str
    organisation_id: int
    receiver: str | None
    """The digest of one of the site's `notify`, or None for its webhook."""
    webhook: str | None
    notify: list[str]
    body: str
    attempts: int
    secret: str

    @property
    def url(self) -> str | None:
        """None if the site has lost this receiver since."""
        urls = (url for url in self.notify if digest_of(url) == self.receiver)
        return next(urls, None) if self.receiver else self.webhook


def insert(
    connection: sa.Connection, site_id: int, body: str, receivers: Sequence[str | None]
) -> None:
    statement = sa.text("""
        INSERT INTO alerts (site_id, body, receiver)
        SELECT :site, :body, unnest(CAST(:to AS text[]))
    """)
    connection.execute(statement, {"site": site_id, "body": body, "to": list(receivers)})


def claim_due(connection: sa.Connection, limit: int, lease: float) -> list[Alert]:
    statement = sa.text(f"""
        UPDATE alerts a SET attempts = attempts + 1, due_at = now() + make_interval(secs => :lease)
        FROM sites s JOIN organisations o ON o.id = s.organisation_id
        WHERE s.id = a.site_id AND a.id = ANY(ARRAY(
            SELECT id FROM alerts WHERE due_at <= now() AND id IN ({FIRST_OF_EACH_SITE})
            ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED))
        RETURNING a.id, s.name, o.id, receiver, s.webhook, notify, body, attempts, webhook_secret
    """)
    return [Alert(*row) for row in connection.execute(statement, {"limit": limit, "lease": lease})]


def settle(connection: sa.Connection, alert_id: int, retry_in: float | None) -> None:
    statement = "UPDATE alerts SET due_at = now() + make_interval(secs => :retry_in) WHERE id = :id"
    if retry_in is None:
        statement = "DELETE FROM alerts WHERE id = :id"
    connection.execute(sa.text(statement), {"id": alert_id, "retry_in": retry_in})
