"""A URL that was found: what it is to its job, or why it was left out."""

from enum import StrEnum
from typing import NamedTuple

from bee.http.messages import Use


class LeftOut(StrEnum):
    """Why a URL that was found did not become a page."""

    OUT_OF_SCOPE = "out_of_scope"
    ASSET_HOST = "asset_host"
    EXCLUDED = "excluded"
    INVALID = "invalid"
    TRAP = "trap"
    MAX_PAGES = "max_pages"
    MAX_DEPTH = "max_depth"
    UNLISTED = "unlisted"
    NOFOLLOW = "nofollow"
    ACTION = "action"
    SESSION_ID = "session_id"
    """Counted once for each page, which is itself warmed without the id."""


class Kind(StrEnum):
    """What a URL is to its job. The first three are pages, and the rest are sources."""

    PAGE = "page"
    CRAWL = "crawl"
    """A page whose links are followed."""
    ASSET = "asset"
    ROBOTS = "robots"
    SITEMAP = "sitemap"
    GUESS = "guess"
    """One of the usual places for a sitemap."""
    PROBE = "probe"
    """A target that may be a sitemap or a page."""

    @property
    def is_source(self) -> bool:
        return self not in (Kind.PAGE, Kind.CRAWL, Kind.ASSET)


class Found(NamedTuple):
    """A URL to add to a job."""

    url: str
    priority: float
    kind: Kind = Kind.PAGE
    depth: int = 0
    found_on: str | None = None
    use: Use | None = None
    lastmod: float | None = None


class ScriptLoad(NamedTuple):
    """A sign that a script loads something."""

    found_on: str
    url: str | None
    """None where the script works it out as it runs."""


class Omission(NamedTuple):
    url: str
    reason: LeftOut
