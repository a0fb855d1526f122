"""`bee api` and `bee flower` as real processes."""

import json
import subprocess
from contextlib import contextmanager, suppress

import requests

from tests.support.fleet import LOGIN
from tests.support.site import free_port
from tests.support.waiting import eventually


class Client(requests.Session):
    """With an organisation's key, or else as the operator."""

    def __init__(self, url, key=None):
        super().__init__()
        self.url, self.trust_env = url, False
        if key:
            self.headers["Authorization"] = f"Bearer {key}"
        else:
            self.auth = LOGIN

    def request(self, method, url, **options):
        return super().request(method, self.url + url, **{"timeout": 60} | options)


def answers(url):
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=30) is not None


@contextmanager
def serving(fleet, part, **settings):
    """Yields its URL."""
    port = free_port()
    process = fleet.spawn(
        part, "--port", port, env=settings, stdout=subprocess.DEVNULL, stderr=None
    )
    try:
        eventually(lambda: answers(f"http://127.0.0.1:{port}/healthcheck"), 60)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def create_organisation(fleet, name, *options):
    run = fleet.run("org", "create", name, *options, "--json")
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)
