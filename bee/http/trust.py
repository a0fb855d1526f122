"""TLS contexts, which take tens of milliseconds to build and so are shared."""

import os
import ssl
import threading
from functools import lru_cache
from pathlib import Path

from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3.util import create_urllib3_context

from bee.model.http import Fault, FetchError, Route

_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")

# Without it, every thread of a new worker would build the same context at once.
_building = threading.Lock()


def context_for(route: Route) -> ssl.SSLContext:
    bundle = next(filter(None, map(os.environ.get, _BUNDLE_VARIABLES)), DEFAULT_CA_BUNDLE_PATH)
    try:
        with _building:
            return _build(route.insecure, route.ca_pem, bundle)
    except (OSError, ValueError):
        source = "the job's CA bundle" if route.ca_pem else f"the CA bundle {bundle}"
        raise FetchError(Fault.CERTIFICATE, f"{source} holds no readable certificate") from None


@lru_cache(maxsize=32)
def _build(insecure: bool, ca_pem: str | None, bundle: str) -> ssl.SSLContext:
    context = create_urllib3_context(cert_reqs=ssl.CERT_NONE if insecure else ssl.CERT_REQUIRED)
    # From 3.13, Python would refuse the authorities that `openssl req` makes, which curl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["http/1.1"])
    if insecure:
        return context
    if ca_pem:
        # Bundles name their authorities in comments, in any script; `ssl` takes only ASCII.
        context.load_verify_locations(cadata=ca_pem.encode("ascii", "ignore").decode())
    elif Path(bundle).is_dir():
        context.load_verify_locations(capath=bundle)
    else:
        context.load_verify_locations(cafile=bundle)
    return context
