"""From a page's answers so far to its verdict, or to the next check.

A page is warm if a visitor who asks for it gets it from a cache, without the origin being asked.
A status header says what one cache did with one request. Where it is missing or doubtful, `Age`
decides: a stored copy keeps ageing, and one that is fetched anew does not.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bee.cache import causes
from bee.cache.attempts import Answer, AttemptState, Judgement
from bee.cache.headers import Reading, read_cache
from bee.cache.states import CacheState, Verdict
from bee.http.messages import Response
from bee.text import storable

MAX_CHECKS = 2
_REFRESH_SECONDS = 1.1
"""The time that a cache may need to finish storing or replacing a copy."""
_LONGEST_WAIT = 6.1
_MAX_TTL = 2**31
_WITHOUT_STATUS = (CacheState.NO_SIGN, CacheState.PASS)


class CheckAgain(NamedTuple):
    progress: AttemptState
    delay: float


def judge(
    response: Response, progress: AttemptState | None, verify: bool
) -> Judgement | CheckAgain:
    progress, reading = progress or AttemptState(), read_cache(response.headers)
    answers = (*progress.answers, Answer(reading.state, reading.age, response.ttfb_ms / 1000))
    # A copy that is kept for Bee's own User-Agent serves no visitor.
    by_agent = "user-agent" in reading.vary
    if not progress.misses:
        progress = replace(progress, cold_ms=response.total_ms, cold_ttfb_ms=response.ttfb_ms)
    if (progress.other_agent or not by_agent) and _is_from_a_cache(answers, reading):
        if len(answers) > progress.misses and _first_was_the_same_copy(answers):
            return judgement_of(Verdict.ALREADY_WARM, response, reading, progress)
        return judgement_of(Verdict.WARMED, response, reading, progress)

    cause = reading.cause
    if by_agent and progress.other_agent and reading.state == CacheState.MISS:
        cause = cause or causes.VARY_USER_AGENT
    if verify and progress.misses < _checks_worth_making(answers, reading, cause):
        return CheckAgain(_before_a_check(progress, answers, reading), _delay(answers, cause))

    verdict, reason = _why_not_warm(answers[-1], cause, verify)
    return judgement_of(verdict, response, reading, progress, reason)


def after_a_miss(response: Response, reading: Reading, progress: AttemptState) -> AttemptState:
    """For an answer that Bee had the cache fetch, whatever the cache calls that."""
    state = reading.state if reading.state == CacheState.NO_SIGN else CacheState.MISS
    progress = replace(progress, misses=0, cold_ms=response.total_ms, cold_ttfb_ms=response.ttfb_ms)
    answer = Answer(state, reading.age, response.ttfb_ms / 1000)
    return _before_a_check(progress, (answer,), reading)


def is_from_a_store(response: Response, reading: Reading) -> bool:
    """Whether the answer may be a stored copy. If not, the origin gave it just now."""
    if reading.is_akamai and reading.state == CacheState.NO_SIGN:
        return True  # Akamai shows no sign of its store unless it is asked.
    if reading.is_stored or reading.true_age is None:
        return reading.is_stored
    return reading.state == CacheState.NO_SIGN or has_aged(response, reading)


def has_aged(response: Response, reading: Reading) -> bool:
    """Whether its Age is more than an answer straight from the origin could have."""
    answer = Answer(reading.state, reading.age, response.ttfb_ms / 1000)
    return (reading.true_age or 0) > _slack(answer)


def _before_a_check(
    progress: AttemptState, answers: tuple[Answer, ...], reading: Reading
) -> AttemptState:
    asks_akamai = reading.is_akamai and reading.state == CacheState.NO_SIGN
    return replace(
        progress,
        misses=progress.misses + 1,
        answers=answers,
        other_agent="user-agent" in reading.vary,
        asks_akamai=progress.asks_akamai or asks_akamai,
    )


def _is_from_a_cache(answers: Sequence[Answer], reading: Reading) -> bool:
    *earlier, latest = answers
    if latest.state == CacheState.HIT:
        return True
    if not earlier or latest.state in (CacheState.STALE, CacheState.REVALIDATED):
        return False
    if reading.inner_hit:  # The outer cache has had its chance to store the page.
        return True
    if latest.age is None:
        return False
    # Some caches sign nothing, and put an Age only on what they serve from their store.
    if earlier[0].age is None and earlier[0].state == latest.state and reading.is_fresh:
        return True
    return any(one.age is not None and latest.age > one.age + _slack(latest) for one in earlier)


def _slack(answer: Answer) -> float:
    """The Age that an answer straight from the origin may gain.

    Caches add the time that it took, some of them twice (RFC 9111, 4.2.3), and then round.
    """
    return 2 * answer.seconds + 1


def _first_was_the_same_copy(answers: Sequence[Answer]) -> bool:
    first, latest = answers[0], answers[-1]
    if first.state == CacheState.HIT:
        return True
    if first.age is None or latest.age is None or latest.state != first.state:
        return False
    kept_ageing = latest.age > first.age + 1 and all((one.age or 0) >= first.age for one in answers)
    # Both times that a cache counts a slow answer, it may round up.
    was_old = first.age > _slack(first) + (first.seconds > 1)
    return kept_ageing and (first.state == CacheState.DOUBTFUL or was_old)


def _checks_worth_making(answers: Sequence[Answer], reading: Reading, cause: str | None) -> int:
    """Always one: a cache may sign no miss, and may be told to ignore what forbids storing."""
    first, latest = answers[0], answers[-1]
    has_gained_an_age = first.age is None and latest.age is not None
    if has_gained_an_age or latest.state in (CacheState.DOUBTFUL, CacheState.STALE):
        return MAX_CHECKS
    # Traffic Server signs nothing, and stores only one of a URL's copies that come at once.
    if latest.state == CacheState.NO_SIGN and latest.age is not None and reading.vary and not cause:
        return MAX_CHECKS
    return 1 if cause or latest.state in _WITHOUT_STATUS else MAX_CHECKS


def _delay(answers: Sequence[Answer], cause: str | None) -> float:
    latest = answers[-1]
    is_plain_miss = latest.state in (CacheState.MISS, CacheState.REVALIDATED) and not cause
    if latest.state == CacheState.STALE:
        return _REFRESH_SECONDS
    if len(answers) == 1 and (
        is_plain_miss or latest.age is None or latest.state == CacheState.HIT
    ):
        return 0
    if latest.age is None:
        return _REFRESH_SECONDS
    # Long enough for a stored copy's Age to outgrow the slack.
    return min(math.floor(_slack(latest)) + 1.1, _LONGEST_WAIT)


def _why_not_warm(latest: Answer, cause: str | None, verify: bool) -> tuple[Verdict, str | None]:
    # One answer cannot tell whether the cache goes by headers that it hides, as Fastly does.
    if cause and (verify or latest.state != CacheState.DOUBTFUL):
        return Verdict.UNCACHEABLE, cause
    if latest.state == CacheState.NO_SIGN and (verify or latest.age is None):
        return Verdict.UNKNOWN, causes.NO_SIGN
    if not verify:
        return Verdict.UNVERIFIED, None
    return Verdict.NOT_WARMING, causes.AFTER_CHECKS.get(latest.state, causes.STILL_A_MISS)


def judgement_of(
    verdict: Verdict,
    response: Response,
    reading: Reading,
    progress: AttemptState,
    reason: str | None = None,
) -> Judgement:
    was_cold = verdict != Verdict.ALREADY_WARM
    is_warm = verdict == Verdict.WARMED or not was_cold
    if is_warm and reading.inner_hit:
        reason = f"{causes.HELD_BY}{reading.inner_hit}"
    return Judgement(
        reason and storable(reason),
        response.status,
        verdict,
        cold_ms=_rounded(progress.cold_ms) if was_cold else None,
        cold_ttfb_ms=_rounded(progress.cold_ttfb_ms) if was_cold else None,
        warm_ms=_rounded(response.total_ms) if is_warm else None,
        warm_ttfb_ms=_rounded(response.ttfb_ms) if is_warm else None,
        size=response.size,
        digest=response.digest,
        edge=reading.edge and storable(reading.edge),
        ttl=None if reading.ttl is None else min(reading.ttl, _MAX_TTL),
        vary=storable(",".join(reading.vary)) or None,
        redirects=progress.redirects or None,
    )


def _rounded(ms: float | None) -> float | None:
    return None if ms is None else round(ms, 2)
