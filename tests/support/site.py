"""A real origin on loopback, which records what it is asked and when."""

import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from http.client import responses
from itertools import pairwise
from typing import Self

DEFAULT_HEADERS = {"Content-Type": "text/html", "Cache-Control": "public, max-age=600"}
_TYPES = {
    "css": "text/css",
    "mp4": "video/mp4",
    "svg": "image/svg+xml",
    **dict.fromkeys(("js", "mjs"), "text/javascript"),
    **{end: f"image/{end}" for end in ("png", "jpg", "gif", "webp", "ico")},
    **{end: f"font/{end}" for end in ("woff", "woff2", "ttf")},
}
_used_ports: set[int] = set()


def free_port() -> int:
    with _listen(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _listen(address: tuple[str, int]) -> socket.socket:
    """Port 0 gives one that no server has had, as a shared fleet still has the jobs for it."""
    while True:
        listener = socket.create_server(address, backlog=1024)
        port = listener.getsockname()[1]
        if address[1] or port not in _used_ports:
            _used_ports.add(port)
            return listener
        listener.close()


@dataclass(slots=True)
class Seen:
    """One request. `ended` and `status` are None until it is answered."""

    method: str
    path: str
    headers: dict[str, str]
    """Names in lower case."""
    started: float
    ended: float | None = None
    """Stamped just before the last byte leaves, so that overlap is never overcounted."""
    status: int | None = None
    body: bytes = b""
    connection: int = 0
    """The client's port: equal for requests that shared a connection."""
    target: str = ""
    """The path as it came, with the parameters of Bee's probes and samples."""


@dataclass(frozen=True, slots=True)
class Reply:
    body: bytes | str | Iterable[bytes] = b"page"
    """An iterable is sent in chunks, each as it is produced."""
    status: int = 200
    headers: Mapping[str, str | None] | None = None
    """Laid over DEFAULT_HEADERS. None as a value removes a default."""
    delay: float = 0
    raw: bool = False
    """Send `body` as the whole answer, status line included, and then hang up."""


Handler = Callable[[Seen], Reply]


class Site:
    """An HTTP/1.1 server with a thread for each connection. `tls` is a server-side context."""

    def __init__(
        self, latency: float = 0.0, tls: ssl.SSLContext | None = None, address=("127.0.0.1", 0)
    ) -> None:
        self.latency = latency
        self.requests: list[Seen] = []
        self.probes: list[Seen] = []
        """Bee's, which are kept apart. Like most sites, this one passes over their parameter."""
        self.fallback: Handler = lambda _: Reply(b"Not found", 404, {"Cache-Control": "no-store"})
        self._tls = tls
        self._handlers: dict[str, Handler] = {}
        self._connections: set[socket.socket] = set()
        self._closing = threading.Event()
        self._listener = _listen(address)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self.port: int = self._listener.getsockname()[1]
        self.domain = f"{address[0]}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.domain}"

    def __enter__(self) -> Self:
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        socket.create_connection(self._listener.getsockname()).close()  # Wakes the acceptor.
        self._acceptor.join()
        self._listener.close()
        self.hang_up()

    def serve(self, path, body=b"page", status=200, headers=None, delay=0) -> None:
        """Answer this exact request target."""
        reply = Reply(body, status, headers, delay)
        self._handlers[path] = lambda _: reply

    def serve_with(self, path: str, handler: Handler) -> None:
        self._handlers[path] = handler

    def add_pages(self, n: int, sitemap: bool = True) -> list[str]:
        """Serve /p/0, /p/1..., and a sitemap that names them as the visitor reached the site."""
        paths = [f"/p/{number}" for number in range(n)]
        for path in paths:
            self.serve(path, f"<!doctype html><title>{path}</title><h1>{path}</h1>".encode())

        def list_pages(request: Seen) -> Reply:
            scheme = request.headers.get("x-forwarded-proto", "https" if self._tls else "http")
            root = f"{scheme}://{request.headers['host']}"
            urls = "".join(f"<url><loc>{root}{path}</loc></url>" for path in paths)
            xml = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>'
            return Reply(xml, headers={"Content-Type": "application/xml"})

        if sitemap:
            self.serve_with("/sitemap.xml", list_pages)
        return paths

    def hang_up(self) -> None:
        """Close every open connection, as a server does with idle ones."""
        for connection in list(self._connections):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    @property
    def page_requests(self) -> list[Seen]:
        """The requests without robots.txt, sitemaps and 404s."""
        return [
            seen
            for seen in list(self.requests)
            if seen.status != 404 and seen.path != "/robots.txt" and "sitemap" not in seen.path
        ]

    def peak_concurrency(self) -> int:
        now = time.time()
        requests = self.requests + self.probes
        changes = [(seen.started, 1) for seen in requests]
        changes += [(seen.ended or now, -1) for seen in requests]
        peak = in_flight = 0
        for _, change in sorted(changes):
            in_flight += change
            peak = max(peak, in_flight)
        return peak

    def gaps(self) -> list[float]:
        """Seconds from the end of each request to the start of the next; negative on overlap."""
        ordered = sorted(self.requests + self.probes, key=lambda seen: seen.started)
        now = time.time()
        return [later.started - (earlier.ended or now) for earlier, later in pairwise(ordered)]

    def _accept(self) -> None:
        while True:
            connection, (_, port) = self._listener.accept()
            if self._closing.is_set():
                connection.close()
                return
            threading.Thread(target=self._converse, args=(connection, port), daemon=True).start()

    def _converse(self, connection: socket.socket, port: int) -> None:
        try:
            with suppress(OSError):  # Clients hang up when they please.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    connection = self._tls.wrap_socket(connection, server_side=True)
                self._connections.add(connection)
                with connection.makefile("rb") as stream:
                    while request := _read_request(stream, port):
                        is_probe = "bee-probe" in request.headers
                        (self.probes if is_probe else self.requests).append(request)
                        if not self._answer(connection, request):
                            break
        finally:
            self._connections.discard(connection)
            connection.close()

    def _answer(self, connection: socket.socket, request: Seen) -> bool:
        """Send the reply, and say whether the connection stays open."""
        try:
            request.path = re.sub(r"[?&](bee-probe=\w+|\w+=bee[0-9a-f]{12})", "", request.path)
            reply = self._handlers.get(request.path, self.fallback)(request)
            request.status = reply.status
            if reply.status < 300:
                reply = replace(reply, headers={**_type_of(request.path), **(reply.headers or {})})
            if pause := self.latency + reply.delay:
                self._closing.wait(pause)
            for piece, is_last in _pieces(reply, head_only=request.method == "HEAD"):
                if self._closing.is_set():
                    return False
                if is_last:
                    request.ended = time.time()
                connection.sendall(piece)
        finally:
            request.ended = request.ended or time.time()
        return not reply.raw and request.headers.get("connection", "").lower() != "close"


def _type_of(path: str) -> dict[str, str]:
    kind = _TYPES.get(path.partition("?")[0].rpartition(".")[2])
    return {"Content-Type": kind} if kind else {}


def _read_request(stream, port: int) -> Seen | None:
    words = stream.readline().decode("latin-1").split(" ")
    if len(words) != 3:
        return None
    started = time.time()
    headers = {}
    while line := stream.readline().rstrip(b"\r\n"):
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    body = stream.read(int(headers.get("content-length", 0)))
    return Seen(words[0], words[1], headers, started, body=body, connection=port, target=words[1])


def _pieces(reply: Reply, head_only: bool) -> Iterator[tuple[bytes, bool]]:
    """The writes that make up a reply, each with whether it is known to be the last."""
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    if reply.raw:
        yield from [(body, True)] if isinstance(body, bytes) else ((part, False) for part in body)
    elif head_only or reply.status in (204, 304):
        yield _head(reply, {"Content-Length": len(body)} if isinstance(body, bytes) else {}), True
    elif isinstance(body, bytes):
        whole = _head(reply, {"Content-Length": len(body)}) + body
        if len(whole) > 65536:  # A large write blocks, and the request lasts until it is done.
            yield whole[:-1], False
            whole = whole[-1:]
        yield whole, True
    else:
        yield _head(reply, {"Transfer-Encoding": "chunked"}), False
        yield from ((b"%x\r\n%b\r\n" % (len(chunk), chunk), False) for chunk in body if chunk)
        yield b"0\r\n\r\n", True


def _head(reply: Reply, framing: Mapping[str, object]) -> bytes:
    fields = [*DEFAULT_HEADERS.items(), *framing.items(), *(reply.headers or {}).items()]
    chosen = {name.lower(): (name, value) for name, value in fields}
    lines = "".join(f"{name}: {value}\r\n" for name, value in chosen.values() if value is not None)
    reason = responses.get(reply.status, "Unknown")
    return f"HTTP/1.1 {reply.status} {reason}\r\n{lines}\r\n".encode("latin-1")
