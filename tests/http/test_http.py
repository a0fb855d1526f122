import io
import os
import platform
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from bee.http.client import HttpClient
from bee.http.messages import Fault, Request, Route
from tests.support.site import Reply, free_port

OK = b"HTTP/1.1 200 OK\r\n"


def serve_raw(site, data):
    site.serve_with("/", lambda _: Reply(data, raw=True))
    return f"{site.url}/"


def drip(start, piece):
    yield start
    for _ in range(250):
        time.sleep(0.02)
        yield piece


@pytest.mark.parametrize("target", ["/a[1]|b?c[]=%7e&d=%zz", "/%7e%2f", "//a//b", "/a?", "/^`{}"])
def test_the_target_is_sent_byte_for_byte(site, fetch, target):
    fetch(site.url + target)
    assert site.requests[0].path == target


def test_only_the_given_headers_and_host_are_sent(site, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    site.serve("/", status=302, headers={"Set-Cookie": "id=1", "Location": "/next"})
    statuses = [fetch(f"{site.url}/", headers={"Accept": "*/*"}).status for _ in range(2)]
    assert statuses == [302, 302]
    assert [seen.headers for seen in site.requests] == [{"host": site.domain, "accept": "*/*"}] * 2


def test_a_given_host_replaces_the_urls(site, fetch):
    fetch(f"{site.url}/", headers={"HOST": "shop.test"})
    assert site.requests[0].headers == {"host": "shop.test"}


def test_a_header_that_cannot_be_sent_is_not_quoted(site, fetch, failure):
    error = failure(f"{site.url}/", headers={"Authorization": "secret\r\nX: 1"})
    assert (error.fault, "secret" in str(error)) == (Fault.PROTOCOL, False)
    assert fetch(f"{site.url}/").status == 200
    assert [seen.headers for seen in site.requests] == [{"host": site.domain}]


def test_every_kind_of_answer_leaves_the_connection_ready_for_the_next(site, fetch):
    site.serve("/empty", b"")
    site.serve("/none", status=204)
    site.serve_with("/chunks", lambda _: Reply([b"ab", b"c"]))
    responses = [
        fetch(f"{site.url}/", method="HEAD"),
        fetch(f"{site.url}/", method="POST", body=b"{}"),
        *(fetch(site.url + path) for path in ("/empty", "/none", "/chunks", "/")),
    ]
    assert [response.size for response in responses] == [0, 4, 0, 0, 3, 4]
    assert site.requests[1].body == b"{}"
    assert len({seen.connection for seen in site.requests}) == 1


def test_the_first_byte_is_timed_apart_from_the_last(site, fetch):
    def late_body():
        time.sleep(0.1)
        yield b"late"

    site.serve_with("/", lambda _: Reply(late_body(), delay=0.05))
    response = fetch(f"{site.url}/")
    assert 50 <= response.ttfb_ms < response.total_ms
    assert response.total_ms >= 150


def test_a_connection_closed_while_idle_is_replaced(site, fetch):
    fetch(f"{site.url}/")
    site.hang_up()
    assert fetch(f"{site.url}/").status == 200


def test_a_hang_up_is_retried_once_and_only_on_a_reused_connection(site, fetch, failure):
    fetch(f"{site.url}/")
    assert failure(serve_raw(site, b"")).fault == Fault.CONNECTION
    assert len(site.requests) == 3


def test_a_request_whose_answer_began_is_not_repeated(site, fetch, failure):
    fetch(f"{site.url}/")
    assert failure(serve_raw(site, OK)).fault == Fault.CONNECTION
    assert len(site.requests) == 2


def test_threads_each_get_their_own_answer(site, fetch):
    def body_of(path):
        fetch(site.url + path, body := io.BytesIO())
        return body.getvalue().decode()

    site.fallback = lambda request: Reply(request.path)
    paths = [f"/{number}" for number in range(300)]
    with ThreadPoolExecutor(20) as threads:
        assert list(threads.map(body_of, paths)) == paths
    assert len({seen.connection for seen in site.requests}) <= 20


def test_many_hosts_keep_few_sockets_open(site):
    def open_sockets():
        connections = psutil.Process().net_connections()
        return sum(bool(each.raddr) and each.raddr.port == site.port for each in connections)

    with closing(HttpClient(max_kept=5)) as client:
        for number in range(40):
            url = f"http://host{number}.test:{site.port}/"
            client.fetch(Request(url, {}, Route(address="127.0.0.1"), 10, 100))
        assert open_sockets() == 5
    assert open_sockets() == 0


def test_odd_headers_are_read_as_a_browser_reads_them(site, fetch):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
    many = b"".join(b"X-%d: 1\r\n" % number for number in range(600))
    odd = "Vary: a\r\nVARY: b\nX-Control: a\1b\r\nX-Fold: a\r\n b\r\nLocation: /é\r\n\r\n"
    response = fetch(serve_raw(site, hints + OK + many + odd.encode() + b"until the end"))
    assert (response.status, response.size, len(response.headers)) == (200, 13, 604)
    values = [response.headers[name] for name in ("vary", "x-control", "x-fold", "location")]
    assert values == ["a, b", "ab", "a b", "/é"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"no colon", "Header without colon"),
        (b"X: a\0b", "byte in header"),
        (b"X: " + b"a" * 300_000, "headers that are too large"),
        (b"X: a\r\n" * 60_000 + b"X: a", "headers that are too large"),
    ],
    ids=["no colon", "NUL", "long", "many"],
)
def test_a_header_that_libcurl_refuses_is_explained(site, failure, line, reason):
    error = failure(serve_raw(site, OK + line + b"\r\n\r\n"))
    assert error.fault == Fault.PROTOCOL
    assert reason in str(error)


