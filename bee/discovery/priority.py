"""Which pages go first: those that visitors reach soonest."""

from enum import StrEnum

from bee.urls import is_home

HOME_PRIORITY = 1.0
DEFAULT_PRIORITY = 0.5
_FOOTER_PRIORITY = 0.99
_DECAY = 0.9
_MOST_VISITS = 10**12


class Place(StrEnum):
    """Where on its page a link stands, best first."""

    NAVIGATION = "navigation"
    FOOTER = "footer"
    BODY = "body"
    NOFOLLOW = "nofollow"
    """Anywhere, but marked as not for crawlers."""


def link_priority(parent: float, parent_is_home: bool, place: Place) -> float:
    """The home page's menus are on every page, so their links are one click from anywhere."""
    if parent_is_home and place is Place.NAVIGATION:
        return HOME_PRIORITY
    if parent_is_home and place is Place.FOOTER:
        return _FOOTER_PRIORITY
    return min(parent, HOME_PRIORITY) * _DECAY


def visited_priority(visits: int) -> float:
    """Above all others. It is the only record of a page's visits, exact up to 16 million."""
    return HOME_PRIORITY + min(visits, _MOST_VISITS)


def visits_of(priority: float) -> int:
    return max(int(priority) - 1, 0)


def sitemap_priority(url: str, declared: float | None) -> float:
    """The sitemap's own figure, if it is within the standard's range of 0 to 1."""
    if is_home(url):
        return HOME_PRIORITY
    return declared if declared is not None and 0 <= declared <= 1 else DEFAULT_PRIORITY
