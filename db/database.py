"""Connections and transactions."""

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Concatenate, ParamSpec, Self, TypeVar

import psycopg2
import sqlalchemy as sa
import tenacity
from psycopg2.errors import InsufficientPrivilege, LockNotAvailable, QueryCanceled
from psycopg2.extensions import parse_dsn

from bee.errors import DiskFull, InvalidInput, Locked, Unavailable, Unusable

_P = ParamSpec("_P")
_T = TypeVar("_T")

SCHEMA = "bee"
"""Holds all that Bee stores. Only a statement outside a transaction has to name it."""

# Set for each transaction, because PgBouncer in transaction mode keeps no session settings.
# The idle limit frees the locks of a process that was frozen in mid-transaction.
_BEGIN = (
    f"BEGIN; SELECT set_config('search_path', '{SCHEMA}', true),"
    " set_config('statement_timeout', '60s', true),"
    " set_config('lock_timeout', '{lock_ms}', true),"
    " set_config('idle_in_transaction_session_timeout', '15s', true),"
    " set_config('jit', 'off', true)"
)
_PASSING_FAULTS = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)
_OWN_FAULTS = ("55P03", "57014", "54")
# A new connection writes a file too. Its refusal has no code, and in PostgreSQL 15 no cause.
_tells_of_a_full_disk = re.compile("(?:FATAL|PANIC):.*(?:No space left|write init file)").search
_DRIVER_DEFAULTS = {
    "application_name": "bee",
    "client_encoding": "utf8",
    "connect_timeout": "4",
    "keepalives_idle": "20",
    "tcp_user_timeout": "20000",
}


class Database:
    """A pool that never opens more than `connections`. When all are in use, callers queue."""

    def __init__(self, url: str, connections: int = 1, patience: float = 5) -> None:
        try:
            parameters = {**_DRIVER_DEFAULTS, **parse_dsn(url)}
        except psycopg2.ProgrammingError:
            raise InvalidInput(
                "BEE_DATABASE_URL is not valid: write postgresql://USER:PASSWORD@HOST:PORT/NAME."
            ) from None
        self._url = url
        self._patience = patience
        self._begin_statement = _BEGIN.format(lock_ms=5000)
        self.place = f"{parameters.get('host', 'localhost')}:{parameters.get('port', 5432)}"
        self._engine = sa.create_engine(
            "postgresql+psycopg2://",
            connect_args=parameters,
            isolation_level="AUTOCOMMIT",
            pool_size=connections,
            max_overflow=0,
            pool_timeout=60,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            use_native_hstore=False,
            hide_parameters=True,
        )

    def run(
        self,
        step: Callable[Concatenate[sa.Connection, _P], _T],
        *args: _P.args,
        **kwargs: _P.kwargs,
    ) -> _T:
        """Run `step` in one transaction, and again after a passing fault."""

        def attempt() -> _T:
            with _committed(self._begin()) as connection:
                return step(connection, *args, **kwargs)

        with self._explained():
            return self._retrying(attempt)

    def ping_apart(self) -> None:
        """Once, on a connection outside the pool."""
        with closing(Database(self._url, patience=0)) as apart:
            apart.run(lambda _: None)

    def with_lock_wait(self, seconds: float) -> Self:
        """The same pool, with transactions that give up on a lock so soon."""
        twin = copy.copy(self)
        twin._begin_statement = _BEGIN.format(lock_ms=round(seconds * 1000))
        return twin

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """For work that cannot be repeated. Only the connecting is tried again."""
        with self._explained(), _committed(self._retrying(self._begin)) as connection:
            yield connection

    @contextmanager
    def outside_transaction(self) -> Iterator[sa.Connection]:
        """For the statements that PostgreSQL refuses inside one, such as VACUUM."""
        with self._explained(), self._retrying(self._engine.connect) as connection:
            yield connection

    @property
    def in_use(self) -> int:
        assert isinstance(self._engine.pool, sa.QueuePool)
        return self._engine.pool.checkedout()

    def close(self) -> None:
        self._engine.dispose()

    def _retrying(self, attempt: Callable[[], _T]) -> _T:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing),
            stop=tenacity.stop_after_delay(self._patience),
            wait=tenacity.wait_random_exponential(0.1, max=1),
            reraise=True,
        )(attempt)

    def _begin(self) -> sa.Connection:
        connection = self._engine.connect()
        try:
            connection.exec_driver_sql(self._begin_statement)
        except BaseException:
            connection.invalidate()
            connection.close()
            raise
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.SQLAlchemyError as error:
            original = getattr(error, "orig", error)
            first_line = str(original).strip().partition("\n")[0]
            if isinstance(original, InsufficientPrivilege):
                raise Unusable(
                    f"PostgreSQL at {self.place} refuses Bee's role ({first_line}): "
                    "use the role that owns Bee's tables."
                ) from error
            if isinstance(original, LockNotAvailable | QueryCanceled):
                raise Locked(
                    f"PostgreSQL at {self.place} kept Bee waiting ({first_line}): "
                    "end the transaction that locks its rows, which `bee doctor` names."
                ) from error
            if _tells_of_a_full_disk(first_line) or isinstance(original, psycopg2.errors.DiskFull):
                raise DiskFull(
                    f"The disk of PostgreSQL at {self.place} is full: free some space there. "
                    "BEE_RETENTION_DAYS bounds what Bee keeps."
                ) from error
            if not _is_passing(error):
                raise
            cause = " ".join(first_line.rpartition("failed: ")[2].split())
            raise Unavailable(
                f"Cannot use PostgreSQL at {self.place} ({cause}): "
                "check that it is running and that BEE_DATABASE_URL is right."
            ) from error


def _is_passing(error: BaseException) -> bool:
    # These are the statement's own: a lock that was waited for already, a time-out, a size limit.
    if (getattr(getattr(error, "orig", None), "pgcode", None) or "").startswith(_OWN_FAULTS):
        return False
    return isinstance(error, _PASSING_FAULTS) or getattr(error, "connection_invalidated", False)


@contextmanager
def _committed(connection: sa.Connection) -> Iterator[sa.Connection]:
    with connection:
        try:
            yield connection
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            if not connection.invalidated:
                try:
                    connection.exec_driver_sql("ROLLBACK")
                except sa.exc.DBAPIError:
                    connection.invalidate()
            raise
