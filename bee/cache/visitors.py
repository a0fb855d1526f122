"""The kinds of visitor that Bee asks as, and what a cache does with each. The values are stored."""

from collections.abc import Iterable, Mapping
from enum import StrEnum


class Visitor(StrEnum):
    CHROME = "chrome"
    FIREFOX = "firefox"
    SAFARI = "safari"
    ANDROID = "android"
    IPHONE = "iphone"
    OTHER_LANGUAGE = "other_language"
    RETURNING = "returning"
    """Has an analytics cookie, whose value is each visitor's own."""
    CAMPAIGN = "campaign"
    """Follows a link with `utm_*` and a click id."""


class Sharing(StrEnum):
    """In rising order of trouble."""

    UNKNOWN = "unknown"
    SHARED = "shared"
    """Gets the copy that Chrome gets."""
    OWN_COPY = "own_copy"
    MISS = "miss"
    """Each such visitor reaches the origin."""


BROWSERS = (Visitor.CHROME, Visitor.ANDROID, Visitor.FIREFOX, Visitor.SAFARI, Visitor.IPHONE)
"""In this order each differs from an earlier one in one way: device, Accept or Accept-Encoding.

A browser's place here is part of a task's stored number: see `bee.jobs.variants`.
"""
PHONES = (Visitor.ANDROID, Visitor.IPHONE)
APPLE = (Visitor.SAFARI, Visitor.IPHONE)
OTHERS = (Visitor.OTHER_LANGUAGE, Visitor.RETURNING, Visitor.CAMPAIGN)
"""Warming cannot help these, as there is no end to their languages, cookies and links."""
PROFILES = {
    "desktop": (Visitor.CHROME, Visitor.FIREFOX, Visitor.SAFARI),
    "mobile": PHONES,
}
"""The browsers that a built-in profile stands for. Its own task asks as the first."""
LABELS = {
    Visitor.CHROME: "Chrome",
    Visitor.FIREFOX: "Firefox",
    Visitor.SAFARI: "Safari",
    Visitor.ANDROID: "Android",
    Visitor.IPHONE: "iPhone",
    Visitor.OTHER_LANGUAGE: "Another language",
    Visitor.RETURNING: "An analytics cookie",
    Visitor.CAMPAIGN: "A campaign link",
}


def worst(found: Iterable[Mapping[Visitor, Sharing]]) -> dict[Visitor, Sharing]:
    """Every visitor, with the worst that any sample found."""
    samples, order = list(found), list(Sharing)
    return {
        visitor: max(
            (one[visitor] for one in samples if visitor in one),
            key=order.index,
            default=Sharing.UNKNOWN,
        )
        for visitor in Visitor
    }
