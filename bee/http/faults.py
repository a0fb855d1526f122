"""From libcurl's errors to a fault and a clause for users."""

import errno
import os
from typing import cast
from urllib.parse import urlsplit

import pycurl

from bee.http.guard import slow_look_up, unresolved
from bee.http.messages import Fault, FetchError, Request
from bee.http.options import destination, is_forwarded, is_socks, proxy_server, usual_bundle

# pycurl has no names for these.
_E_HTTP2_STREAM, _E_PROXY, _E_TOO_LARGE = 92, 97, 100
_BEFORE_SOCKS = (pycurl.E_COULDNT_RESOLVE_PROXY, pycurl.E_COULDNT_CONNECT, _E_PROXY)
_HANG_UPS = (pycurl.E_GOT_NOTHING, pycurl.E_PARTIAL_FILE, pycurl.E_SEND_ERROR, _E_HTTP2_STREAM)
_CUT_SHORT = "closed the connection before its answer was whole"


def explain(
    error: pycurl.error, curl: pycurl.Curl, request: Request, connected: bool
) -> FetchError:
    code, detail = cast(tuple[int, str], error.args)
    proxy, host = request.route.proxy, destination(request.url, request.route)[0]
    if code == pycurl.E_COULDNT_RESOLVE_HOST:
        return unresolved(host)
    if detail.startswith("Resolving timed out"):
        return slow_look_up(urlsplit(proxy or "").hostname or host)
    if code == pycurl.E_SSL_CACERT_BADFILE:
        ours = "the job's CA bundle" if request.route.ca_pem else f"the CA bundle {usual_bundle()}"
        return FetchError(Fault.CERTIFICATE, f"{ours} holds no readable certificate")
    os_error, tunnel = curl.getinfo(pycurl.OS_ERRNO), curl.getinfo(pycurl.HTTP_CONNECTCODE)
    if proxy and tunnel >= 300:
        return _refusal(proxy, tunnel)
    is_through = connected or (code not in _BEFORE_SOCKS if is_socks(request.route) else tunnel)
    if proxy and not is_through:
        fault, clause = _classify(code, detail, os_error, f"the proxy {proxy_server(proxy)}")
        is_lasting_or_slow = fault in (Fault.CERTIFICATE, Fault.TIMEOUT)
        return FetchError(fault if is_lasting_or_slow else Fault.PROXY, clause)
    return FetchError(*_classify(code, detail, os_error, _server(request)))


def _classify(code: int, detail: str, os_error: int, server: str) -> tuple[Fault, str]:
    why = detail.rpartition(": ")[2].rstrip(".")
    match code:
        case pycurl.E_OPERATION_TIMEDOUT:
            return Fault.TIMEOUT, f"{server} did not answer in full within the time-out"
        case pycurl.E_COULDNT_RESOLVE_PROXY:
            return Fault.DNS, f"{server} does not resolve"
        case pycurl.E_COULDNT_CONNECT if os_error == errno.ECONNREFUSED:
            return Fault.REFUSED, f"{server} refused the connection"
        case pycurl.E_COULDNT_CONNECT:
            why = os.strerror(os_error).lower() if os_error else why
            return Fault.CONNECTION, f"the connection to {server} failed ({why})"
        case pycurl.E_PEER_FAILED_VERIFICATION:
            if "local issuer" in why:
                why += "; it may lack its intermediate certificate, a fault that browsers hide"
            return Fault.CERTIFICATE, f"the certificate of {server} is not trusted ({why})"
        case pycurl.E_SSL_CONNECT_ERROR:
            return Fault.TLS, f"TLS with {server} failed ({why.rpartition(':')[2]})"
        case _ if code == _E_PROXY:
            return Fault.PROXY, f"{server} would not open a tunnel ({why})"
        case _ if code == _E_TOO_LARGE or "Too large response headers" in detail:
            return Fault.PROTOCOL, f"{server} sent headers that are too large"
        case _ if code in _HANG_UPS or (code == pycurl.E_RECV_ERROR and "chunk" not in detail):
            return Fault.CONNECTION, f"{server} {_CUT_SHORT}"
        case _:
            return Fault.PROTOCOL, f"the answer from {server} is not valid HTTP ({detail})"


def raise_if_the_proxy_refused(request: Request, status: int) -> None:
    if status == 407 and request.route.proxy and is_forwarded(request.url, request.route):
        raise _refusal(request.route.proxy, status)


def cut_short(request: Request) -> FetchError:
    return FetchError(Fault.CONNECTION, f"{_server(request)} {_CUT_SHORT}")


def badly_packed(request: Request) -> FetchError:
    message = f"the body from {_server(request)} is not packed as its Content-Encoding says"
    return FetchError(Fault.PROTOCOL, message)


def _refusal(proxy: str, status: int) -> FetchError:
    what = "wants a valid user and password" if status == 407 else "would not open a tunnel"
    return FetchError(Fault.PROXY, f"the proxy {proxy_server(proxy)} {what} (HTTP {status})")


def _server(request: Request) -> str:
    return request.url.split("/", 3)[2]
