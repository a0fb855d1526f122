"""The whole policy of a kept job against a model of a cache, on a simulated clock.

`KeptCache` stands in for the SQL of `bee.keep`: it picks, sweeps and parks the same rows.
"""

import heapq
import math
import random
from collections import Counter, OrderedDict
from dataclasses import dataclass, field, replace

from bee.cache.attempts import Copy
from bee.cache.states import Verdict
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Result
from bee.keep import lifetimes, next_fetch, share, tracking
from bee.keep.state import KeepStats, RenewalState

EACH = 0.07
"""Seconds between two requests, as at the default pace."""


@dataclass
class Page:
    life: float
    told: int | None
    has_age: bool = False
    grace: float = 0
    inactive: float = math.inf
    # The cache's copy
    stored_at: float = -math.inf
    ends_at: float = -math.inf
    touched_at: float = -math.inf
    # The task's row
    memory: RenewalState = field(default_factory=RenewalState)
    status: str = "pending"
    due_at: float = 0
    lapses_at: float = math.inf
    is_spot_check: bool = False

    @property
    def known(self):
        return self.memory.lifetime


class KeptCache:
    def __init__(self, pages, refreshes=False, ttl=None, visits_a_life=4, seed=1, checks=True):
        self.pages, self.now, self.stats = pages, 10_000.0, KeepStats()
        self.room, self.is_down, self.counts = math.inf, False, Counter()
        self._rules = next_fetch.Rules(refreshes, ttl, round_seconds=2 * len(pages) * 0.083)
        self._random, self._visits_a_life = random.Random(seed), visits_a_life
        self._events, self._due, self._stored, self._free_at = [], [], OrderedDict(), 0
        for index in range(len(pages)):
            self._set_due(index, self.now)
            self._next_visitor(index)
        if checks:
            self._at(self.now + 1, self._tick)

    def run(self, seconds):
        """Gives the share of visits that waited, and requests for each page and lifetime."""
        self.counts, end = Counter(), self.now + seconds
        while self._events and self._events[0][0] < end:
            self.now, _, step, arguments = heapq.heappop(self._events)
            step(*arguments)
        self.now, counts = end, self.counts
        lives = sum(seconds / page.life for page in self.pages)
        waited = counts["waited"] / max(counts["visits"], 1)
        return waited, counts["origin"] / lives, counts["bee"] / lives

    def drop(self, indexes):
        for index in indexes:
            self.pages[index].stored_at = self.pages[index].ends_at = -math.inf
            self._stored.pop(index, None)

    def deploy(self):
        """Another job replaces every copy."""
        for index in range(len(self.pages)):
            self._store(index)

    def truth(self):
        return 100 * sum(map(self._is_fresh, self.pages)) / len(self.pages)

    def shown(self):
        """As `bee.reports.keeping.as_it_is` has it."""
        believed = self._believed()
        unexpired = sum(page.lapses_at > self.now for page in believed)
        change = share.held(self.stats.share, len(believed)) - len(believed)
        change *= unexpired / len(believed) if change < 0 else 1
        return 100 * (unexpired + change) / len(self.pages)

    # The cache

    def _is_fresh(self, page):
        return self.now < page.ends_at and self.now - page.touched_at < page.inactive

    def _store(self, index):
        page = self.pages[index]
        # As nginx does, one that keeps no Age counts in whole seconds.
        page.ends_at = (self.now if page.has_age else self.now // 1 + 1) + page.life
        page.stored_at = page.touched_at = self.now
        self._stored[index] = None
        self._stored.move_to_end(index)
        while len(self._stored) > self.room:
            self.drop([next(iter(self._stored))])

    def _ask(self, index):
        """Returns `hit`, `stale`, `miss` or `error`, and the age of what was served."""
        page = self.pages[index]
        age, is_fresh = self.now - page.stored_at, self._is_fresh(page)
        if is_fresh:
            page.touched_at = self.now
            self._stored.move_to_end(index)
            return "hit", age
        self.counts["origin"] += 1
        if self.is_down:
            return "error", 0
        is_stale = page.ends_at <= self.now < page.ends_at + page.grace
        self._store(index)
        return ("stale", age) if is_stale else ("miss", 0)

    def _next_visitor(self, index):
        if self._visits_a_life:
            wait = self._random.expovariate(self._visits_a_life / self.pages[index].life)
            self._at(self.now + wait, self._visitor, index)

    def _visitor(self, index):
        self.counts.update(visits=1, waited=self._ask(index)[0] in ("miss", "error"))
        self._next_visitor(index)

    # Bee

    def _at(self, moment, step, *arguments):
        heapq.heappush(self._events, (moment, self._random.random(), step, arguments))

    def _believed(self):
        return [page for page in self.pages if page.status == "warm"]

    def _set_due(self, index, moment, **changes):
        page = self.pages[index]
        page.due_at, page.memory = moment, replace(page.memory, **changes)
        self._at(moment + self._random.uniform(0.05, 0.3), self._come_due, index, moment)

    def _come_due(self, index, moment):
        if self.pages[index].due_at == moment:
            page = self.pages[index]
            order = (not (page.known and page.known.is_watched), not page.is_spot_check)
            heapq.heappush(self._due, (order, index, moment))
            self._work()

    def _work(self):
        while self._due and self.now >= self._free_at:
            _, index, moment = heapq.heappop(self._due)
            if self.pages[index].due_at == moment:
                self._free_at = self.now + EACH * self._fetch(index)
                self._at(self._free_at, self._work)

    def _fetch(self, index):
        """Returns the number of requests."""
        page, now = self.pages[index], self.now
        is_forced = page.memory.refreshes or (self._rules.refreshes and not page.known)
        if is_forced and not self.is_down:
            self.drop([index])
        state, age = self._ask(index)
        # A stale copy is known as that only by its headers.
        saw_it = state == "miss" or (state == "stale" and page.told and age >= page.told)
        shown = int(0 if saw_it else age) if page.has_age else None
        copy = Copy(now, shown, page.told, now if saw_it else None, is_forced and bool(saw_it))
        failed_at = now if self.is_down and (is_forced or state == "error") else None
        result = Result(TaskStatus.COMPLETED, cache=Verdict.WARMED, copy=copy, failed_at=failed_at)
        if state == "error":
            result = Result(TaskStatus.FAILED, failed_at=now)
        before = tracking.Before(
            page.memory,
            page.status == "warm",
            page.lapses_at <= now + 1,
            page.is_spot_check,
            page.status == "parked",
        )
        facts = {"believed": len(self._believed()), "now": now, "chance": self._random.random()}
        page.memory, fetch = tracking.record(self.stats, before, result, self._rules, **facts)
        page.status = "failed" if state == "error" else "parked" if before.is_parked else "warm"
        page.lapses_at, page.is_spot_check = now + fetch.lapses_in, False
        self._set_due(index, now + fetch.due_in)
        if (
            before.memory.failures
            and not failed_at
            and (before.is_spot_check or before.memory.failures >= 3)
        ):
            for other in self._rows(lambda one: one.memory.failures and one.due_at > now):
                self._set_due(other, now)
        self.counts["bee"] += 1 + bool(saw_it)
        return 1 + bool(saw_it)

    def _rows(self, is_wanted):
        return [index for index, page in enumerate(self.pages) if is_wanted(page)]

    def _check(self, count, is_wanted):
        rows = self._rows(lambda page: not page.is_spot_check and is_wanted(page))
        for index in (picked := self._random.sample(rows, min(count, len(rows)))):
            page = self.pages[index]
            page.is_spot_check = True
            self._set_due(
                index, self.now, refreshes=page.memory.refreshes and page.status != "warm"
            )
        return len(picked)

    def _tick(self):
        state, now, statuses = self.stats.share, self.now, Counter(p.status for p in self.pages)
        plan = share.plan(
            state, share.Site(statuses["warm"], statuses["failed"], len(self.pages), EACH), now
        )
        self._at(now + (1 if state.doubt.since or state.parked else 5), self._tick)
        if plan.lifetime:
            self._expect(plan.lifetime)
        if plan.parks:
            self._park()
            return

        def is_unchecked(page, before=state.doubt.since):
            return page.status == "warm" and page.memory.checked_at < before

        if plan.checks:
            before = state.doubt.since if plan.is_measuring else now - share.RECENT
            sent = self._check(
                plan.checks, lambda p: is_unchecked(p, before) and p.lapses_at > now + 3
            )
            if plan.is_measuring:
                share.note_checks_sent(state, sent)
        if plan.sweeps:
            for index in (rows := self._rows(is_unchecked)):
                if self.pages[index].due_at > now:
                    self._set_due(index, now, refreshes=False)
            share.note_swept(state, len(rows), now)
        if plan.checks_parked:
            self._check(1, lambda page: page.status == "parked")
        if plan.retries:
            self._check(1, lambda page: page.status == "failed")

    def _expect(self, age):
        since = share.watched_since(age, self.now)
        for index in self._rows(lambda one: one.status == "warm" and one.known.stored_at > since):
            page, known = self.pages[index], self.pages[index].known
            end = known.stored_at + age
            if known.seen_at < end - 1 < page.due_at and age - 1 <= (known.lost_at or 0):
                page.lapses_at = min(page.lapses_at, end + lifetimes.tolerance(age))
                self._set_due(index, max(end - 1, self.now), refreshes=False)

    def _park(self):
        state = self.stats.share
        for place, index in enumerate(self._rows(lambda page: page.status != "failed")):
            page, is_parked = self.pages[index], place >= (state.room or math.inf)
            if is_parked != (page.status == "parked"):
                page.status, page.is_spot_check = "parked" if is_parked else "pending", False
                self._set_due(index, self.now + 86400 * is_parked, refreshes=False)
        parked = len(self._rows(lambda page: page.status == "parked"))
        share.note_parking(state, parked, len(self._believed()), self.now)
