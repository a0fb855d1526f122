import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from bee.tenants import accounts
from tests.support.fleet import LOGIN
from tests.support.web import Client, serving

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def _api_url(_shared_fleet):
    """Jobs may reach 127.0.0.1, and no other loopback address."""
    with serving(_shared_fleet, "api", allow_networks="127.0.0.1/32") as url:
        yield url


@pytest.fixture
def api_url(fleet, _api_url):
    return _api_url


@pytest.fixture
def tenant(fleet, api_url):
    """Makes a new organisation from its bounds, and gives a client with its key."""

    def make(**bounds):
        name = uuid.uuid4().hex
        fleet.database.run(accounts.create, name)
        fleet.database.run(accounts.change_bounds, name, {"min_cooldown": 0} | bounds)
        client = Client(api_url, fleet.database.run(accounts.add_key, name))
        client.name = name
        return client

    return make


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    login = {"username": LOGIN[0], "password": LOGIN[1]}
    page, problems = browser.new_page(http_credentials=login), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or problems.append(r.url))
    yield page
    page.close()
    assert problems == []
