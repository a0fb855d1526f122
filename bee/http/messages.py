"""One request and its answer, as engines and policies see them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Use(NamedTuple):
    """How a page asks for an asset, which decides the headers of a visitor's request."""

    destination: str
    """As in Sec-Fetch-Dest, or `fetch` for a preload of that kind."""
    mode: str = "no-cors"
    origin: str | None = None
    """The page's."""
    headers: tuple[tuple[str, str], ...] = ()
    """The request headers that a page in the browser chose."""


@dataclass(frozen=True, slots=True)
class Route:
    """How to reach a server. Requests share connections only when their routes are equal."""

    address: str | None = None
    """Connect to this IP address, keeping the URL's Host header and TLS name."""
    proxy: str | None = None
    """An http, https, socks5 or socks5h URL, which may hold a password."""
    ca_pem: str | None = None
    """Certificates to trust instead of the usual ones."""
    insecure: bool = False
    allowed_networks: tuple[str, ...] | None = None
    """None reaches any address. Otherwise: public addresses, and these CIDRs."""
    connect_to: tuple[str, int] | None = None
    """Connect to this host and port, keeping Host and the TLS name. `address` replaces the host."""


@dataclass(frozen=True, slots=True)
class Request:
    url: str
    """Canonical, as `bee.urls.canonical` gives it. Sent byte for byte."""
    headers: Mapping[str, str]
    route: Route
    timeout: float
    """Seconds for everything: name look-up, connection, headers and body."""
    max_bytes: int
    """The most body to accept, as sent and as unpacked."""
    method: str = "GET"
    body: bytes | None = None


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    """Names in lower case. Repeated fields are joined by ", " in the order received."""
    ttfb_ms: float
    total_ms: float
    size: int
    """Bytes of body on the wire."""
    digest: int | None = None
    """For HTML, a checksum of those bytes."""
    is_blank: bool = False
    """Whether it is HTML of nothing but white space."""


class Fault(StrEnum):
    """Why a request got no usable answer."""

    DNS = "dns"
    REFUSED = "refused"
    CONNECTION = "connection"
    TIMEOUT = "timeout"
    CERTIFICATE = "certificate"
    TLS = "tls"
    PROXY = "proxy"
    PROTOCOL = "protocol"
    TOO_LARGE = "too_large"
    FORBIDDEN_ADDRESS = "forbidden_address"


class FetchError(Exception):
    """A request failed. The message is a clause for users, and holds no credentials."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault
