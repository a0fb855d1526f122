"""Who may reach the dashboard, and how much anyone may send."""

import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bee.embedded.login import SESSION_SECONDS, Login
from bee.settings import Settings

MAX_BODY_BYTES = 2**20


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def admit_operator(request: Request) -> None:
    """The Host check stops a page that has pointed its own name at this address."""
    settings: Settings = request.app.state.servers.settings
    host = _host_of(f"//{request.headers.get('host', '')}")
    if not is_loopback(host) and host not in (settings.host, *settings.allowed_hosts):
        raise HTTPException(400, "That Host is not this dashboard's: add it to BEE_ALLOWED_HOSTS.")
    login: Login = request.app.state.login
    if request.method == "GET" and login.is_token(request.query_params.get("token", "")):
        page = request.url.remove_query_params("token")
        location = "/" + f"{page.path}?{page.query}".lstrip("/\\").rstrip("?")
        raise HTTPException(303, "Signed in.", {"Location": location, **session(request)})
    if not login.admits(request.headers.get("authorization", ""), request.cookies):
        how = "Open the link that `bee up` or `bee api` printed." if login.token else "Log in."
        raise HTTPException(401, how, {"WWW-Authenticate": 'Basic realm="Bee", charset="UTF-8"'})


def session(request: Request, path: str = "/") -> dict[str, str]:
    """The header that keeps a browser signed in."""
    name, value = request.app.state.login.cookie
    secure = "; Secure" * (request.headers.get("x-forwarded-proto") == "https")
    rules = f"Max-Age={SESSION_SECONDS}; Path={path}; HttpOnly; SameSite=Lax{secure}"
    return {"Set-Cookie": f"{name}={value}; {rules}"}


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
