"""Finding out which visitors share a cached copy, by asking for one page as each of them.

A hit on the same copy means that a visitor shares it. A miss and then a hit means a copy of their
own. A hit alone proves little on a busy page, where that visitor's own copy may be there already.
So the page is one that Bee has just stored, or else its URL gets a query that nobody else uses.

The experiment is a generator, which yields each request and is sent its answer. A job makes one
request on each lane, so it keeps the answers and plays the experiment again for the next.
"""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeVar

from bee.cache import probes
from bee.cache.attempts import Look, Sample
from bee.cache.headers import read_cache
from bee.cache.states import CacheState
from bee.cache.verdicts import has_aged
from bee.cache.visitors import APPLE, PHONES, Sharing, Visitor
from bee.http.messages import FetchError, Response

_T = TypeVar("_T")
_AGES_IN = 2.1
"""Seconds after which a copy's Age shows that it is one, in a cache with no status header."""
_SAME_TIME = 1.25
"""Age counts whole seconds, so two answers from one copy may disagree on when it was stored."""
_KIN = (PHONES, PHONES, APPLE, (Visitor.CHROME, Visitor.ANDROID))
"""Browsers that are alike in device, which counts twice, in Accept-Encoding, and in Accept."""
_CAMPAIGN = "utm_source&gclid"
_LANGUAGE = "de-DE,de;q=0.9"


class Tagged(StrEnum):
    """What a cache does with a URL that has tracking parameters."""

    IGNORED = "ignored"
    STORED = "stored"
    """Each spelling has a copy of its own."""
    PASSED = "passed"


class Ask(NamedTuple):
    browser: Visitor
    url: str
    headers: Mapping[str, str] = {}
    delay: float = 0
    is_other_build: bool = False


@dataclass(slots=True)
class Shares:
    """What a sample found."""

    url: str
    visitors: dict[Visitor, Sharing] = field(default_factory=dict)
    further: list[Visitor] = field(default_factory=list)
    """A browser for each copy beside the task's own."""
    is_sure: bool = False
    """False if other visitors' copies may have been there already, with the same bytes."""
    has_warmed: bool = False
    """Whether the sample itself stored the page's further copies."""
    old: list[Visitor] = field(default_factory=list)
    """Visitors other than browsers, who got a copy from before the job."""
    is_by_agent: bool = False
    """Whether the cache keeps a copy for each exact User-Agent, so that no visitor gets Bee's."""
    errors: dict[Visitor, int] = field(default_factory=dict)
    """The status of each browser that got no page, or 0 for no answer."""
    tagged: dict[str, Tagged] = field(default_factory=dict)
    requests: int = 0


Steps = Generator[Ask, Look, _T]


