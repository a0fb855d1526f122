"""robots.txt, by RFC 9309."""

import re

import webencodings
from protego import Protego

from bee.model.limits import MAX_ROBOTS_BYTES

PRODUCT_TOKEN = "bee"
MAX_CRAWL_DELAY = 3600.0

_agent_line = re.compile(r"\s*user[-\s]?agent[\s:]+(\*(?![^\s#])|\**[\w-]*)", re.IGNORECASE).match


class Robots:
    """What one robots.txt asks of Bee. An empty one allows everything."""

    def __init__(self, text: str) -> None:
        self.text = text
        lines = text.removeprefix("\ufeff").splitlines()
        self._rules = Protego.parse("\n".join(map(_with_whole_token, lines)))
        delay = self._rules.crawl_delay(PRODUCT_TOKEN)
        self.crawl_delay: float | None = None if delay is None else min(delay, MAX_CRAWL_DELAY)
        self.sitemaps: list[str] = list(dict.fromkeys(self._rules.sitemaps))

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, PRODUCT_TOKEN)


def _with_whole_token(line: str) -> str:
    """Protego matches agents by prefix, so it would obey a group for `be` and not for `Bee/1.0`."""
    match = _agent_line(line)
    if match is None:
        return line
    if match[1] == "*":
        return "User-agent: *"
    ours = match[1].lstrip("*").lower() == PRODUCT_TOKEN
    return f"User-agent: {PRODUCT_TOKEN if ours else 'other'}"


def robots_text(body: bytes) -> str:
    """The text of a robots.txt, fit to store."""
    text, _ = webencodings.decode(body[:MAX_ROBOTS_BYTES], webencodings.UTF8)
    if len(body) > MAX_ROBOTS_BYTES:
        # Half a rule is another rule: "Disallow: /private" must not become "Disallow: /".
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    return text.replace("\0", "")
