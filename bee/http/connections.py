"""One kept-alive connection to an origin, by one route."""

import http.client
import socket
from base64 import b64encode
from contextlib import closing
from typing import cast
from urllib.parse import unquote_to_bytes, urlsplit

from urllib3.connection import HTTPConnection

from bee.http.answers import Answer
from bee.http.faults import HANG_UPS, WIRE_ERRORS, explain
from bee.http.sockets import TimedSocket, dial, forbidden, resolve
from bee.http.trust import context_for
from bee.model.http import Fault, FetchError, Request, Route
from bee.model.urls import host_and_port, target_of
from bee.policy.addresses import may_reach


class _Proxy:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.tls = parts.scheme == "https"
        self.host = parts.hostname or ""
        self.port = parts.port or (443 if self.tls else 80)
        self.name = f"the proxy {_authority(self.host, self.port)}"
        self.headers: dict[str, str] = {}
        if parts.username or parts.password:
            login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self.headers["Proxy-Authorization"] = f"Basic {b64encode(login).decode()}"

    def refusal(self, status: int) -> FetchError:
        what = "wants a valid user and password" if status == 407 else "would not open a tunnel"
        return FetchError(Fault.PROXY, f"{self.name} {what} (HTTP {status})")


class Connection(HTTPConnection):
    """Works below `urlopen`, which rewrites the request target and adds headers of its own."""

    response_class = Answer
    sock: TimedSocket | None
    _buffer: list[bytes]

    def __init__(self, origin: str, route: Route) -> None:
        host, port = host_and_port(origin)
        super().__init__(host, port)
        self.server = origin.partition("//")[2]
        self._name = host
        self._tls = origin.startswith("https:")
        self._route = route
        self._via = _Proxy(route.proxy) if route.proxy else None
        # A proxy that forwards a request picks the address itself, so a pinned one needs a tunnel.
        self._forwarder = None if self._tls or route.address else self._via

    def ask(self, request: Request, deadline: float) -> Answer:
        """Send the request and read the head of its answer."""
        try:
            if sock := self.sock:
                sock.deadline, sock.received = deadline, 0
                try:
                    return self._fetcher(request)
                except HANG_UPS:
                    if sock.received:
                        raise
                    self.close()  # The server gave up on the idle connection as it was reused.
            self._open(deadline)
            return self._fetcher(request)
        except WIRE_ERRORS as error:
            raise explain(error, self.server) from error

    def _fetcher(self, request: Request) -> Answer:
        headers = request.headers
        if self._forwarder:
            headers = {**headers, **self._forwarder.headers}
        target = request.url if self._forwarder else target_of(request.url)
        try:
            self.putrequest(request.method, target, skip_host=True, skip_accept_encoding=True)
            if "host" not in map(str.lower, headers):
                self.putheader("Host", self.server)
            for name, value in headers.items():
                http.client.HTTPConnection.putheader(self, name, value.encode())
        except (ValueError, http.client.InvalidURL):
            self._buffer.clear()  # Or the unsent lines would open the next request.
            # The original message quotes the header, which may be a password.
            message = "the request holds a character that HTTP does not allow"
            raise FetchError(Fault.PROTOCOL, message) from None
        if request.body is not None:
            self.putheader("Content-Length", str(len(request.body)))
        self.endheaders(request.body)
        answer = cast(Answer, http.client.HTTPConnection.getresponse(self))
        if self._forwarder and answer.status == 407:
            raise self._forwarder.refusal(answer.status)
        return answer

    def _open(self, deadline: float) -> None:
        host, allowed = self._route.address or self._name, self._route.allowed_networks
        if self._via is None:
            sock = self.sock = dial(host, self.port, allowed, deadline)
        elif allowed is None or all(may_reach(ip, allowed) for ip in resolve(host, deadline)):
            sock = self._open_proxy(self._via, _authority(host, self.port), deadline)
        else:
            raise forbidden(host)
        if self._tls:
            sock.start_tls(context_for(self._route), self._name)

    def _open_proxy(self, proxy: _Proxy, destination: str, deadline: float) -> TimedSocket:
        try:
            sock = self.sock = dial(proxy.host, proxy.port, self._route.allowed_networks, deadline)
            if proxy.tls:
                sock.start_tls(context_for(self._route), proxy.host)
            if not self._forwarder:
                _tunnel(sock, proxy, destination)
        except WIRE_ERRORS as error:
            explained = explain(error, proxy.name)
            lasting_or_slow = explained.fault in (Fault.CERTIFICATE, Fault.TIMEOUT)
            fault = explained.fault if lasting_or_slow else Fault.PROXY
            raise FetchError(fault, str(explained)) from error
        except FetchError as error:
            if error.fault == Fault.DNS:
                raise FetchError(Fault.PROXY, f"{proxy.name} does not resolve") from error
            raise
        return sock


def _tunnel(sock: TimedSocket, proxy: _Proxy, destination: str) -> None:
    fields = "".join(f"{name}: {value}\r\n" for name, value in proxy.headers.items())
    sock.sendall(f"CONNECT {destination} HTTP/1.1\r\nHost: {destination}\r\n{fields}\r\n".encode())
    with closing(Answer(cast(socket.socket, sock), method="CONNECT")) as answer:
        answer.begin()
    if answer.status >= 300:
        raise proxy.refusal(answer.status)


def _authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
