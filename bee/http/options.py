"""A request and its route, as libcurl's options."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

import pycurl
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from bee.http.guard import checked_address
from bee.http.messages import Fault, FetchError, Request, Route
from bee.urls import host_and_port, origin_of, target_of

Options = dict[int, object]

_SUPPRESS_CONNECT_HEADERS, _QUICK_EXIT = 265, 322  # pycurl has no names for these.
_ALWAYS: Options = {
    pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
    pycurl.PROXY: "",  # Empty, so that it is not read from the environment.
    pycurl.NOSIGNAL: True,
    pycurl.MAXCONNECTS: 1,
    pycurl.BUFFERSIZE: 65536,
    pycurl.DNS_CACHE_TIMEOUT: 0,  # Or a retry would get the failure that was remembered.
    _QUICK_EXIT: True,  # Leaves a stuck resolver behind.
}
_CURLS_OWN_HEADERS = ("accept", "content-type", "expect", "proxy-connection", "user-agent")
_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_PROXY_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def options_for(request: Request) -> Options:
    url, route = request.url, request.route
    if route.proxy and route.allowed_networks is not None:
        host, _ = destination(url, route)
        address = checked_address(host, route.allowed_networks, request.timeout)
        route = replace(route, address=address) if is_socks(route) else route
    bundle = usual_bundle() if url.startswith("https:") or route.proxy else None
    options = _reaching(origin_of(url), route, bundle) | {
        # As part of the URL, libcurl would rewrite its escapes, and so the cache key.
        pycurl.REQUEST_TARGET: _line(url if is_forwarded(url, route) else target_of(url)),
        pycurl.HTTPHEADER: _header_lines(tuple(request.headers.items())),
    }
    if request.method != "GET":
        options |= {pycurl.CUSTOMREQUEST: request.method, pycurl.NOBODY: request.method == "HEAD"}
    if request.body is not None:
        options[pycurl.POSTFIELDS] = request.body
    return options


def usual_bundle() -> str:
    return next(filter(None, map(os.environ.get, _BUNDLE_VARIABLES)), DEFAULT_CA_BUNDLE_PATH)


def destination(url: str, route: Route) -> tuple[str, int]:
    host, port = route.connect_to or host_and_port(url)
    return route.address or host, port


def proxy_server(proxy: str) -> str:
    parts = urlsplit(proxy)
    return _authority(parts.hostname or "", parts.port or _PROXY_PORTS[parts.scheme])


def is_socks(route: Route) -> bool:
    return urlsplit(route.proxy or "").scheme.startswith("socks")


def is_forwarded(url: str, route: Route) -> bool:
    """A proxy that forwards a request picks the address itself, so a pinned one needs a tunnel."""
    if not route.proxy or route.address or route.connect_to:
        return False
    return url.startswith("http:") and not is_socks(route)


@lru_cache(maxsize=256)
def _header_lines(headers: tuple[tuple[str, str], ...]) -> tuple[bytes, ...]:
    # To libcurl, "Name;" is an empty header, and "Name:" is none.
    lines = [f"{name}: {value}" if value.strip() else f"{name};" for name, value in headers]
    given = {name.lower() for name, _ in headers}
    lines += [f"{name}:" for name in _CURLS_OWN_HEADERS if name not in given]
    return tuple(map(_line, lines))


def _line(text: str) -> bytes:
    if "\r" in text or "\n" in text or "\0" in text:
        raise FetchError(Fault.PROTOCOL, "the request holds a character that HTTP does not allow")
    return text.encode()


@lru_cache(maxsize=256)
def _reaching(origin: str, route: Route, bundle: str | None) -> Options:
    options = _ALWAYS | {pycurl.URL: origin} | (_trusting(route, bundle) if bundle else {})
    if route.address or route.connect_to:
        options[pycurl.CONNECT_TO] = [_line(f"::{_authority(*destination(origin, route))}")]
    if route.proxy:
        proxy = urlsplit(route.proxy)
        # Rebuilt, as libcurl quotes it in errors, and may take its path for a Unix socket.
        options[pycurl.PROXY] = _line(f"{proxy.scheme}://{proxy_server(route.proxy)}")
        if proxy.username or proxy.password:
            options[pycurl.PROXYUSERPWD] = _line(f"{proxy.username}:{proxy.password or ''}")
        options[pycurl.NOPROXY] = ""
        options[pycurl.HTTPPROXYTUNNEL] = not is_socks(route) and not is_forwarded(origin, route)
        options[_SUPPRESS_CONNECT_HEADERS] = True
    return options


def _trusting(route: Route, bundle: str) -> Options:
    # libcurl keeps a parsed file for the next connection only if it has no folder as well.
    file, folder = (None, bundle) if Path(bundle).is_dir() else (bundle, None)
    if route.ca_pem or route.insecure:
        file = folder = None
    pem = route.ca_pem.encode() if route.ca_pem and not route.insecure else None
    for_site_and_proxy = {
        (pycurl.CAINFO, pycurl.PROXY_CAINFO): file and os.fsencode(file),
        (pycurl.CAPATH, pycurl.PROXY_CAPATH): folder and os.fsencode(folder),
        (pycurl.CAINFO_BLOB, pycurl.PROXY_CAINFO_BLOB): pem,
        (pycurl.SSL_VERIFYPEER, pycurl.PROXY_SSL_VERIFYPEER): not route.insecure,
        (pycurl.SSL_VERIFYHOST, pycurl.PROXY_SSL_VERIFYHOST): 0 if route.insecure else 2,
    }
    ends = 2 if route.proxy else 1
    return {name: value for names, value in for_site_and_proxy.items() for name in names[:ends]}


def _authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