@dataclass(frozen=True, slots=True)
class Experiment:
    sample: Sample
    url: str
    browsers: tuple[Visitor, ...]
    """The first is the one that the task asked as."""
    others: tuple[Visitor, ...]
    may_add_query: bool
    redirect: str | None = None
    """The URL that led to `url`, which may have copies of its own."""
    scouts: tuple[Visitor, ...] = (Visitor.IPHONE,)
    began_at: float | None = None
    """For a job that replaces: a copy from before this is old."""

    def next_step(self) -> Ask | Shares:
        """What follows the answers so far."""
        steps = self.steps()
        try:
            ask = next(steps)
            for look in self.sample.looks:
                ask = steps.send(look)
        except StopIteration as end:
            shares: Shares = end.value
            shares.requests = len(self.sample.looks)
            return shares
        return ask

    def steps(self) -> Steps[Shares]:
        sighting, shares = self.sample.sighting, None
        if sighting.is_untouched:
            shares = yield from self._compare(self.url, sighting.look, gives_up_if_busy=True)
            if shares:
                shares.is_sure = shares.has_warmed = True
        if not shares and self.may_add_query:
            shares = yield from self._compare_on_a_new_url()
        if not shares:
            first = yield from self._stored_copy(self.url, sighting.look)
            shares = (yield from self._compare(self.url, first)) if first else None
        if not shares:
            return Shares(self.url)
        shares.url = self.url
        if shares.is_by_agent:
            return shares
        if self.redirect and (first := (yield from self._stored_copy(self.redirect, None))):
            _add(shares, (yield from self._compare(self.redirect, first)))
        if self.sample.asks_others:
            yield from self._ask_others(shares)
        return shares

    def _compare_on_a_new_url(self) -> Steps[Shares | None]:
        url = probes.url_for(self.url, self.sample.nonce)
        first = yield Ask(self.browsers[0], url)
        is_new = first.state != CacheState.PASS and not self._is_hit(first)
        if not is_new or first.status != self.sample.sighting.look.status:
            return None
        if shares := (yield from self._compare(url, first)):
            shares.is_sure = True
        return shares

    def _stored_copy(self, url: str, known: Look | None) -> Steps[Look | None]:
        """The first browser's copy, fetched again if it may have expired."""
        if known and not _ends_soon(known):
            return known
        look = yield Ask(self.browsers[0], url)
        return look if 0 < look.status < 400 and look.state != CacheState.PASS else None

    def _compare(
        self, url: str, first: Look, *, gives_up_if_busy: bool = False
    ) -> Steps[Shares | None]:
        """None if the first browser's own copy does not stay, so that a miss would say nothing.

        Two copies that were there already may look alike, so neither stands for the other.
        """
        lead, *rest = self.browsers
        rest.sort(key=lambda browser: browser not in self.sample.first)
        scouts = [browser for browser in self.scouts if browser in rest] or rest[-1:]
        queue = scouts if self.sample.is_quick else rest
        shares, copies = Shares(url, {lead: Sharing.SHARED}), {lead: first}
        goes_by_bytes, is_confirmed, wait = True, False, self._wait
        while browser := next((one for one in queue if one not in shares.visitors), None):
            look = yield from self._look(Ask(browser, url, delay=wait))
            wait = 0
            if not is_confirmed and not (self._is_hit(look) and _is_same(first, look)):
                again = yield Ask(lead, url)
                if not self._is_hit(again) or _has_expired(first, look):
                    return None
                # Some caches change a page's bytes for each visitor, as with SSI.
                goes_by_bytes, is_confirmed = _has_same_bytes(first, again), True
                copies[lead] = again
            holders = [one for one, copy in copies.items() if _is_same(copy, look, goes_by_bytes)]
            if self._is_hit(look) and holders:
                is_leads = self._likeliest(browser, holders) == lead
                shares.visitors[browser] = Sharing.SHARED if is_leads else Sharing.OWN_COPY
                continue
            was_there = self._is_hit(look)
            if was_there and gives_up_if_busy and not shares.further:
                return None
            if not was_there:
                look = yield Ask(browser, url, delay=self._wait)
            if self._is_hit(look) and (look.copy_id or not was_there):
                copies[browser] = look
            shares.visitors[browser] = Sharing.OWN_COPY if self._is_hit(look) else Sharing.MISS
            shares.further.append(browser)
            if not 0 < look.status < 400:
                shares.errors[browser] = look.status
            queue = rest
        if rest and len(shares.further) == len(rest):
            look = yield Ask(lead, url, is_other_build=True)
            if 0 < look.status < 400 and not self._is_hit(look) and not _has_expired(first, look):
                return Shares(url, dict.fromkeys(Visitor, Sharing.MISS), is_by_agent=True)
        return shares

    def _ask_others(self, shares: Shares) -> Steps[None]:
        lead, page = self.browsers[0], self.sample.sighting.look
        for visitor in self.others:
            if visitor == Visitor.CAMPAIGN:
                continue
            look = yield Ask(lead, self.url, self._marks_of(visitor, 0))
            if not 0 < look.status < 400:
                continue
            is_other = not (self._is_hit(look) and _is_same(page, look))
            if is_other and page.checksum is None:
                page = yield from self._stored_again(page)
            if not self._is_hit(look):
                look = yield Ask(lead, self.url, self._marks_of(visitor, 1), self._wait)
                found = Sharing.OWN_COPY if self._is_hit(look) else Sharing.MISS
            elif _is_same(page, look, _has_same_bytes(self.sample.sighting.look, page)):
                found = Sharing.SHARED
            else:
                found = Sharing.OWN_COPY
                if self.began_at and (look.stored_at or 0) < self.began_at:
                    shares.old.append(visitor)
            if found == Sharing.SHARED or not _has_expired(page, look):
                shares.visitors[visitor] = found
        if Visitor.CAMPAIGN in self.others and self.may_add_query:
            yield from self._follow_campaigns(shares, page)

    def _stored_again(self, page: Look) -> Steps[Look]:
        again = yield Ask(self.browsers[0], self.url)
        return again if self._is_hit(again) else page._replace(expires_at=page.at)

    def _follow_campaigns(self, shares: Shares, page: Look) -> Steps[None]:
        for names in dict.fromkeys((_CAMPAIGN, *self.sample.tags)):
            query = "&".join(f"{name}=bee{self.sample.nonce}" for name in names.split("&"))
            ask = Ask(self.browsers[0], f"{self.url}{'&' if '?' in self.url else '?'}{query}")
            look = yield ask
            if self._is_hit(look):
                shares.tagged[names] = Tagged.IGNORED
            elif 0 < look.status < 400 and not _has_expired(page, look):
                if look.state != CacheState.PASS:
                    look = yield ask._replace(delay=self._wait)
                shares.tagged[names] = Tagged.STORED if self._is_hit(look) else Tagged.PASSED
        if shares.tagged:
            is_shared = set(shares.tagged.values()) == {Tagged.IGNORED}
            shares.visitors[Visitor.CAMPAIGN] = Sharing.SHARED if is_shared else Sharing.MISS

    def _look(self, ask: Ask) -> Steps[Look]:
        """An error may be chance, so it gets a second try."""
        look = yield ask
        return look if 0 < look.status < 400 else (yield ask._replace(delay=_AGES_IN))

    def _marks_of(self, visitor: Visitor, person: int) -> dict[str, str]:
        if visitor == Visitor.OTHER_LANGUAGE:
            return {"Accept-Language": _LANGUAGE}
        client = int(self.sample.nonce, 16) % 10**9 + person
        return {"Cookie": f"_ga=GA1.1.{client}.{int(self.sample.sighting.look.at)}"}

    def _is_hit(self, look: Look) -> bool:
        if not 0 < look.status < 400:
            return False
        if look.state in (CacheState.DOUBTFUL, CacheState.NO_SIGN):
            return look.has_aged
        # An inner cache's hit counts only if the outer cache does not store the page at all.
        is_inner = look.is_inner_hit and self.sample.sighting.look.is_inner_hit
        return look.state in (CacheState.HIT, CacheState.STALE) or is_inner

    @property
    def _wait(self) -> float:
        is_plain = self.sample.sighting.look.state not in (CacheState.DOUBTFUL, CacheState.NO_SIGN)
        return 0 if is_plain else _AGES_IN

    def _likeliest(self, browser: Visitor, holders: list[Visitor]) -> Visitor:
        """Of several copies that look alike, the one whose browser asks most like this one."""
        if len(holders) > 1 and "accept-encoding" in (self.sample.judgement.vary or ""):
            holders = [one for one in holders if (one in APPLE) == (browser in APPLE)] or holders
        # A tie goes to the first browser's copy, which most visitors share.
        return max(holders, key=lambda one: sum((one in kin) == (browser in kin) for kin in _KIN))


