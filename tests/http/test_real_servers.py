"""HTTP/2 and TLS against nginx, judged by its own log, and SOCKS against microsocks."""

import io
import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme

from bee.http.messages import Fault, Route
from bee.jobs.options import Options
from tests.support.site import free_port
from tests.support.waiting import eventually

SOCKS = pytest.mark.parametrize("scheme", ["socks5", "socks5h"])


@pytest.fixture
def start():
    def listens(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def start(port, name, *arguments):
        program = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, f"{name} is missing: run scripts/install-programs"
        process = stack.enter_context(subprocess.Popen([program, *map(str, arguments)]))
        stack.callback(process.kill)
        eventually(lambda: listens(port))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def nginx(start, tmp_path, authority):
    def nginx(pem=None, protocol="http2"):
        port = free_port()
        usual = authority.issue_cert("127.0.0.1", "shop.test").private_key_and_cert_chain_pem
        (tmp_path / "server.pem").write_bytes(pem or usual.bytes())
        config = Path(__file__).with_name("nginx.conf").read_text()
        config = config.replace("PORT", str(port)).replace("PROTOCOL", protocol)
        (tmp_path / "nginx.conf").write_text(config)
        start(port, "nginx", "-e", "stderr", "-p", tmp_path, "-c", tmp_path / "nginx.conf")
        return f"https://127.0.0.1:{port}"

    return nginx


@pytest.fixture
def logged(tmp_path):
    def logged(count):
        log = tmp_path / "access.log"
        eventually(lambda: log.read_text().count("\n") >= count)
        return [json.loads(line) for line in log.read_text().splitlines()]

    return logged


@pytest.fixture
def socks(start):
    port = free_port()
    start(port, "microsocks", "-i", "127.0.0.1", "-p", port, "-u", "bee", "-P", "p@ss")
    return f"bee:p%40ss@127.0.0.1:{port}"


@pytest.fixture
def trusting(ca_pem):
    return Route(ca_pem=ca_pem)


@pytest.mark.parametrize(("offered", "spoken"), [("http2", "HTTP/2.0"), ("", "HTTP/1.1")])
def test_targets_go_byte_for_byte_on_one_connection_in_the_best_protocol(
    nginx, logged, fetch, trusting, offered, spoken
):
    url = nginx(protocol=offered)
    targets = ["/a[1]|b?c[]=%7e&d=%zz", "/%7e%2f", "//a//b", "/a?", "/^`{}"]
    for target in targets:
        fetch(url + target, route=trusting)
    log = logged(len(targets))
    assert [row["target"] for row in log] == targets
    assert {(row["protocol"], row["agent"]) for row in log} == {(spoken, "")}
    assert len({row["connection"] for row in log}) == 1


def test_headers_made_for_http1_work_on_http2(nginx, logged, fetch, trusting):
    headers = {"Host": "shop.test", "Connection": "close", "Keep-Alive": "5", "TE": "gzip"}
    headers |= {"user-agent": "Bee", "X-Empty": "", "sec-ch-ua": '"A";v="1"'}
    assert fetch(f"{nginx()}/", headers=headers, route=trusting).status == 200
    (row,) = logged(1)
    assert (row["protocol"], row["host"], row["agent"]) == ("HTTP/2.0", "shop.test", "Bee")


def test_head_and_post_work_on_http2(nginx, fetch, trusting):
    url = f"{nginx()}/abc"
    assert fetch(url, route=trusting, method="HEAD").size == 0
    assert fetch(url, route=trusting, method="POST", body=b"{}").size == 4


def test_ninety_threads_each_get_their_own_answer(nginx, logged, fetch, trusting):
    def body_of(path):
        fetch(url + path, body := io.BytesIO(), route=trusting, timeout=60)
        return body.getvalue().decode()

    url, paths = nginx(), [f"/{number}" for number in range(900)]
    with ThreadPoolExecutor(90) as threads:
        assert list(threads.map(body_of, paths)) == paths
    assert len({row["connection"] for row in logged(900)}) <= 90


@pytest.mark.parametrize(("path", "fault"), [("/slow", Fault.TIMEOUT), ("/drop", Fault.CONNECTION)])
def test_a_connection_that_failed_is_not_reused(
    nginx, logged, fetch, failure, trusting, path, fault
):
    url = nginx()
    fetch(f"{url}/", route=trusting)
    assert failure(url + path, route=trusting, timeout=1 if path == "/slow" else 10).fault == fault
    fetch(f"{url}/", route=trusting)
    eventually(lambda: sum(row["target"] == "/" for row in logged(2)) == 2)
    assert len({row["connection"] for row in logged(2) if row["target"] == "/"}) == 2


@pytest.mark.parametrize("kind", ["authority", "self-signed"])
def test_certificates_from_plain_openssl_are_accepted(nginx, fetch, failure, tmp_path, kind):
    def make(name, *more):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj"]
        command += [f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt", *more]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / f"{name}.crt").read_text()

    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    if kind == "authority":
        trusted = make("ca")
        served = make("leaf", *leaf, "-CA", "ca.crt", "-CAkey", "ca.key")
    else:
        trusted = served = make("leaf", *leaf)
    url = nginx((tmp_path / "leaf.key").read_bytes() + served.encode())
    assert fetch(f"{url}/", route=Route(ca_pem=trusted)).status == 200
    assert failure(f"{url}/").fault == Fault.CERTIFICATE


def test_a_missing_intermediate_is_suggested(nginx, failure, authority, trusting):
    leaf = authority.create_child_ca().issue_cert("127.0.0.1")
    url = nginx(leaf.private_key_pem.bytes() + leaf.cert_chain_pems[0].bytes())
    assert "may lack its intermediate certificate" in str(failure(f"{url}/", route=trusting))


def test_the_bundle_is_read_once_and_a_jobs_own_replaces_it(
    nginx, fetch, failure, ca_pem, tmp_path, monkeypatch
):
    url, bundle = nginx(), tmp_path / "ca.pem"
    bundle.write_text(ca_pem)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle))
    fetch(f"{url}/")
    bundle.write_text("junk")
    assert fetch(f"{url}/", route=Route("127.0.0.1")).status == 200  # A new connection.
    other = trustme.CA().cert_pem.bytes().decode()
    assert failure(f"{url}/", route=Route(ca_pem=other)).fault == Fault.CERTIFICATE


