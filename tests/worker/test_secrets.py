"""Secrets for an https site never travel in clear text."""

import socket
import ssl

import pytest
import trustme

from tests.support.markup import links, moved
from tests.support.site import Reply, Site

SECRETS = {"auth": "user:password", "header": "X-Token: secret", "user_agent": "Mine"}


class _TlsIfAsked:
    """Lets one port serve both schemes, as a site on 80 and 443 is one domain."""

    def __init__(self):
        self.secure_clients = set()
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        trustme.CA().issue_cert("127.0.0.1").configure_cert(self._context)

    def wrap_socket(self, connection, **options):
        if connection.recv(1, socket.MSG_PEEK) != b"\x16":
            return connection
        self.secure_clients.add(connection.getpeername()[1])
        return self._context.wrap_socket(connection, **options)


@pytest.fixture
def both():
    tls = _TlsIfAsked()
    with Site(tls=tls) as site:
        site.plain_url = f"http://{site.domain}"
        site.in_clear = lambda: [r for r in site.requests if r.connection not in tls.secure_clients]
        yield site


def secrets_in(seen):
    return {"authorization", "x-token"} & set(seen.headers)


@pytest.mark.parametrize("engine", ["http", "browser"])
def test_a_redirect_link_or_asset_over_http_gets_no_secret(warm, both, engine):
    page = f"{links('/moved', f'{both.plain_url}/linked')}<img src='{both.plain_url}/i.png'>"
    both.serve("/", page)
    moved(both, "/moved", f"{both.plain_url}/landed")
    both.serve("/linked", "page"), both.serve("/i.png", headers={"Content-Type": "image/png"})
    both.serve_with("/landed", lambda seen: Reply("page", 200 if secrets_in(seen) else 401))

    _, rows = warm(both.url, insecure=True, assets=True, engine=engine, **SECRETS)

    assert {seen.path for seen in both.in_clear()} == {"/linked", "/landed", "/i.png"}
    for seen in both.requests:
        assert len(secrets_in(seen)) == (0 if seen in both.in_clear() else 2)
        assert seen.headers["user-agent"] == "Mine"
    assert "not sent over http" in rows["/moved"].reason


def test_one_https_url_in_a_list_keeps_secrets_off_http(warm, both):
    warm(page=[f"{both.plain_url}/a", f"{both.url}/b"], insecure=True, **SECRETS)
    assert both.in_clear()
    assert not any(map(secrets_in, both.in_clear()))


def test_secrets_given_for_an_http_site_are_sent(warm, both):
    warm(page=[f"{both.plain_url}/a"], **SECRETS)
    assert [len(secrets_in(seen)) for seen in both.in_clear()] == [2, 2]
