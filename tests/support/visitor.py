"""Real Chromium with a network of its own, as a judge of what visitors send."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from bee.settings import load_settings
from bee.worker.browser.availability import require_chromium

# shop.test is no secure origin, though it is on loopback. Nothing else resolves.
_NAMES = "MAP shop.test 127.0.0.1, MAP *.shop.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"


@contextmanager
def real_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=require_chromium(load_settings()),
            args=[f"--host-resolver-rules={_NAMES}", "--no-proxy-server"],
        )
