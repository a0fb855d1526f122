"""How far a job trusts its origin, and so whether it may throw a cached copy away.

A purge or a refresh drops the old copy before anyone knows that the new one is good. A probe asks
the origin without that risk: it is the same request, with a query that no cache has seen. A job
probes its first pages, its home page, and every page after a bad answer until several are good.

Some probes settle nothing. The cache may ignore the query, the application may refuse it, and a
404 may be a page that was unpublished. Such a page is replaced at the risk of its copy. The
allowance bounds how many copies a job loses that way, or to an origin that breaks in mid-job.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from bee.cache.attempts import Evidence
from bee.http.failures import Failure

BROKEN_AFTER = 20
"""Bad answers in a row. Chance does not give so many on a site where most pages work."""
_FIRST_DOUBT, _DOUBT_AFTER_A_FAULT = 2, 4
_FIRST_ALLOWANCE, _MOST_ALLOWANCE = 5, 9
"""A kept job saves up no more than the first, as it may meet a broken deploy at any time."""
_ANSWERS_FOR_A_COPY = 20
"""So many good answers earn the right to risk one more copy."""
_RESERVE = 3
"""The last of the allowance is kept for pages that a probe cannot judge."""
_PAGES_FOR_A_PLACE = 100
"""A large site may have one page in so many at risk, or `--concurrency` would not speed it up."""
_MOST_MISLED = 2
_FORGET_SECONDS = 3600
_FOLLOWED_IN = 5
"""A redirect that leads to no answer in so many seconds was not followed."""


class Move(Enum):
    PROBE = auto()
    LOOK = auto()
    """Ask as a visitor, to learn whether the cache has a good copy to lose."""
    WAIT = auto()
    PUT_OFF = auto()
    """Look, and let other pages go first."""
    REPLACE = auto()
    LEAVE = auto()


class Candidate(NamedTuple):
    """A URL whose copy is to be replaced."""

    url_key: str
    copy_key: str
    number: int
    is_source: bool = False
    is_guess: bool = False
    """One of the usual places of a sitemap, where a 404 is no fault."""
    is_home: bool = False
    is_kept: bool = False
    has_failed: bool = False
    is_refused: bool = False
    """Whether its probe was answered with a 4xx."""
    is_named: bool = False
    """Whether the user asked for pages, and not for a whole site."""
    led_by: tuple[str, ...] = ()
    """The `copy_key` of each redirect that led here. A redirect is as good as where it ends."""


class Risk(NamedTuple):
    until: float
    """After this time, the worker that dropped the copy is taken to have died."""
    evidence: Evidence


@dataclass(slots=True)
class Trust:
    """One job's trust in its origin. It lives in Redis: a job that loses it probes again."""

    doubt: int = _FIRST_DOUBT
    """Good answers that are still wanted before a page may go unprobed."""
    allowance: float = _FIRST_ALLOWANCE
    misled: float = 0
    """Copies that were lost after a good probe, as when a silent cache answers the probes."""
    has_good_probe: bool = False
    good: int = 0
    bad: int = 0
    """Answers of each kind in a row."""
    bad_since: float = 0
    fault: Failure | None = None
    """The latest bad answer."""
    redirect: str | None = None
    """Where the latest temporary redirect led."""
    pages: int = 0
    probing: dict[str, float] = field(default_factory=dict)
    """The probes in flight, by `url_key`, each with the time at which to give up on it."""
    at_risk: dict[str, Risk] = field(default_factory=dict)
    """By `copy_key`: copies that are dropped, and whose successors are yet to be seen."""
    lost: list[str] = field(default_factory=list)
    """The latest copies that gave way to bad ones. Trying those again risks nothing."""

    @property
    def is_broken(self) -> bool:
        return self.bad >= BROKEN_AFTER

    def next_move(self, page: Candidate, evidence: Evidence, now: float, lease: float) -> Move:
        """With REPLACE, the page's copy counts as at risk until `note_answer` or `withdraw`."""
        self.probing = {key: until for key, until in self.probing.items() if until > now}
        self.at_risk = {k: r for k, r in self.at_risk.items() if r.until + _FORGET_SECONDS > now}
        if page.copy_key in self.lost and evidence not in (Evidence.NONE, Evidence.GOOD):
            evidence = Evidence.NO_GOOD_COPY
        has_a_place = any(key in self.at_risk for key in page.led_by)
        move = self._choose(page, evidence, 0 if has_a_place else self._count_at_risk(now))
        if move == Move.PROBE:
            self.probing[page.url_key] = now + lease
        elif move in (Move.PUT_OFF, Move.REPLACE):
            self.probing.pop(page.url_key, None)
        if move == Move.REPLACE:
            self.at_risk[page.copy_key] = Risk(now + lease, evidence)
            self.pages = max(self.pages, page.number)
        return move

    def admit_more(self, keys: list[str], now: float, lease: float) -> int:
        """For a purge of several URLs in one call. Return how many of these may go too."""
        if not self._is_trusted(self.doubt):
            return 0
        admitted = keys[: max(self._places(is_unprobed=True) - self._count_at_risk(now), 0)]
        self.at_risk |= dict.fromkeys(admitted, Risk(now + lease, Evidence.NONE))
        return len(admitted)

    def withdraw(self, keys: list[str]) -> None:
        """These copies were not dropped after all."""
        for key in keys:
            self.at_risk.pop(key, None)

    def note_redirect(self, page: Candidate, now: float) -> None:
        """The copy stays at risk until the redirect's end is seen."""
        if risk := self.at_risk.get(page.copy_key):
            self.at_risk[page.copy_key] = risk._replace(until=now + _FOLLOWED_IN)

    def note_answer(
        self, page: Candidate, fault: Failure | None, now: float, *, is_new: bool = True
    ) -> None:
        """The answer that followed a purge or refresh. If it is not new, nothing was dropped."""
        risks = self._settle((*page.led_by, page.copy_key))
        if is_new and not fault and page.has_failed and self.allowance < _FIRST_ALLOWANCE:
            # The origin is repaired, and so is this page's copy.
            self.allowance = min(self.allowance + 1, _FIRST_ALLOWANCE)
        if not risks:
            return
        if not is_new:
            self.doubt = max(self.doubt - (Evidence.GOOD in risks.values()), 0)
        elif not fault:
            self.lost = [key for key in self.lost if key not in risks]
            self._note_good(page)
        elif not page.is_guess or Evidence.GOOD_COPY in risks.values():
            self.note_fault(page, fault, now, is_doubtful=self._charge_for(risks))

    def note_fault(
        self, page: Candidate, fault: Failure, now: float, *, is_doubtful: bool = True
    ) -> None:
        """A page that no cache holds, such as a dead link's, casts no doubt on the others."""
        self.probing.pop(page.url_key, None)
        is_doubtful |= self._charge_for(self._settle(page.led_by))
        if fault.http_status != 429 and (is_doubtful or self.allowance < 1):
            self.bad, self.bad_since = self.bad + 1, self.bad_since if self.bad else now
        self.fault = Failure(fault.reason, fault.retryable, fault.http_status)
        if is_doubtful:
            self.doubt, self.good = _DOUBT_AFTER_A_FAULT, 0

    def keep_probing(self) -> None:
        """Only a probe can tell a copy that was revalidated from one that was fetched anew."""
        self.doubt = _DOUBT_AFTER_A_FAULT

    def note_good_probe(self) -> None:
        self.has_good_probe = True

    def note_good_sample(self) -> None:
        self.has_good_probe, self.bad = True, 0

    def redirects_again(self, target: str) -> bool:
        """Pages that all lead to one place, such as a maintenance page, are broken too."""
        last, self.redirect = self.redirect, target
        return last == target

    def _settle(self, keys: tuple[str, ...]) -> dict[str, Evidence]:
        return {key: risk.evidence for key in keys if (risk := self.at_risk.pop(key, None))}

    def _charge_for(self, risks: dict[str, Evidence]) -> bool:
        """These copies have a bad successor. Return whether any may have been good."""
        lost = [key for key, evidence in risks.items() if evidence != Evidence.NO_GOOD_COPY]
        self.lost = [*self.lost, *lost][-BROKEN_AFTER:]
        self.allowance -= bool(lost)
        self.misled += Evidence.GOOD in risks.values()
        return bool(lost)

    def _note_good(self, page: Candidate) -> None:
        if page.is_source:  # A sitemap is often a static file, and says little of the pages.
            self.doubt -= self.doubt > 1
            return
        self.doubt, self.good, self.bad = max(self.doubt - 1, 0), self.good + 1, 0
        self.misled = max(self.misled - 1 / _ANSWERS_FOR_A_COPY, 0)
        most = _FIRST_ALLOWANCE if page.is_kept else _MOST_ALLOWANCE
        self.allowance = min(self.allowance + 1 / _ANSWERS_FOR_A_COPY, most)

    def _choose(self, page: Candidate, evidence: Evidence, at_risk: int) -> Move:
        if evidence == Evidence.NONE:
            needs_probe = page.is_home or page.has_failed
            doubt = self.doubt - page.is_source
            if needs_probe or not self._is_trusted(doubt):
                # A healthy origin is probed no more often than it takes to trust it.
                is_at_start = self.doubt <= _FIRST_DOUBT and self.allowance >= _RESERVE
                has_enough = is_at_start and len(self.probing) + at_risk >= doubt
                must_wait = page.url_key in self.probing or (has_enough and not needs_probe)
                return Move.WAIT if must_wait else Move.PROBE
        is_misled = evidence == Evidence.GOOD and self.misled >= _MOST_MISLED
        if evidence in (Evidence.NONE, Evidence.GOOD, Evidence.NO_GOOD_COPY) and not is_misled:
            places = self._places(is_unprobed=evidence == Evidence.NONE)
            return Move.REPLACE if at_risk < places else Move.WAIT
        return self._choose_blindly(page, evidence, at_risk)

    def _choose_blindly(self, page: Candidate, evidence: Evidence, at_risk: int) -> Move:
        if page.is_home and not self.good and evidence != Evidence.PUT_OFF:
            return Move.PUT_OFF
        is_costly = page.is_home or page.is_guess or self.allowance - at_risk < _RESERVE
        if evidence == Evidence.UNCLEAR and is_costly:
            return Move.LOOK
        if page.is_home and page.is_refused and self.has_good_probe:
            return Move.LEAVE
        if page.is_home and not self.good:
            if at_risk or self.probing:
                return Move.WAIT
            if self.doubt > _FIRST_DOUBT or (page.is_refused and not page.is_named):
                return Move.LEAVE
        if self.allowance - at_risk >= 1:
            return Move.REPLACE
        return Move.WAIT if self.allowance >= 1 else Move.LEAVE

    def _is_trusted(self, doubt: int) -> bool:
        return doubt <= 0 and self.allowance >= _RESERVE

    def _places(self, *, is_unprobed: bool) -> int:
        """How many copies may be at risk at once."""
        places = max(int(self.allowance), _RESERVE)
        if is_unprobed and not self.has_good_probe:
            places -= _RESERVE - 1  # Or a few dead links would leave nothing to go on with.
        return max(places, min(self.good, self.pages) // _PAGES_FOR_A_PLACE)

    def _count_at_risk(self, now: float) -> int:
        return sum(risk.until > now for risk in self.at_risk.values())
