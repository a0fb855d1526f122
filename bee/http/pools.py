"""Kept-alive connections for any number of hosts, in a bounded number of sockets."""

import threading
from collections import OrderedDict
from typing import cast

from urllib3 import HTTPConnectionPool
from urllib3.exceptions import ClosedPoolError

from bee.http.connections import Connection
from bee.model.http import Route
from bee.model.urls import host_and_port

MAX_PER_HOST = 100
MAX_KEPT = 400
"""For all hosts together: well under the usual limit of 1,024 open files."""


class Pool(HTTPConnectionPool):
    def __init__(self, origin: str, route: Route) -> None:
        super().__init__(*host_and_port(origin), maxsize=MAX_PER_HOST)
        self._origin = origin
        self._route = route

    def take(self) -> Connection:
        """The connection used last, closed if the server has hung up; else a new one."""
        try:
            return cast(Connection, self._get_conn())
        except ClosedPoolError:  # Evicted a moment ago, by another thread.
            return self._new_conn()

    def give_back(self, connection: Connection) -> None:
        self._put_conn(connection)

    def _new_conn(self) -> Connection:
        self.num_connections += 1
        return Connection(self._origin, self._route)


class Pools:
    """A pool for each origin and route. Those unused for longest are closed first."""

    def __init__(self, max_kept: int) -> None:
        self._max_kept = max_kept
        self._pools: OrderedDict[tuple[str, Route], Pool] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, origin: str, route: Route) -> tuple[Pool, Connection]:
        key = (origin, route)
        with self._lock:
            if pool := self._pools.get(key):
                self._pools.move_to_end(key)
            else:
                pool = self._pools[key] = Pool(origin, route)
        connection = pool.take()
        if connection.is_closed:
            self._trim()
        return pool, connection

    def close(self) -> None:
        with self._lock:
            while self._pools:
                self._pools.popitem()[1].close()

    def _trim(self) -> None:
        with self._lock:
            kept = sum(pool.num_connections for pool in self._pools.values())
            while kept > self._max_kept and len(self._pools) > 1:
                _, oldest = self._pools.popitem(last=False)
                kept -= oldest.num_connections
                oldest.close()
