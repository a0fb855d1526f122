"""Flower as Bee runs it: always behind a login, which it shares with the dashboard."""

import os
from importlib import import_module
from typing import Any

import structlog

from bee.local.login import FLOWER_PATH, SESSION_SECONDS, Login
from bee.settings import Settings

# Left alone, Flower listens on every interface and keeps 100,000 tasks, about 300 MB.
_DEFAULTS = {
    "FLOWER_ADDRESS": "127.0.0.1",
    "FLOWER_MAX_TASKS": "5000",
    "FLOWER_TASKS_COLUMNS": "name,state,args,result,received,runtime",
    "FLOWER_URL_PREFIX": FLOWER_PATH.strip("/"),
}
_log = structlog.get_logger(__name__)


def patch_flower(settings: Settings) -> None:
    """Call before Flower reads its options."""
    os.environ.update(_DEFAULTS | os.environ)
    web, flower = import_module("tornado.web"), import_module("flower.app").Flower
    handler = import_module("flower.views").BaseHandler
    metrics = import_module("flower.views.monitor").Metrics
    start, get_oauth_user = flower.start_http_server, handler.get_current_user
    logins: list[Login] = []

    def start_with_a_login(self: Any) -> Any:
        """Flower's own --basic_auth and --auth come first."""
        options = self.options
        logins.extend(map(Login, options.basic_auth or ()))
        if not (logins or options.auth):
            logins.append(Login.of(settings))
            options.basic_auth = [logins[0].text]
        port = start(self)
        if port and logins and logins[0].token:
            link = logins[0].link(options.address or "127.0.0.1", port, _prefix(self))
            _log.warning(f"Flower: {link}")
        return port

    def find_with_or_without_prefix(self: Any, request: Any, **more: Any) -> Any:
        if not f"{request.path}/".startswith(f"{_prefix(self)}/"):
            request.path = _prefix(self) + request.path
        return web.Application.find_handler(self, request, **more)

    def sign_in_by_link(self: Any) -> None:
        """Flower's scripts also need the prefix in the browser's address."""
        request, token = self.request, self.get_query_argument("token", "")
        if login := next((one for one in logins if one.is_token(token)), None):
            self.set_cookie(*login.cookie, max_age=SESSION_SECONDS, httponly=True, samesite="Lax")
            self.redirect(f"{_prefix(self.application)}/")
        elif not request.uri.startswith(request.path) and "text/html" in _header(self, "Accept"):
            self.redirect(_prefix(self.application) + request.uri)

    def get_current_user(self: Any) -> Any:
        """Flower's own check knows no cookie, and crashes on a letter that is not ASCII."""
        if self.application.options.auth:
            return get_oauth_user(self)
        cookies = {name: morsel.value for name, morsel in self.request.cookies.items()}
        if not any(login.admits(_header(self, "Authorization"), cookies) for login in logins):
            raise web.HTTPError(401)
        return True

    flower.start_http_server, flower.find_handler = start_with_a_login, find_with_or_without_prefix
    handler.prepare, handler.get_current_user = sign_in_by_link, get_current_user
    metrics.get = web.authenticated(metrics.get)  # Flower leaves them open, whatever its login.


def _prefix(flower: Any) -> str:
    return f"/{(flower.options.url_prefix or '').strip('/')}".rstrip("/")


def _header(handler: Any, name: str) -> str:
    return str(handler.request.headers.get(name, ""))
