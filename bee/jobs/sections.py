"""A job's sections, and which of their pages are sampled as other visitors.

A cache may have rules of its own for a folder, a type of file, or pages with a certain Vary. So a
section is the tasks that are alike in all three, and what a sample finds holds for its section.
Where the cache keeps one copy for all, samples have a budget. Once it does not, they have none.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from bee.cache.attempts import Sample, Sighting
from bee.cache.sampling import Shares, Tagged
from bee.cache.visitors import BROWSERS, Sharing, Visitor

_MOST_SECTIONS = 100
_LEAST_BUDGET, _BUDGET_SHARE = 15, 0.1
_FULL_COST, _OTHERS_COST = 4, 7
_MOST_TRIES = 3
_AGAIN_AT = 4
"""A section is sampled again each time that its pages have grown by this factor."""
_GIVE_UP_AFTER = 600
_HOLDS_FOR = 6 * 3600
"""A kept job then samples again, as the cache's configuration may have changed."""
PAGE = "page"
COLD = "cold"
"""The kind of a task that was to replace a copy and is not warm. Other copies may still be old."""


class Order(NamedTuple):
    is_quick: bool
    asks_others: bool


@dataclass(slots=True)
class Section:
    kind: str
    name: str
    first: int
    last: int
    """The range of its pages' numbers so far."""
    pages: int = 0
    further: list[Visitor] = field(default_factory=list)
    found: dict[Visitor, Sharing] = field(default_factory=dict)
    example: str = ""
    is_sure: bool = False
    tries: int = 0
    ordered_at: float = 0
    pages_then: int = 0
    sampling: int | None = None
    """The number of the page that is being sampled."""
    asks_others: bool = False
    reserved: int = 0
    is_by_agent: bool = False
    maker: str | None = None
    passed_over: tuple[int, Sample] | None = None
    """While the budget allows it no sample: its latest page's number, and the sample for that."""

    def add_further(self, browsers: list[Visitor]) -> bool:
        """Return whether any is new."""
        known, self.further = self.further, list(dict.fromkeys(self.further + browsers))
        return self.further != known


@dataclass(slots=True)
class Sections:
    """It is stored as JSON. A task's `section` is a place in `listed`."""

    listed: list[Section] = field(default_factory=list)
    spent: int = 0
    tagged: dict[str, Tagged] = field(default_factory=dict)

    def enter(self, sighting: Sighting, number: int) -> int:
        """Count a warm task, and return its section's place."""
        kind, name = sighting.kind, sighting.section
        places = {(one.kind, one.name): place for place, one in enumerate(self.listed)}
        is_new = (kind, name) not in places and kind != COLD
        if is_new and len(self.listed) >= _MOST_SECTIONS:
            name = "*"
        if is_new and (kind, name) not in places and len(self.listed) >= 2 * _MOST_SECTIONS:
            kind = "*"
        place = places.get((kind, name), len(self.listed))
        if place == len(self.listed):
            known = {one for section in self.listed for one in section.further if kind == COLD}
            self.listed.append(Section(kind, name, number, number, further=sorted(known)))
        section = self.listed[place]
        section.first, section.last = min(section.first, number), max(section.last, number)
        section.pages, section.maker = section.pages + 1, sighting.maker
        return place

    def for_another_job(self) -> "Sections":
        """What has been found, with no page counted, and no further sample for a small job."""
        fresh: dict[str, Any] = {"first": 2**31 - 1, "last": 0, "pages": 0, "sampling": None}
        known = [
            replace(one, **fresh, tries=_MOST_TRIES, pages_then=_LEAST_BUDGET, reserved=0)
            for one in self.listed
            if one.found
        ]
        return Sections(known, tagged=self.tagged)

    @property
    def has_budget(self) -> bool:
        return not any(one.further or one.is_by_agent for one in self.listed)

    def has_further(self, place: int | None) -> bool:
        return place is not None and bool(self.listed[place].further)

    def order(
        self, section: Section, sighting: Sighting, requests: int, now: float, *, is_kept: bool
    ) -> Order | None:
        """Whether to sample this task. `requests` is the least that the job makes without that."""
        if section.kind == COLD:
            return None
        if section.sampling is not None and now - section.ordered_at < _GIVE_UP_AFTER:
            return None
        alike = [one for one in self.listed if one.kind == section.kind and one.ordered_at]
        is_outdated = bool(section.ordered_at) and now - section.ordered_at > _HOLDS_FOR
        is_unknown = not section.is_sure and section.tries < _MOST_TRIES
        has_grown = not is_kept and section.pages >= _AGAIN_AT * max(section.pages_then, 1)
        if not (is_unknown or is_outdated or (has_grown and not section.further)):
            return None
        budget = max(_LEAST_BUDGET, _BUDGET_SHARE * requests)
        is_page = section.kind.startswith(PAGE)
        owes_others = section.asks_others and (is_outdated or not section.found)
        asks_others = is_page and (not alike or owes_others)
        quick_cost = 1 if sighting.is_untouched else 2
        is_free = asks_others or is_outdated or not self.has_budget
        # Half of the budget is saved for a first look at the sections that are yet to come.
        is_ample = self.spent + _FULL_COST + quick_cost <= budget / 2
        is_first = not section.tries and (not alike or self.spent + quick_cost <= budget)
        if not (is_free or is_ample or is_first):
            return None
        order = Order(not (is_free or is_ample), asks_others)
        section.reserved = (
            quick_cost + _FULL_COST * (not order.is_quick) + _OTHERS_COST * asks_others
        )
        section.asks_others |= asks_others
        section.tries = 1 if is_outdated else section.tries + 1
        section.ordered_at, section.pages_then = now, section.pages
        section.passed_over = None
        self.spent += section.reserved
        return order

    def note(self, section: Section, shares: Shares) -> list[Section]:
        """Take in a sample. Return the sections whose pages now lack tasks."""
        self.spent += shares.requests - section.reserved
        section.sampling, section.reserved = None, 0
        section.is_sure |= shares.is_sure
        self.tagged |= shares.tagged
        if not section.found or set(shares.visitors.values()) - {Sharing.SHARED}:
            section.example = shares.url
        for visitor, sharing in shares.visitors.items():
            # An unsure sample cannot show that a browser's own copy is no longer kept.
            if shares.is_sure or visitor not in BROWSERS or visitor not in section.further:
                section.found[visitor] = sharing
        grown = [section] if section.add_further(shares.further) else []
        # A section that no sample has settled, or is about to, is taken to be like its kind.
        split = [one for one in self.listed if one.further and one.kind != COLD]
        for one in self.listed:
            if not (one.is_sure or one.passed_over or one.sampling is not None):
                alike = (other for other in split if one.kind in (other.kind, COLD))
                if one.add_further([browser for other in alike for browser in other.further]):
                    grown.append(one)
        return grown
