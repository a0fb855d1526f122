import io
import select
import socket
import socketserver
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress

import pytest

from bee.http.messages import Fault, Route
from tests.support.site import Reply, free_port

LOGIN = "Basic " + b64encode(b"bee:p@ss").decode()


@contextmanager
def tunnel_to(site, tls=None):
    """A CONNECT proxy that leads only to `site`. Gives its URL and the heads it received."""
    heads = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            near = tls.wrap_socket(self.request, server_side=True) if tls else self.request
            heads.append(near.recv(65536).decode())
            with suppress(OSError), near, socket.create_connection(("127.0.0.1", site.port)) as far:
                near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                while True:
                    source = select.select([near, far], [], [])[0][0]
                    if not (data := source.recv(65536)):
                        return
                    (far if source is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            scheme = "https" if tls else "http"
            yield f"{scheme}://bee:p%40ss@127.0.0.1:{server.server_address[1]}", heads
        finally:
            server.shutdown()


def test_an_unknown_authority_is_refused_even_after_an_insecure_request(tls_site, fetch, failure):
    assert fetch(f"{tls_site.url}/", route=Route(insecure=True)).status == 200
    error = failure(f"{tls_site.url}/")
    assert error.fault == Fault.CERTIFICATE
    assert str(error).startswith(f"the certificate of {tls_site.domain} is not trusted (")


def test_the_environments_bundle_is_trusted(tls_site, fetch, ca_pem, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text(ca_pem)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert fetch(f"{tls_site.url}/").status == 200


def test_a_bundle_without_certificates_is_named(tls_site, failure):
    error = failure(f"{tls_site.url}/", route=Route(ca_pem="junk"))
    assert str(error) == "the job's CA bundle holds no readable certificate"


def test_a_pinned_address_keeps_the_host_and_the_certificates_name(
    tls_site, fetch, failure, ca_pem
):
    route = Route(address="127.0.0.1", ca_pem=f"# Főtanúsítvány\n{ca_pem}")
    for _ in range(2):
        fetch(f"https://shop.test:{tls_site.port}/", route=route)
    first, second = tls_site.requests
    assert first.headers["host"] == f"shop.test:{tls_site.port}"
    assert first.connection == second.connection
    assert failure(f"https://other.test:{tls_site.port}/", route=route).fault == Fault.CERTIFICATE


def test_https_to_a_plain_port_is_a_tls_fault(failure):
    def answer_plainly():
        with listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_plainly, daemon=True).start()
        assert failure(f"https://127.0.0.1:{listener.getsockname()[1]}/").fault == Fault.TLS


def test_a_proxy_gets_the_whole_url_and_its_password(site, fetch):
    fetch("http://shop.test/a[1]", route=Route(proxy=f"http://bee:p%40ss@{site.domain}"))
    assert site.requests[0].path == "http://shop.test/a[1]"
    assert site.requests[0].headers == {"host": "shop.test", "proxy-authorization": LOGIN}


@pytest.mark.parametrize("secure", [False, True], ids=["http proxy", "https proxy"])
def test_a_tunnel_keeps_the_proxys_password_from_the_site(tls_site, fetch, ca_pem, tls, secure):
    tls_site.serve("/", b"a" * 200_000)
    with tunnel_to(tls_site, tls if secure else None) as (proxy, heads):
        for _ in range(2):
            fetch("https://shop.test/", body := io.BytesIO(), route=Route(None, proxy, ca_pem))
            assert body.getvalue() == b"a" * 200_000
    (head,) = heads
    assert head.startswith("CONNECT shop.test:443 ")
    assert LOGIN in head
    assert tls_site.requests[0].headers == {"host": "shop.test"}


def test_a_pinned_address_holds_through_a_proxy(site, fetch):
    with tunnel_to(site) as (proxy, heads):
        fetch(f"http://shop.test:{site.port}/", route=Route("127.0.0.1", proxy))
    assert heads[0].startswith(f"CONNECT {site.domain} ")
    assert site.requests[0].headers == {"host": f"shop.test:{site.port}"}


@pytest.mark.parametrize("url", ["http://shop.test/", "https://shop.test/"])
def test_a_failing_proxy_is_named_without_its_password(site, failure, url):
    site.fallback = lambda _: Reply(status=407)
    for server in (site.domain, f"127.0.0.1:{free_port()}", "a" * 70 + ".test:3128"):
        error = failure(url, route=Route(proxy=f"http://bee:secret@{server}"))
        assert error.fault == Fault.PROXY
        assert str(error).startswith(f"the proxy {server} ")
        assert "secret" not in str(error)


@pytest.mark.parametrize(
    ("host", "address"),
    [("127.0.0.1", None), ("localhost", None), ("[::ffff:7f00:1]", None), ("a.test", "127.0.0.1")],
)
def test_a_guarded_route_cannot_reach_loopback(site, fetch, failure, host, address):
    fetch(f"{site.url}/")  # An unguarded connection is waiting to be reused.
    error = failure(f"http://{host}:{site.port}/", route=Route(address, allowed_networks=()))
    assert error.fault == Fault.FORBIDDEN_ADDRESS
    assert len(site.requests) == 1


def test_a_guarded_route_reaches_an_allowed_network(site, fetch):
    route = Route(allowed_networks=("127.0.0.1/32",))
    assert fetch(f"http://localhost:{site.port}/", route=route).status == 200


@pytest.mark.parametrize("allowed", ["127.0.0.1/32", "127.0.0.2/32"], ids=["target", "proxy"])
def test_the_guard_checks_both_a_proxy_and_what_lies_behind_it(site, failure, allowed):
    route = Route(proxy=site.url, allowed_networks=(allowed,))
    assert failure(f"http://127.0.0.2:{site.port}/", route=route).fault == Fault.FORBIDDEN_ADDRESS
    assert site.requests == []


def test_the_environment_cannot_turn_a_proxy_off(site, fetch, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    url = f"http://127.0.0.1:{free_port()}/%7e%2f?%zz"
    fetch(url, route=Route(proxy=site.url))
    assert site.requests[0].path == url


def test_connect_to_keeps_the_host_and_the_certificates_name(tls_site, fetch, ca_pem):
    route = Route(ca_pem=ca_pem, connect_to=("localhost", tls_site.port))
    fetch("https://shop.test/", route=route)
    assert tls_site.requests[0].headers == {"host": "shop.test"}


def test_the_guard_checks_where_connect_to_leads(site, failure):
    route = Route(allowed_networks=("127.0.0.2/32",), connect_to=("localhost", site.port))
    assert str(failure("http://127.0.0.2/", route=route)).startswith("localhost is not at a public")
    assert site.requests == []


def test_a_guarded_request_does_not_reuse_an_unguarded_connection(site, fetch):
    fetch(f"{site.url}/")
    fetch(f"{site.url}/", route=Route(allowed_networks=("127.0.0.1/32",)))
    assert site.requests[0].connection != site.requests[1].connection


def test_an_untrusted_proxy_is_named(tls_site, failure):
    error = failure("https://shop.test/", route=Route(proxy=tls_site.url))
    assert error.fault == Fault.CERTIFICATE
    assert str(error).startswith(f"the certificate of the proxy {tls_site.domain} is not trusted")
