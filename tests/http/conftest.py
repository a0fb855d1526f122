import ssl
from contextlib import closing

import pytest
import trustme

from bee.http.client import HttpClient
from bee.http.messages import FetchError, Request, Route
from tests.support.site import Site


@pytest.fixture
def site():
    with Site() as site:
        site.serve("/", b"home")
        yield site


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_pem(authority):
    return authority.cert_pem.bytes().decode()


@pytest.fixture(scope="session")
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "shop.test").configure_cert(context)
    return context


@pytest.fixture
def tls_site(tls):
    with Site(tls=tls) as site:
        site.serve("/", b"home")
        yield site


@pytest.fixture
def fetch():
    with closing(HttpClient()) as client:

        def fetch(url, into=None, headers=None, route=None, timeout=10, max_bytes=2**22, **more):
            request = Request(url, headers or {}, route or Route(), timeout, max_bytes, **more)
            return client.fetch(request, lambda *_: into)

        yield fetch


@pytest.fixture
def failure(fetch):
    def failure(*args, **options):
        with pytest.raises(FetchError) as caught:
            fetch(*args, **options)
        return caught.value

    return failure
