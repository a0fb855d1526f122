"""The HTTP engine: one request, sent exactly as given, within one deadline."""

import time
from collections.abc import Callable, Mapping
from typing import IO

from bee.http.bodies import Body
from bee.http.pools import MAX_KEPT, Pools
from bee.model.http import Request, Response
from bee.model.urls import origin_of

Sink = Callable[[int, Mapping[str, str]], IO[bytes] | None]
"""Given the status and headers, returns a file for the unpacked body, or None to drop it."""


class HttpClient:
    """Shared by all the threads of a worker.

    It follows no redirect, keeps no cookie, and takes no proxy or password from the environment.
    """

    def __init__(self, max_kept: int = MAX_KEPT) -> None:
        self._pools = Pools(max_kept)

    def fetch(self, request: Request, sink: Sink | None = None) -> Response:
        """Raises FetchError. Errors from the sink or its file are not the site's, and pass."""
        started = time.monotonic()
        pool, connection = self._pools.take(origin_of(request.url), request.route)
        reusable = False
        try:
            with connection.ask(request, started + request.timeout) as answer:
                first_byte = time.monotonic()
                body = Body(answer, connection.server, request.max_bytes)
                file = sink(answer.status, answer.fields) if sink else None
                if file is None:
                    body.drop()
                else:
                    body.unpack_into(file)
                ended = time.monotonic()
                reusable = answer.keeps_alive and answer.isclosed()
        finally:
            if not reusable:
                connection.close()
            pool.give_back(connection)
        ttfb_ms, total_ms = (first_byte - started) * 1000, (ended - started) * 1000
        return Response(answer.status, answer.fields, ttfb_ms, total_ms, body.size)

    def close(self) -> None:
        """Close the kept connections. Requests in flight finish, and then close theirs."""
        self._pools.close()
