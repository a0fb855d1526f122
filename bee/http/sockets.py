"""Name look-ups and sockets that keep to one deadline, and to the addresses a job may reach."""

import io
import socket
import ssl
import threading
import time
from concurrent.futures import Future
from ipaddress import ip_address
from typing import Any, cast

from urllib3.util.ssltransport import SSLTransport

from bee.model.http import Fault, FetchError
from bee.policy.addresses import may_reach

# Changing a socket's time-out is a system call, which a difference this small is not worth.
_SLACK_SECONDS = 0.02


def time_left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


class TimedSocket:
    """A socket whose calls share a deadline. A plain time-out starts afresh with every byte."""

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self.deadline = deadline
        self.received = 0
        self._sock = sock
        self._stream: socket.socket | SSLTransport = sock

    def start_tls(self, context: ssl.SSLContext, name: str) -> None:
        self._arm()
        name = name.rstrip(".")
        if isinstance(self._sock, ssl.SSLSocket):  # Inside a tunnel through an HTTPS proxy.
            self._stream = SSLTransport(cast(socket.socket, _Tunnel(self)), context, name)
        else:
            self._stream = self._sock = context.wrap_socket(self._sock, server_hostname=name)

    def sendall(self, data: bytes) -> None:
        self._arm().sendall(data)

    def recv_into(self, buffer: Any) -> int:
        count = cast(int, self._arm().recv_into(buffer))
        self.received += count
        return count

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self), 65536)

    def fileno(self) -> int:
        return self._sock.fileno()

    def close(self) -> None:
        self._sock.close()

    def _arm(self) -> socket.socket | SSLTransport:
        left = time_left(self.deadline)
        if abs((self._sock.gettimeout() or 0) - left) > _SLACK_SECONDS:
            self._sock.settimeout(left)
        return self._stream


class _Tunnel:
    """The proxy's side of nested TLS, where one outer read may take many inner ones."""

    def __init__(self, owner: TimedSocket) -> None:
        self._owner = owner

    def recv(self, size: int) -> bytes:
        self._owner._arm()
        return self._owner._sock.recv(size)

    def sendall(self, data: bytes) -> None:
        self._owner._arm()
        self._owner._sock.sendall(data)


class _Reader(io.RawIOBase):
    def __init__(self, sock: TimedSocket) -> None:
        self._sock = sock

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._sock.recv_into(buffer)


def dial(host: str, port: int, allowed: tuple[str, ...] | None, deadline: float) -> TimedSocket:
    """Connect to the very addresses that were checked, so a second look-up cannot differ."""
    found = resolve(host, deadline)
    addresses = [address for address in found if allowed is None or may_reach(address, allowed)]
    if not addresses:
        raise forbidden(host)
    while True:
        # An address that swallows packets must leave time for the others.
        patience = time_left(deadline) / min(len(addresses), 4)
        try:
            sock = socket.create_connection((addresses.pop(0), port), patience)
        except OSError:
            if not addresses:
                raise
        else:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return TimedSocket(sock, deadline)


def forbidden(host: str) -> FetchError:
    return FetchError(
        Fault.FORBIDDEN_ADDRESS, f"{host} is not at a public address, nor in BEE_ALLOW_NETWORKS"
    )


def resolve(host: str, deadline: float) -> list[str]:
    try:
        return [str(ip_address(host))]
    except ValueError:
        pass
    # The system's resolver takes no time-out, so it is waited for from outside.
    answer: Future[list[str]] = Future()
    threading.Thread(target=_look_up, args=(host, answer), name="bee-dns", daemon=True).start()
    try:
        return answer.result(time_left(deadline))
    except TimeoutError:
        raise FetchError(Fault.TIMEOUT, f"looking up the name {host} took too long") from None


def _look_up(host: str, answer: Future[list[str]]) -> None:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        answer.set_exception(FetchError(Fault.DNS, f"the name {host} does not resolve"))
    else:
        answer.set_result([str(address[0]) for *_, address in found])
