"""The kinds of purge, and a vendor's credentials from the variables that its own tools read."""

import os
import re
from enum import StrEnum
from typing import Literal, assert_never

from pydantic import BaseModel, ConfigDict, Field

from bee.errors import InvalidInput


class Purge(StrEnum):
    HTTP = "http"
    CLOUDFLARE = "cloudflare"
    FASTLY = "fastly"


PurgeName = Literal["http", "cloudflare", "fastly"]
"""The same, for the type checkers of users who pass a string."""


class PurgeAccount(BaseModel):
    model_config = ConfigDict(frozen=True)

    api: str
    token: str = Field(repr=False)
    zone: str = ""


def purge_account(purge: Purge | None, is_local: bool) -> PurgeAccount | None:
    if purge is None or purge is Purge.HTTP:
        return None
    if not is_local:
        raise InvalidInput(
            f"Option purge: {purge} needs a token, and the HTTP API uses none of the operator's.",
            "purge",
        )
    match purge:
        case Purge.CLOUDFLARE:
            return PurgeAccount(
                api=_api("CLOUDFLARE_BASE_URL", "https://api.cloudflare.com/client/v4"),
                token=_variable("CLOUDFLARE_API_TOKEN", r"[!-~]+", "a token"),
                zone=_variable("CLOUDFLARE_ZONE_ID", r"[0-9a-fA-F]{32}", "a zone's 32-digit id"),
            )
        case Purge.FASTLY:
            return PurgeAccount(
                api=_api("FASTLY_API_ENDPOINT", "https://api.fastly.com"),
                token=_variable("FASTLY_API_TOKEN", r"[!-~]+", "a token"),
            )
    assert_never(purge)


def _api(name: str, usual: str) -> str:
    return _variable(name, r"https?://[!-~]+", "a URL", usual).rstrip("/")


def _variable(name: str, pattern: str, what: str, default: str = "") -> str:
    value = os.environ.get(name, "").strip() or default
    if not re.fullmatch(pattern, value):
        problem = f"does not hold {what}" if value else "is not set"
        raise InvalidInput(f"Option purge: {name} {problem}.", "purge")
    return value
