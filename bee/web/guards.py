"""Who may reach the dashboard, and how much anyone may send."""

import base64
import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bee.errors import InvalidInput
from bee.settings import Settings

MAX_BODY_BYTES = 2**20


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_login_off_loopback(settings: Settings) -> None:
    if not is_loopback(settings.host) and not settings.login:
        raise InvalidInput(
            f"Bee will not listen on {settings.host} without a login: "
            "set BEE_LOGIN to USER:PASSWORD."
        )


def admit_operator(request: Request) -> None:
    """The Host check stops a page that has pointed its own name at this address."""
    settings: Settings = request.app.state.servers.settings
    host = _host_of(f"//{request.headers.get('host', '')}")
    if not is_loopback(host) and host not in (settings.host, *settings.allowed_hosts):
        raise HTTPException(400, "That Host is not this dashboard's: add it to BEE_ALLOWED_HOSTS.")
    if settings.login:
        expected = b"Basic " + base64.b64encode(settings.login.encode())
        if not hmac.compare_digest(request.headers.get("authorization", "").encode(), expected):
            raise HTTPException(401, "Log in.", {"WWW-Authenticate": 'Basic realm="Bee"'})


def require_own_form(request: Request, token: str, expected: str) -> None:
    origin = request.headers.get("origin")
    is_foreign = request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none") or (
        origin is not None and origin.partition("://")[2] != request.headers.get("host")
    )
    if is_foreign or not hmac.compare_digest(token.encode(errors="replace"), expected.encode()):
        raise HTTPException(403, "That form is not this dashboard's own: reload the page.")


def _host_of(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


class BodyLimit:
    """Counts what arrives, as a Content-Length may be absent or untrue."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, f"The body is over {MAX_BODY_BYTES:,} bytes.")
            return message

        await self._app(scope, counted, send)