def test_the_environments_bundle_may_be_a_folder(nginx, fetch, ca_pem, tmp_path, monkeypatch):
    (folder := tmp_path / "trusted").mkdir()
    (folder / "ca.pem").write_text(ca_pem)
    subprocess.run(["openssl", "rehash", folder], check=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(folder))
    assert fetch(f"{nginx()}/").status == 200


@SOCKS
def test_a_pin_holds_through_socks(nginx, logged, socks, fetch, ca_pem, scheme):
    url = nginx().replace("127.0.0.1", "shop.test")
    [proxy] = Options(proxy=f"{scheme}://{socks}").proxy
    route = Route("127.0.0.1", proxy, ca_pem, allowed_networks=("127.0.0.1/32",))
    for _ in range(2):
        fetch(f"{url}/%7e", route=route)
    first, second = logged(2)
    assert first == second
    assert (first["protocol"], first["name"], first["target"]) == ("HTTP/2.0", "shop.test", "/%7e")


@SOCKS
def test_a_site_behind_socks_gets_a_plain_request(site, socks, fetch, scheme):
    fetch(f"{site.url}/%7e", route=Route(proxy=f"{scheme}://{socks}"))
    assert (site.requests[0].path, site.requests[0].headers) == ("/%7e", {"host": site.domain})


@SOCKS
@pytest.mark.parametrize("allowed", ["127.0.0.1/32", "127.0.0.2/32"], ids=["target", "proxy"])
def test_the_guard_checks_both_socks_and_what_lies_behind_it(site, socks, failure, scheme, allowed):
    route = Route(proxy=f"{scheme}://{socks}", allowed_networks=(allowed,))
    assert failure(f"http://127.0.0.2:{site.port}/", route=route).fault == Fault.FORBIDDEN_ADDRESS


@SOCKS
def test_a_failing_socks_proxy_is_named_without_its_password(site, socks, failure, scheme):
    for server in (socks.partition("@")[2], f"127.0.0.1:{free_port()}"):
        error = failure(f"{site.url}/", route=Route(proxy=f"{scheme}://nobody:secret@{server}"))
        assert error.fault == Fault.PROXY
        assert str(error).startswith(f"the proxy {server} ")
        assert "secret" not in str(error)
        assert "nobody" not in str(error)
    assert site.requests == []
