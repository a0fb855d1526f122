"""Sending an alert to a chat, a mailbox or a pager, through Apprise."""

import logging
import re
from typing import TYPE_CHECKING

from bee.errors import InvalidInput

if TYPE_CHECKING:
    from apprise import Apprise

_TIMEOUT = 20
_LACKING = "Apprise is not installed: install Bee with its extra, as in `pip install '.[notify]'`"


def check(urls: list[str]) -> None:
    """No message shows a URL, as each holds a token."""
    for place, url in enumerate(urls, 1):
        try:
            is_known = len(_for(url)) > 0
        except ImportError:
            raise InvalidInput(f"{_LACKING}.", "notify") from None
        if not is_known:
            raise InvalidInput(f"URL {place} is not one that Apprise can use.", "notify")


def send(url: str, title: str, text: str, *, is_good_news: bool) -> str | None:
    """Return what went wrong, if anything."""
    try:
        apprise = _for(url)
    except ImportError:
        return f"on a worker, {_LACKING}"
    kind = "success" if is_good_news else "failure"
    result = apprise.notify(text, title, kind, body_format="text", timeout=_TIMEOUT)
    if result:
        return None
    # Apprise's own sentences may name a token.
    status = re.search(r"error=([1-5]\d\d)\b", " ".join(one.message for one in result.logs()))
    return f"HTTP {status[1]}" if status else "it is out of reach, or refused the message"


def _for(url: str) -> "Apprise":
    from apprise import Apprise, AppriseAsset

    logging.getLogger("apprise").propagate = False
    return Apprise([url], asset=AppriseAsset(app_id="Bee", app_desc="Bee"))