def test_a_trailer_is_no_header(site, fetch):
    chunks = b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nAge: 9\r\n\r\n"
    assert fetch(serve_raw(site, OK + chunks)).headers == {"transfer-encoding": "chunked"}


def test_a_post_gets_only_its_length_added_and_an_empty_header_is_sent(site, fetch):
    fetch(f"{site.url}/", headers={"Accept": "", "X": " "}, method="POST", body=bytes(2**21))
    added = {"host": site.domain, "content-length": str(2**21)}
    assert site.requests[0].headers == {"accept": "", "x": "", **added}


def test_no_password_is_taken_from_netrc(site, fetch, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login bee password secret\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    fetch(f"{site.url}/")
    assert site.requests[0].headers == {"host": site.domain}


def test_only_http_is_spoken(site, failure):
    assert failure(f"gopher://{site.domain}/", timeout=1).fault == Fault.PROTOCOL


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        pytest.param(OK + b"Content-Length: 9\r\n\r\nabc", Fault.CONNECTION, id="cut body"),
        pytest.param(OK + b"Transfer-Encoding: chunked\r\n\r\n9\r\na", Fault.CONNECTION, id="cut"),
        pytest.param(OK + b"Content-Ty", Fault.CONNECTION, id="cut head"),
        pytest.param(OK + b"Transfer-Encoding: chunked\r\n\r\n-1\r\na", Fault.PROTOCOL, id="-1"),
        pytest.param(OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", Fault.PROTOCOL),
        pytest.param(OK + b"X: " + b"a" * 300_000 + b"\r\n\r\n", Fault.PROTOCOL, id="huge header"),
        pytest.param(b"SSH-2.0-OpenSSH\r\n", Fault.PROTOCOL, id="not HTTP"),
    ],
)
def test_a_broken_answer_is_a_fault_and_spoils_nothing(site, fetch, failure, answer, fault):
    assert failure(serve_raw(site, answer)).fault == fault
    assert fetch(f"{site.url}/other").status == 404


@pytest.mark.parametrize("start", [OK + b"X: ", OK + b"\r\n"], ids=["headers", "body"])
def test_a_dripping_answer_meets_the_deadline(site, failure, start):
    assert failure(serve_raw(site, drip(start, b"a")), timeout=0.2).fault == Fault.TIMEOUT


def test_a_silent_tls_handshake_meets_the_deadline(failure):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}/"
        assert failure(url, route=Route(insecure=True), timeout=0.1).fault == Fault.TIMEOUT


STUCK = """
import sys
from bee.http.client import HttpClient
from bee.http.messages import FetchError, Request, Route

client = HttpClient()
for route in (Route(), Route(), Route(proxy="http://127.0.0.1:1", allowed_networks=())):
    try:
        client.fetch(Request(sys.argv[1], {}, route, 0.1, 100))
    except FetchError as error:
        print(error.fault, error)
client.close()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it stalls glibc's resolver")
def test_a_stuck_resolver_meets_the_deadline(tmp_path):
    # glibc reads this file before its first look-up, and nobody ever writes to the pipe.
    os.mkfifo(tmp_path / "host.conf")
    env = os.environ | {"RESOLV_HOST_CONF": str(tmp_path / "host.conf")}
    name = "a" * 70 + ".test"  # Too long to be sent to a name server.
    command = [sys.executable, "-c", STUCK, f"http://{name}/"]
    printed = subprocess.check_output(command, env=env, text=True, timeout=60)
    assert printed == f"timeout looking up the name {name} took too long\n" * 3


def test_a_name_that_does_not_resolve_is_named(failure):
    name = "a" * 70 + ".test"
    error = failure(f"http://{name}/")
    assert (error.fault, str(error)) == (Fault.DNS, f"the name {name} does not resolve")


def test_a_refused_connection_is_named(failure):
    server = f"127.0.0.1:{free_port()}"
    error = failure(f"http://{server}/")
    assert (error.fault, str(error)) == (Fault.REFUSED, f"{server} refused the connection")
