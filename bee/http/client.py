"""The HTTP engine: one request, sent exactly as given, within one deadline."""

import threading
from collections import deque
from contextlib import closing

import pycurl

from bee.http.messages import Request, Response, Route
from bee.http.transfer import Sink, Transfer, Writable
from bee.urls import origin_of

__all__ = ["HttpClient", "Sink", "Writable"]

MAX_KEPT = 400
"""Idle connections, for all hosts together."""

_Key = tuple[str, Route]


class HttpClient:
    """Shared by all the threads of a worker.

    It follows no redirect, keeps no cookie, and takes no proxy or password from the environment.

    A request borrows a handle and a connection. They are kept apart because a handle is costly, as
    it holds the parsed CA bundle, and serves any site. A connection lives in a `CurlShare` of its
    own, for one origin and route, so libcurl cannot reuse it under another guard.
    """

    def __init__(self, max_kept: int = MAX_KEPT) -> None:
        self._handles: list[pycurl.Curl] = []
        # Newest first. A connection that falls off the end closes.
        self._idle: deque[tuple[_Key, pycurl.CurlShare]] = deque(maxlen=max_kept)
        self._lock = threading.Lock()

    def fetch(self, request: Request, sink: Sink | None = None) -> Response:
        """Raises FetchError. Errors from the sink or its file are not the site's, and pass."""
        key = (origin_of(request.url), request.route)
        with self._lock:
            curl = self._handles.pop() if self._handles else pycurl.Curl()
            connection = self._take_connection(key)
        try:
            curl.setopt(pycurl.SHARE, connection)
            with closing(Transfer(request, sink)) as transfer:
                response = transfer.run(curl)
        except BaseException:
            self._give_back(curl)
            connection.close()  # libcurl would reuse an HTTP/2 connection that has gone silent.
            raise
        self._give_back(curl)
        with self._lock:
            self._idle.appendleft((key, connection))
        return response

    def close(self) -> None:
        """Close the kept connections. Requests in flight finish, and then close theirs."""
        with self._lock:
            self._idle = deque(maxlen=0)
            self._handles.clear()

    def _give_back(self, curl: pycurl.Curl) -> None:
        curl.unsetopt(pycurl.SHARE)
        curl.reset()
        with self._lock:
            self._handles.append(curl)

    def _take_connection(self, key: _Key) -> pycurl.CurlShare:
        for index, (kept_for, connection) in enumerate(self._idle):
            if kept_for == key:
                del self._idle[index]
                return connection
        connection = pycurl.CurlShare()
        connection.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_CONNECT)
        connection.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)
        return connection
