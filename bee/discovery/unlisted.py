"""Which links of a sitemap's pages lead to further pages, such as pagination and archives."""

import re

from bee.discovery.visitors import is_a_file, is_private
from bee.tracking import is_for_many
from bee.urls import target_of

FEWEST_ALLOWED = 200
"""A job takes as many unlisted pages as listed ones, and at least this many."""
_is_paging = re.compile(
    r"(?:page[sd]?|pg|p|page_?(?:num(?:ber)?|no)|start|offset|seite|pagina|query-(?:\d+-)?page)=\d+",
    re.IGNORECASE,
).fullmatch
_is_tag = re.compile(r"tag=[^&,+]+").fullmatch
_is_archive = re.compile(r"(?:m|cat|author|page_id)=\d+").fullmatch
"""WordPress's, on a site with plain permalinks."""
_is_feed = re.compile(r"(?:^|/)(?:feed|rss|atom)(?:/(?:rss2?|atom))?/?$").search
_PAGE_OR_FEED = re.compile(
    r"/(?:(?:page|seite|pagina|p)[/-]?\d+|(?:feed|rss|atom|index)(?:\.xml)?)/?$"
)
_is_download = re.compile(r"\.(?:pdf|docx?|xlsx?|pptx?|csv|epub|ics)$", re.IGNORECASE).search


def is_a_page(url: str, linked_from: str) -> bool:
    """A query that picks or sorts is a filter, and their combinations have no end."""
    path, _, query = target_of(url).partition("?")
    if is_a_file(path) or _is_download(path) or is_private(target_of(url)):
        return False
    if _is_feed(path):  # The site's own feed, and not one for each page's comments.
        return not query and path.strip("/").count("/") == 0
    own = target_of(linked_from).partition("?")[2].split("&")
    added = [pair for pair in query.split("&") if pair and pair not in own]
    is_root = path in ("/", "/index.php")
    if is_root and any(pair.startswith("p=") for pair in added):  # A short link.
        return False
    picks = _without_paging(query)
    if len(picks) == 1 and _is_tag(picks[0]):
        return True
    return all(
        _is_paging(pair) or is_for_many(pair) or (is_root and _is_archive(pair)) for pair in added
    )


def is_a_feed(url: str) -> bool:
    path = target_of(url).partition("?")[0]
    return bool(_is_feed(path)) or path.endswith((".xml", ".rss", ".atom"))


def list_of(url: str) -> str:
    """The same for all the pages of one list, and for its feed."""
    path, _, query = url.partition("?")
    return f"{_PAGE_OR_FEED.sub('', path).rstrip('/')}?{'&'.join(_without_paging(query))}"


def is_a_later_page(url: str) -> bool:
    path, _, query = url.partition("?")
    return bool(_PAGE_OR_FEED.search(path)) or any(map(_is_paging, query.split("&")))


def _without_paging(query: str) -> list[str]:
    return [pair for pair in query.split("&") if pair and not _is_paging(pair)]
