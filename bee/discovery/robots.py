"""robots.txt, by RFC 9309."""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

import webencodings

from bee.discovery import robots_rules
from bee.limits import MAX_ROBOTS_BYTES

PRODUCT_TOKEN = "bee"
MAX_CRAWL_DELAY = 3600.0

_STORED = "\x02rules "
"""Starts the stored form: this, the Crawl-delay, a line break, and the text of `robots_rules`."""
_LARGE = 2**16
_one_large_at_a_time = threading.Lock()
_agent_line = re.compile(r"user[-\s]?agent[\s:]+(\*(?!\S)|\**[\w-]*)", re.IGNORECASE).match
# Sites misspell the names, and leave out the colon.
_directive = re.compile(
    r"(?:(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)|(?P<delay>crawl[- ]delay)"
    r"|(?P<sitemap>sitemaps?|site-map)|(?P<host>host))(?:\s*:|\s|$)",
    re.IGNORECASE,
).match


class Robots:
    """What one robots.txt asks of Bee. An empty one allows everything.

    `text` is the form to store. It opens again with no parsing, but names no sitemaps.
    """

    def __init__(self, text: str) -> None:
        self.sitemaps: list[str] = []
        if not text.startswith(_STORED):
            with _one_large_at_a_time if len(text) > _LARGE else nullcontext():
                text, self.sitemaps = _parse(text)
        self.text = text
        self._rules_start = text.index("\n") + 1
        delay = text[len(_STORED) : self._rules_start - 1]
        self.crawl_delay = float(delay) if delay else None

    def allows(self, url: str) -> bool:
        return robots_rules.allows(self.text, self._rules_start, url)


@dataclass(slots=True)
class _Group:
    rules: set[str] = field(default_factory=set)
    delay: str = ""

    def add(self, name: str, value: str) -> None:
        if name == "delay":
            with suppress(ValueError):
                if 0 <= float(value) < math.inf:
                    self.delay = str(min(float(value), MAX_CRAWL_DELAY))
        elif value:
            self.rules.update(robots_rules.lines_for(value, name == "allow"))


def _parse(text: str) -> tuple[str, list[str]]:
    """The stored form, and the sitemaps."""
    groups: dict[str, _Group] = {}
    sitemaps, agents, is_naming = [], set[str](), False
    for name, value in _directives(text):
        if name == "sitemap":
            sitemaps.append(value)
        elif name == "agent":
            agents, is_naming = agents if is_naming else set(), True
            if value in (PRODUCT_TOKEN, "*"):
                agents.add(value)
                groups.setdefault(value, _Group())
        elif name != "host":
            is_naming = False
            for agent in agents:
                groups[agent].add(name, value)
    ours = groups.get(PRODUCT_TOKEN) or groups.get("*") or _Group()
    stored = "".join([f"{_STORED}{ours.delay}\n", *sorted(ours.rules)])
    return stored, list(dict.fromkeys(filter(None, sitemaps)))


def _directives(text: str) -> Iterator[tuple[str, str]]:
    for whole_line in text.removeprefix("\ufeff").splitlines():
        line = whole_line.partition("#")[0].strip()
        if match := _directive(line):
            yield str(match.lastgroup), line[match.end() :].strip()
        elif match := _agent_line(line):
            yield "agent", "*" if match[1] == "*" else match[1].lstrip("*").lower()
        elif ":" in line:
            yield "unknown", ""


def robots_text(body: bytes) -> str:
    """The text of a robots.txt, fit to store."""
    text, _ = webencodings.decode(body[:MAX_ROBOTS_BYTES], webencodings.UTF8)
    if len(body) > MAX_ROBOTS_BYTES:
        # Half a rule is another rule: "Disallow: /private" must not become "Disallow: /".
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    return text.replace("\0", "").lstrip(_STORED[0])
