"""The values of --proxy. Several stand for regions, and each has a name."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

_named = re.compile(r"([\w.-]{1,60})=(.*)", re.DOTALL).fullmatch


def parse_proxies(given: Sequence[str]) -> dict[str | None, str]:
    """By name. One alone needs none, and of several the default is its host and port."""
    proxies: dict[str | None, str] = {}
    for text in given:
        name, url = match.groups() if (match := _named(text)) else (None, text)
        server = _server_of(url)
        name = name or (server if len(given) > 1 else None)
        if name in proxies:
            raise ValueError(f"two are called {name}: name each, as in eu=http://host:3128")
        proxies[name] = url
    return proxies


def _server_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        schemes = ("http", "https", "socks5", "socks5h")
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise ValueError("must be a URL such as http://host:3128 or socks5://host:1080")
