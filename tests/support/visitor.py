"""Real Chromium and Firefox, each with a network of its own, as judges of what visitors get."""

import itertools
import json
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from bee.settings import load_settings
from bee.worker.browser.availability import require_chromium
from tests.support.caches import program
from tests.support.site import free_port
from tests.support.waiting import eventually

# shop.test is no secure origin, though it is on loopback. Nothing else resolves.
_NAMES = "MAP shop.test 127.0.0.1, MAP *.shop.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"

_PAGE = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_SAFARI = {
    "Accept": _PAGE,
    "Accept-Encoding": "gzip, deflate, br",
    "Accept-Language": "en-US,en;q=0.9",
    "Sec-Fetch-Dest": "document",
    "Sec-Fetch-Mode": "navigate",
    "Sec-Fetch-Site": "none",
}
_WEBKIT = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.4"
# Safari 18 on a secure origin, as curl-impersonate's signatures and MDN record it.
RECORDED = {
    "safari": _SAFARI
    | {"User-Agent": f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {_WEBKIT} Safari/605.1.15"},
    "iphone": _SAFARI
    | {"User-Agent": f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_4) {_WEBKIT} Mobile Safari/604.1"},
}
SAFARI_IMAGES = (
    "image/webp,image/avif,image/jxl,image/heic,image/heic-sequence,video/*;q=0.8,image/png,"
    "image/svg+xml,image/*;q=0.8,*/*;q=0.5"
)


@contextmanager
def real_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=require_chromium(load_settings()),
            args=[f"--host-resolver-rules={_NAMES}", "--no-proxy-server"],
        )


class Firefox:
    """Driven over Marionette, which Debian's build speaks with no driver."""

    def __init__(self, connection):
        self._connection, self._stream = connection, connection.makefile("rb")
        self._ids = itertools.count()
        self._receive()
        self._call("WebDriver:NewSession")

    def visit(self, url):
        """Return the page's text."""
        self._call("WebDriver:Navigate", url=url)
        script = "return document.body.innerText"
        return self._call("WebDriver:ExecuteScript", script=script, args=[])["value"]

    def _call(self, command, **parameters):
        message = json.dumps([0, next(self._ids), command, parameters]).encode()
        self._connection.sendall(b"%d:%b" % (len(message), message))
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def real_firefox():
    port = free_port()
    preferences = {
        "marionette.port": port,
        "browser.cache.disk.enable": False,
        "browser.cache.memory.enable": False,
        "browser.chrome.site_icons": False,
        # Whatever is not for loopback goes to a proxy that is not there, and no name is looked up.
        "network.proxy.type": 1,
        "network.proxy.socks": "127.0.0.1",
        "network.proxy.socks_port": free_port(),
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
        "network.dns.forceResolve": "127.0.0.1",
    }
    with tempfile.TemporaryDirectory(prefix="bee-firefox-") as home:
        lines = (
            f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items()
        )
        Path(home, "user.js").write_text("\n".join(lines))
        command = [program("firefox-esr"), "--headless", "--marionette", "--profile", home]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env={"HOME": home, "PATH": "/usr/bin:/bin"}, **quiet) as run:
            try:
                with socket.socket() as connection:
                    eventually(lambda: connection.connect_ex(("127.0.0.1", port)) == 0, 90)
                    connection.settimeout(60)
                    yield Firefox(connection)
            finally:
                run.terminate()
