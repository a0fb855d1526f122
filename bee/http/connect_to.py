"""Connecting somewhere other than where a URL's host points."""

import ipaddress
import re
from contextlib import suppress
from typing import NamedTuple

from bee.urls import canonical, host_and_port

_rule = re.compile(":".join([r"(\[[0-9a-fA-F:.]+\]|[\w.-]*):([1-9][0-9]*|)"] * 2)).fullmatch


class Pin(NamedTuple):
    """One `--resolve HOST:PORT:ADDRESS`."""

    host: str
    port: int
    address: str

    @classmethod
    def parse(cls, text: str) -> "Pin":
        try:
            host, port, address = text.split(":", 2)
            return cls(
                host.encode("idna").decode().lower(),
                int(port),
                str(ipaddress.ip_address(address.strip("[]"))),
            )
        except ValueError:
            raise ValueError(
                f"{text!r} is not HOST:PORT:ADDRESS, as in example.com:443:192.0.2.1"
            ) from None


class ConnectTo(NamedTuple):
    """One `--connect-to HOST:PORT:HOST2:PORT2`. An empty field matches all, or changes nothing."""

    host: str
    port: int | None
    to_host: str
    to_port: int | None

    @classmethod
    def parse(cls, text: str) -> "ConnectTo":
        with suppress(ValueError):
            if match := _rule(text):
                return cls(*_place(match[1], match[2]), *_place(match[3], match[4]))
        raise ValueError(
            f"{text!r} is not HOST:PORT:HOST2:PORT2, as in example.com:80:localhost:6081"
        )

    def place_for(self, url: str) -> tuple[str, int] | None:
        host, port = host_and_port(url)
        if self.host in ("", host) and self.port in (None, port):
            return self.to_host or host, self.to_port or port
        return None


def _place(host: str, port: str) -> tuple[str, int | None]:
    """Spelled as in a canonical URL, which also checks it."""
    name, number = host_and_port(canonical(f"http://{host or 'any'}:{port}/"))
    return host and name, number if port else None
