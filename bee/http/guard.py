"""The address guard for a site behind a proxy, whose address libcurl never dials."""

import socket
import threading
from concurrent.futures import Future

from bee.http.addresses import may_reach
from bee.http.messages import Fault, FetchError


def checked_address(host: str, allowed: tuple[str, ...], timeout: float) -> str:
    """Always the same one of the host's addresses, IPv4 first, so that a connection is reused."""
    answer: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            found = socket.getaddrinfo(host.encode(), None)
            answer.set_result([str(address[0]) for *_, address in found])
        except (OSError, ValueError):
            answer.set_exception(unresolved(host))

    # The system's resolver takes no time-out, so it is waited for from outside.
    threading.Thread(target=look_up, name="bee-dns", daemon=True).start()
    try:
        addresses = answer.result(timeout)
    except TimeoutError:
        raise slow_look_up(host) from None
    if not all(may_reach(address, allowed) for address in addresses):
        raise forbidden(host)
    return min(addresses, key=lambda address: (":" in address, address))


def forbidden(host: str) -> FetchError:
    message = f"{host} is not at a public address, nor in BEE_ALLOW_NETWORKS"
    return FetchError(Fault.FORBIDDEN_ADDRESS, message)


def unresolved(host: str) -> FetchError:
    return FetchError(Fault.DNS, f"the name {host} does not resolve")


def slow_look_up(host: str) -> FetchError:
    return FetchError(Fault.TIMEOUT, f"looking up the name {host} took too long")
