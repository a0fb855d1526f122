"""The renewal policy against a model of a cache and its visitors, on a simulated clock."""

import heapq
import math
import random
from collections import Counter
from dataclasses import dataclass

from bee.cache.attempts import Copy
from bee.keep import lifetimes, next_fetch
from bee.keep.state import Lifetime


@dataclass
class Page:
    life: float
    told: int | None
    has_age: bool = False
    grace: float = 0
    inactive: float = math.inf
    stored_at: float = -math.inf
    touched_at: float = -math.inf
    known: Lifetime | None = None
    refreshes: bool = False

    def ask(self, now):
        """Returns `hit`, `stale` or `miss`, and the age of what was served."""
        age, idle, self.touched_at = now - self.stored_at, now - self.touched_at, now
        # As nginx does, one that keeps no Age counts in whole seconds.
        life = self.life if self.has_age else self.life + 1 - self.stored_at % 1
        if age < life and idle < self.inactive:
            return "hit", age
        self.stored_at = now
        return ("stale", age) if age < life + self.grace else ("miss", 0)


class KeptCache:
    def __init__(self, pages, refreshes=False, ttl=None, visits_a_life=4, seed=1):
        self.pages, self.now = pages, 10_000.0
        self._rules, self._random = next_fetch.Rules(refreshes, ttl), random.Random(seed)
        self._visits_a_life, self._events = visits_a_life, []
        for index in range(len(pages)):
            self._after(self._random.uniform(0, 5), index, "bee")
            self._next_visitor(index)

    def run(self, seconds):
        """Gives the share of visits that waited, and requests for each page and lifetime."""
        self.counts, end = Counter(), self.now + seconds
        while self._events[0][0] < end:
            self.now, index, who = heapq.heappop(self._events)
            (self._bee if who == "bee" else self._visitor)(index)
        counts, lives = self.counts, sum(seconds / page.life for page in self.pages)
        waited = counts["waited"] / max(counts["visits"], 1)
        return waited, counts["origin"] / lives, counts["bee"] / lives

    def _after(self, seconds, index, who):
        heapq.heappush(self._events, (self.now + seconds, index, who))

    def _next_visitor(self, index):
        if self._visits_a_life:
            rate = self._visits_a_life / self.pages[index].life
            self._after(self._random.expovariate(rate), index, "visitor")

    def _visitor(self, index):
        state, _ = self.pages[index].ask(self.now)
        self.counts.update(visits=1, waited=state == "miss", origin=state != "hit")
        self._next_visitor(index)

    def _bee(self, index):
        page, now = self.pages[index], self.now
        is_forced = page.refreshes or (self._rules.refreshes and not page.known)
        if is_forced:
            page.stored_at = -math.inf
        state, age = page.ask(now)
        # A stale copy is known as that only by its headers.
        saw_it = state == "miss" or (state == "stale" and page.told and age >= page.told)
        self.counts.update(bee=1 + bool(saw_it), origin=state != "hit")
        shown = int(0 if saw_it else age) if page.has_age else None
        copy = Copy(now, shown, page.told, now if saw_it else None, is_forced)
        page.known, _ = lifetimes.learn(page.known, copy)
        bounds = (lifetimes.bound_to_share(one.known) for one in self.pages)
        rules = self._rules._replace(hints=next_fetch.hints_among(filter(None, bounds)))
        visit = next_fetch.choose(page.known, rules, self._random.random())
        page.refreshes = visit.refreshes
        self._after(visit.due_in + self._random.uniform(0.05, 0.3), index, "bee")
