"""The operator's login, which guards the dashboard and Flower."""

import base64
import hmac
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bee.embedded.account import make_passable_folder
from bee.embedded.stack import home_of
from bee.errors import InvalidInput
from bee.settings import Settings

SESSION_SECONDS = 30 * 86400
FLOWER_PATH = "/flower"
"""Flower is served there, so that a proxy can put it under the dashboard's name and login."""


@dataclass(frozen=True, slots=True)
class Login:
    text: str = field(repr=False)
    """USER:PASSWORD."""
    token: str | None = field(default=None, repr=False)
    """What signs in from a link. A password that a person chose is never taken from a URL."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """BEE_LOGIN, or else the one in the home, which is made if it is missing."""
        if settings.login:
            return cls(settings.login)
        path = home_of(settings) / "login"
        try:
            text = _read_or_make(path)
        except OSError as error:
            raise InvalidInput(
                f"Cannot keep a login in {path} ({error.strerror}): "
                "set BEE_LOGIN to USER:PASSWORD, or BEE_HOME to a folder that you can write to."
            ) from None
        if not (token := text.partition(":")[2]):
            raise InvalidInput(f"{path} does not hold USER:PASSWORD: delete it for a new one.")
        return cls(text, token)

    @property
    def cookie(self) -> tuple[str, str]:
        """Name and value. A host's ports share their cookies, so each login has its own name."""
        digest = hmac.new(self.text.encode(), b"session", "sha256").hexdigest()
        return f"bee-{digest[:4]}", digest[4:]

    def link(self, host: str, port: int, path: str = "") -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}{path}/"
        return f"{url}?token={self.token}" if self.token else url

    def admits(self, authorization: str, cookies: Mapping[str, str]) -> bool:
        name, value = self.cookie
        # Browsers and curl send a login as UTF-8, and Python's clients as Latin-1.
        spellings = [self.text.encode()]
        with suppress(UnicodeEncodeError):
            spellings.append(self.text.encode("latin-1"))
        headers = (f"Basic {base64.b64encode(one).decode()}" for one in spellings)
        return _same(cookies.get(name, ""), value) or any(_same(authorization, h) for h in headers)

    def is_token(self, given: str) -> bool:
        return self.token is not None and _same(given, self.token)


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _read_or_make(path: Path) -> str:
    if not path.exists():
        make_passable_folder(path.parent)
        # A link never replaces a file, so processes that start together agree on one login.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(f"bee:{secrets.token_hex(24)}", file=draft, flush=True)
            path.hardlink_to(draft.name)
    if path.stat().st_mode & 0o077:
        path.chmod(0o600)
    return path.read_text().strip()
