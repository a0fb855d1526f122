"""Steps that may fail, or meet a lock, without ending or holding up their transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from psycopg2.errors import LockNotAvailable


class LockTimeout(Exception):
    """Another session holds a row that the step needs."""


@contextmanager
def impatient(connection: sa.Connection) -> Iterator[None]:
    """Undo the step if it raises. Waits for locks are short from here to the commit."""
    connection.exec_driver_sql("SET LOCAL lock_timeout = '200ms'")
    try:
        with connection.begin_nested():
            yield
    except sa.exc.OperationalError as error:
        if isinstance(error.orig, LockNotAvailable):
            raise LockTimeout from error
        raise
