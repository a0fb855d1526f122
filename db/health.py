"""What PostgreSQL says of itself."""

from typing import NamedTuple

import sqlalchemy as sa


class ConnectionUse(NamedTuple):
    """Of the whole server, whoever holds them."""

    used: int
    limit: int

    @property
    def fraction(self) -> float:
        return self.used / self.limit


def connection_use(connection: sa.Connection) -> ConnectionUse:
    query = sa.text("""
        SELECT sum(numbackends)::int, current_setting('max_connections')::int
                                      - current_setting('superuser_reserved_connections')::int
        FROM pg_stat_database
    """)
    return ConnectionUse(*connection.execute(query).one())