def look_of(answer: Response | FetchError, now: float, checksum: int | None = None) -> Look:
    if isinstance(answer, FetchError):
        return Look(now, 0)
    reading = read_cache(answer.headers)
    # The Age of a miss is mostly the time that the origin took.
    age = reading.true_age if reading.is_stored or has_aged(answer, reading) else None
    sent_at = now - (answer.total_ms - answer.ttfb_ms) / 1000
    return Look(
        now,
        answer.status,
        reading.state,
        bool(reading.inner_hit),
        has_aged(answer, reading),
        answer.size if answer.digest is None else answer.digest,
        checksum,
        None if age is None else sent_at - age,
        None if reading.ttl is None else now + reading.ttl,
        reading.copy_id,
    )


def _add(shares: Shares, more: Shares | None) -> None:
    if more and not more.is_by_agent:
        shares.further += [browser for browser in more.further if browser not in shares.further]
        shares.visitors |= {k: v for k, v in more.visitors.items() if v != Sharing.SHARED}


def _is_same(one: Look, other: Look, goes_by_bytes: bool = True) -> bool:
    if one.copy_id and other.copy_id and one.copy_id != other.copy_id:
        return False
    if one.stored_at and other.stored_at and abs(one.stored_at - other.stored_at) > _SAME_TIME:
        return False
    return one.status == other.status and (not goes_by_bytes or _has_same_bytes(one, other))


def _has_same_bytes(one: Look, other: Look) -> bool:
    if one.checksum is None or other.checksum is None:
        return one.digest == other.digest
    return one.checksum == other.checksum


def _ends_soon(copy: Look) -> bool:
    return copy.expires_at is not None and copy.expires_at - copy.at < 10


def _has_expired(copy: Look, later: Look) -> bool:
    return copy.expires_at is not None and later.at >= copy.expires_at - 1
