"""The dashboard and Flower always have a login."""

import re
import shutil
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.support.caches import Nginx
from tests.support.fleet import BEE
from tests.support.manual import lines_of
from tests.support.site import free_port
from tests.support.waiting import eventually
from tests.support.web import answers

CELERY = Path(sys.executable).with_name("celery")
ACCENTED = ("jörg", "pässword, with a comma")


@contextmanager
def started(fleet, tmp_path, *commands, **settings):
    """Yields the two URLs, and a function that gives all that was printed."""
    api, flower, log = free_port(), free_port(), tmp_path / "log"
    ports = {"BEE_API_PORT": api, "BEE_FLOWER_PORT": flower, "FLOWER_PORT": flower}
    variables = ports | {"BEE_HOME": tmp_path / "home", "BEE_LOGIN": ""} | settings
    env = fleet.env | {name: str(value) for name, value in variables.items()}
    with log.open("w") as output:
        processes = [subprocess.Popen(c, env=env, stdout=output, stderr=output) for c in commands]
    try:
        urls = [f"http://127.0.0.1:{port}" for port in (api, flower)]
        eventually(lambda: all(map(answers, urls)), 90)
        yield *urls, log.read_text
    finally:
        for process in processes:
            process.terminate()
            process.wait(60)


@contextmanager
def chromium(**options):
    names = "--host-resolver-rules=MAP bee.example.com 127.0.0.2, MAP * ~NOTFOUND, EXCLUDE 127.*"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[names])
        yield browser.new_page(ignore_https_errors=True, **options)


def follow_the_link_to_flower(page):
    failures = []
    page.on("response", lambda answer: answer.status < 400 or failures.append(answer.url))
    page.get_by_role("link", name="Flower").click()
    with page.expect_response(re.compile("/tasks/datatable")):
        page.get_by_role("link", name="Tasks").click()
    expect(page.get_by_role("searchbox")).to_be_visible()
    assert failures == []


def test_with_no_setting_only_the_printed_links_get_in(fleet, tmp_path):
    commands = [BEE, "api"], [CELERY, "-A", "bee.tasks", "flower"]
    open_api = {"FLOWER_UNAUTHENTICATED_API": "true"}
    with started(fleet, tmp_path, *commands, **open_api) as (api, flower, printed):
        closed = [api, f"{api}/?token=", f"{api}/?token=wrong", f"{api}/flower/", flower]
        closed += [flower + path for path in ("/api/tasks", "/flower/api/tasks", "/metrics")]
        refusals = [requests.get(url) for url in closed]
        assert {answer.status_code for answer in refusals} == {401}
        assert not any("access-control-allow-origin" in answer.headers for answer in refusals)
        assert requests.post(f"{api}/jobs/0123/cancel").status_code == 401
        for url in (f"{api}/health", f"{api}/metrics", f"{api}/openapi.json"):
            assert requests.get(url).ok

        file = tmp_path / "home/login"
        login = tuple(file.read_text().strip().split(":"))
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert requests.get(f"{flower}/api/tasks", auth=login).json() is not None
        links = dict(re.findall(r"(Dashboard|Flower): (\S+)", printed()))
        assert requests.Session().get(links["Flower"]).url == f"{flower}/flower/"
        with chromium() as page:
            page.goto(links["Dashboard"])
            assert page.url == f"{api}/"
            follow_the_link_to_flower(page)


class Proxy(Nginx):
    """The manual's, with its own ports and certificate."""

    def _configure(self):
        command = super()._configure()
        file, block = self._home / "nginx.conf", lines_of("how-to/fleet.md", "ssl_certificate")
        block = re.sub(r"/etc/ssl/bee\.\w+", str(self._home / "server.pem"), block)
        for usual, own in {"listen 443": f"listen {self.domain}", **self.ports}.items():
            block = block.replace(usual, own)
        file.write_text(f"{file.read_text().partition('    server {')[0]}{block}}}")
        return command


@pytest.mark.long
@pytest.mark.parametrize("login", [None, ACCENTED])
def test_one_sign_in_serves_both_behind_the_manuals_proxy(own_fleet, tmp_path, login):
    settings = {"BEE_ALLOWED_HOSTS": "bee.example.com", "BEE_LOGIN": ":".join(login or ())}
    with started(own_fleet(), tmp_path, [BEE, "up"], **settings) as (api, flower, printed):
        proxy = Proxy(api, tls=True).at("127.0.0.2", free_port())
        proxy.ports = {"http://127.0.0.1:8400": api, "http://127.0.0.1:5555": flower}
        url = f"https://bee.example.com:{proxy.port}"
        credentials = login and {"username": login[0], "password": login[1]}
        with proxy, chromium(http_credentials=credentials) as page:
            page.goto(re.search(r"Dashboard: (\S+)", printed())[1].replace(api, url))
            follow_the_link_to_flower(page)
            assert page.url.startswith(f"{url}/flower/tasks")
        if login:
            assert "token" not in printed()
            for place in (api, f"{flower}/api/tasks"):
                logins = (None, (login[0], "wröng"), login)
                assert [requests.get(place, auth=one).status_code for one in logins] == [
                    *(401, 401, 200)
                ]
