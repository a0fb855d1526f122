"""Whether the copy that visitors get is the new one, and what to do while it is not.

A copy is new if the origin gave it after the job began. Two things prove that: it has the bytes of
an answer that came straight from the origin, or its `Age` is less than the job's, and is growing.
An `Age` that stands still is another cache's, which was stored with the page.
"""

from dataclasses import replace
from typing import NamedTuple

from bee.cache import causes
from bee.cache.attempts import AttemptState, Judgement, NextRequest, Replacement
from bee.cache.headers import Reading, read_cache
from bee.cache.options import CacheOptions
from bee.cache.purges import Purge
from bee.cache.states import CacheState, Verdict
from bee.cache.verdicts import CheckAgain, after_a_miss, is_from_a_store, judgement_of
from bee.http.messages import Response

EARLIEST_START = 2.0
"""Age counts whole seconds, and some caches round up: in a younger job it could prove nothing."""
SETTLE_SECONDS = 5.0
"""After a vendor's purge. One that lands late also drops the new copy, so the check waits."""
LONGEST_WAIT_FOR_OTHERS = 60
NOT_YET_WAITING = -1
"""For `awaits_others_until`: the wait begins when the task is next taken."""
_PURGE_AGAIN_AFTER = 2
"""Waits. That is within `SETTLE_SECONDS`, so the URL's other tasks have yet to check."""
_WAITS = (1.1, 2, 4)
_WAITS_FOR_A_VENDOR = (*_WAITS, 8, 15)
_NOTHING_TO_PURGE = (404, 410, 412)


class Moment(NamedTuple):
    now: float
    job_age: float


def is_a_refusal(status: int) -> bool:
    """Of a PURGE request. Any other error is worth a retry, and a redirect has no copy."""
    is_passing = status in (408, 429) or (status >= 500 and status != 501)
    return status >= 400 and not is_passing and status not in _NOTHING_TO_PURGE


def has_failed(status: int) -> bool:
    return status >= 400 and status not in _NOTHING_TO_PURGE


def review(
    response: Response, checksum: int, progress: AttemptState, options: CacheOptions, moment: Moment
) -> AttemptState | CheckAgain | Judgement:
    """Returns the progress alone if the answer is new, and can be judged as any other."""
    before, reading = progress.replacement, read_cache(response.headers)
    assert before
    if reading.is_akamai and reading.state == CacheState.NO_SIGN and not progress.asks_akamai:
        return CheckAgain(replace(progress, asks_akamai=True), 0)
    if checksum == before.outdated:
        progress = replace(progress, replacement=replace(before, is_new=False))
        return judgement_of(Verdict.NOT_WARMING, response, reading, progress, causes.REVALIDATED)
    age, is_fresh = reading.true_age, not is_from_a_store(response, reading)
    is_young = age is not None and age + 1 <= moment.job_age
    has_aged = age is not None and before.last_age is not None and age > before.last_age
    # Squid counts the time that the origin took twice, so a new copy's Age may exceed the job's.
    oldest = moment.job_age + min(moment.job_age, options.request_timeout)
    is_known = checksum in before.fresh and (age is None or age <= oldest)
    if options.refreshes and response.status >= 500:  # A retry must not settle for a cached error.
        is_young = is_known = False
    state = replace(
        before,
        step=NextRequest.CHECK,
        last_age=age,
        fresh=(*before.fresh, checksum) if is_fresh else before.fresh,
        is_new=is_fresh or is_known or (is_young and has_aged),
    )
    if is_young and has_aged and checksum not in state.fresh:
        state = replace(state, fresh=(*state.fresh, checksum))
    progress = replace(progress, replacement=state)
    if not state.is_new:
        was_ignored = before.step == NextRequest.REFRESH and not is_young
        again = None if was_ignored else _next_try(state, options, is_young)
        if again:
            return CheckAgain(replace(progress, replacement=again[0]), again[1])
        cause = causes.HEADER_IGNORED if was_ignored else _still_old(options)
        return judgement_of(Verdict.NOT_WARMING, response, reading, progress, cause)

    if (
        response.status < 300
        and state.awaits_others_until is None
        and _may_be_displaced(options, reading)
    ):
        state = replace(state, awaits_others_until=moment.now + LONGEST_WAIT_FOR_OTHERS)
        progress = replace(progress, replacement=state)
        return CheckAgain(after_a_miss(response, reading, progress) if is_fresh else progress, 0)
    was_refreshed = is_fresh and before.step == NextRequest.REFRESH
    purged_at = state.done_at if options.purges_every_copy else None
    unsettled = max((purged_at or 0) + SETTLE_SECONDS - moment.now, 0)
    if response.status >= 400 or not (was_refreshed or unsettled):
        return progress
    if response.status >= 300 or not is_fresh:
        # Even a redirect is checked: a cache that does not store it goes on serving the old page.
        seen = after_a_miss(response, reading, progress) if is_fresh else progress
        return CheckAgain(seen, unsettled) if options.verify else progress
    missed = after_a_miss(response, reading, progress)
    if options.verify:
        return CheckAgain(missed, unsettled)
    return judgement_of(Verdict.UNVERIFIED, response, reading, missed)


def _may_be_displaced(options: CacheOptions, reading: Reading) -> bool:
    """nginx may store a variant in the place of another, so checks follow all the fetches.

    Each task waits until the other open tasks of its page have their new copies. After that it
    replaces nothing, as that could undo another task's proof.
    """
    return not options.purges_every_copy and options.verify and bool(reading.vary)


def _next_try(
    state: Replacement, options: CacheOptions, is_young: bool
) -> tuple[Replacement, float] | None:
    may_drop = state.awaits_others_until is None
    if may_drop and options.refreshes and not state.has_refreshed and not is_young:
        # Another profile was refreshed first, and this one has a copy of its own.
        return replace(state, step=NextRequest.REFRESH, has_refreshed=True), 0
    later = replace(state, waits=state.waits + 1)
    if may_drop and options.purge == Purge.HTTP:
        # Squid and nginx purge one variant, and with no Age a visitor's new copy looks old.
        waited, is_after_a_wait = divmod(state.waits, 2)
        if not is_after_a_wait:
            return later, _WAITS[waited]
        if waited + 1 == len(_WAITS):
            return None
        return (later, _WAITS[0]) if is_young else (replace(later, step=NextRequest.PURGE), 0)
    if options.purge == Purge.FASTLY and may_drop and state.waits == _PURGE_AGAIN_AFTER:
        # An edge that is purged before its shield fetches the old copy from there.
        return replace(later, step=NextRequest.PURGE), 0
    waits = _WAITS_FOR_A_VENDOR if options.purges_every_copy else _WAITS
    return (later, waits[0 if is_young else state.waits]) if state.waits < len(waits) else None


def _still_old(options: CacheOptions) -> str:
    return causes.NOT_STORED if options.refreshes else causes.PURGE_IGNORED
