"""Ordering samples as results are recorded, and adding a task for each further copy."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa
from pydantic_core import to_json

from bee.cache import causes
from bee.cache.attempts import Answer, AttemptState, Replacement, Sample
from bee.cache.replacing import NOT_YET_WAITING
from bee.cache.sampling import Shares
from bee.cache.states import CacheState, Verdict
from bee.cache.visitor_findings import findings_of
from bee.cache.visitors import BROWSERS, Visitor, worst
from bee.findings import Finding, FindingKind
from bee.jobs import claims, counters, traffic
from bee.jobs.counters import JobCounters, Stage
from bee.jobs.sections import COLD, Section
from bee.jobs.states import TaskStatus
from bee.jobs.tasks import Outcome, Result
from bee.jobs.variants import FURTHER
from bee.scheduler.queues import Claim

_JUST_MISSED = AttemptState(misses=1, answers=(Answer(CacheState.MISS, None, 0),))
_ADD = sa.text(f"""
    INSERT INTO tasks (job_id, number, variant, priority, progress)
    SELECT job_id, number, variant + {FURTHER} * place, priority,
           CASE WHEN number = :warmed THEN CAST(:missed AS jsonb) ELSE '{{}}' END
           || CASE WHEN progress -> 'use' <> 'null'
                   THEN jsonb_build_object('use', progress -> 'use') ELSE '{{}}' END
    FROM unnest(CAST(:firsts AS int[]), CAST(:lasts AS int[])) AS pages (first, last),
        LATERAL (SELECT * FROM tasks WHERE job_id = :job AND number BETWEEN first AND last
                                       AND section = :section OFFSET 0) t,
        unnest(CAST(:places AS int[])) place
    -- The mobile profile's own task is Android's.
    WHERE place <> {BROWSERS.index(Visitor.ANDROID)} OR NOT (
        SELECT spec -> 'variants' @> '[["mobile"]]' FROM jobs WHERE id = :job)
    ON CONFLICT DO NOTHING RETURNING number
""")
# See `bee.cache.replacing`: under Vary, replacing one copy may displace another.
_CHECK_AGAIN = sa.text(f"""
    UPDATE tasks t SET status = 'pending', cache = NULL, replaced = NULL, claim = NULL,
        lease_until = NULL, due_at = NULL, lapses_at = NULL,
        memory = memory || '{{"refreshes": false}}',
        progress = jsonb_build_object(
            'use', progress -> 'use', 'redirects', coalesce(old.hops, '[]'),
            'is_redirect_cold', old.is_cold, 'replacement', CAST(:awaiting AS jsonb))
    FROM (SELECT named.*, sampled.redirects AS hops, sampled.cache = 'redirected' AS is_cold
          FROM tasks sampled JOIN jobs j ON j.id = :job, LATERAL (
              SELECT ctid, {counters.COUNTED} FROM tasks
              WHERE job_id = :job AND number = sampled.number AND variant < {FURTHER}
                AND (replaced OR status = 'pending') AND spec -> 'variants' -> variant -> 1
                                                       = spec -> 'variants' -> sampled.variant -> 1
              ) named
          WHERE job_id = :job AND number = ANY(:numbers) AND section = :section
            AND sampled.replaced AND vary IS NOT NULL
            AND coalesce(spec ->> 'purge', 'http') = 'http') old
    WHERE t.job_id = :job AND t.ctid = old.ctid RETURNING old.*
""")
# A task that is claimed or due has a result coming, which will be sampled.
_REOPEN = sa.text(f"""
    UPDATE tasks t SET status = 'pending', cache = NULL, replaced = NULL, due_at = NULL,
        lapses_at = NULL, progress = CAST(:progress AS jsonb)
    FROM (SELECT ctid, {counters.COUNTED} FROM tasks
          WHERE job_id = :job AND number = :number AND section = :section AND status = 'completed'
            AND claim IS NULL AND (due_at IS NULL OR due_at > now())) old
    WHERE t.job_id = :job AND t.ctid = old.ctid RETURNING old.*
""")


def order_samples(
    connection: sa.Connection, jobs: Mapping[str, JobCounters], batch: Sequence[Outcome]
) -> Iterator[Outcome]:
    """Give each warm result its section. One that is to be sampled goes round again for that."""
    # Samples first: what they find holds for the batch's other results, which are not yet rows.
    for outcome in sorted(batch, key=lambda one: not one.result.shares):
        counts, result = jobs[outcome.job_queue.job_id], outcome.result
        if result.status in (TaskStatus.FAILED, TaskStatus.SKIPPED):
            for section in counts.sections.listed:
                if section.sampling == outcome.number:
                    section.sampling = None
        yield _with_section(connection, counts, outcome) if result.sighting else outcome


def add(
    connection: sa.Connection, jobs: Mapping[str, JobCounters], written: Sequence[Outcome]
) -> set[str]:
    """Call once the results are written. Return the jobs that gained open tasks."""
    pages: dict[tuple[str, int], list[tuple[int, int]]] = {}
    warmed: dict[tuple[str, int], int] = {}
    for outcome in written:
        job_id, result, number = outcome.job_queue.job_id, outcome.result, outcome.number
        if result.section is None:
            continue
        counts = jobs[job_id]
        section = counts.sections.listed[result.section]
        for grown in _note(connection, counts, section, result.shares) if result.shares else ():
            place = counts.sections.listed.index(grown)
            pages.setdefault((job_id, place), []).append((grown.first, grown.last))
        if result.shares and result.shares.has_warmed and not result.replaced:
            warmed[job_id, result.section] = number
        if section.further:
            pages.setdefault((job_id, result.section), []).append((number, number))
    sampled = {one.job_queue.job_id for one in written if one.result.shares}
    reopened = {job_id for job_id in sampled if _sample_passed_over(connection, jobs[job_id])}
    return reopened | {
        job_id
        for (job_id, place), ranges in pages.items()
        if _add_tasks(connection, jobs[job_id], place, ranges, warmed.get((job_id, place)))
    }


def _with_section(connection: sa.Connection, counts: JobCounters, outcome: Outcome) -> Outcome:
    result, sections = outcome.result, counts.sections
    assert result.sighting
    place = sections.enter(result.sighting, outcome.number)
    section, before = sections.listed[place], replace(sections.listed[place])
    if result.shares and result.shares.visitors:
        if result.shares.is_by_agent and not section.is_by_agent:
            _demote(connection, counts, place)
        section.is_by_agent = result.shares.is_by_agent
    placed = replace(result, section=place, sighting=None)
    if section.is_by_agent:
        reason = causes.KEYED_BY_AGENT + causes.OUT_OF_REACH * bool(result.replaced)
        placed = replace(placed, cache=Verdict.UNCACHEABLE, reason=reason, replaced=None, copy=None)
    plain = replace(outcome, result=placed)
    if result.shares:
        return plain
    if section.sampling == outcome.number:  # Its worker died, and the sample with it.
        section.sampling = None
    requests, spent = counts.total + counts.verdicts.get(Verdict.WARMED, 0), sections.spent
    order = sections.order(section, result.sighting, requests, time.time(), is_kept=counts.is_kept)
    if not order:
        if not section.tries and section.kind != COLD:
            section.passed_over = outcome.number, _for_later(result)
        return plain
    if not claims.is_claimed(connection, Claim(outcome.job_queue, outcome.number, outcome.claim)):
        sections.listed[place], sections.spent = before, spent
        return plain
    section.sampling = outcome.number
    sample = Sample(
        result.judgement,
        result.copy,
        result.sighting,
        secrets.token_hex(6),
        order.is_quick,
        tuple(section.further),
        order.asks_others,
        traffic.commonest_tags(connection, counts) if order.asks_others else (),
    )
    return replace(outcome, result=Result(TaskStatus.PENDING, progress=_progress_of(sample)))


def _for_later(result: Result) -> Sample:
    """By then visitors may have come, and a kept job has counted the fetch."""
    assert result.sighting
    copy = result.copy and result.copy._replace(fetched_at=None, was_forced=False)
    sighting = result.sighting._replace(is_untouched=False)
    return Sample(result.judgement, copy, sighting, secrets.token_hex(6), is_late=True)


def _sample_passed_over(connection: sa.Connection, counts: JobCounters) -> bool:
    """Once the budget is lifted, so that what is found does not depend on the pages' order."""
    sections, has_reopened = counts.sections, False
    if sections.has_budget:
        return False
    for place, section in enumerate(sections.listed):
        if not section.passed_over:
            continue
        number, sample = section.passed_over
        progress = to_json(_progress_of(sample)).decode()
        values = {"job": counts.id, "number": number, "section": place, "progress": progress}
        if old := connection.execute(_REOPEN, values).first():
            counts.uncount(old)
            sections.order(section, sample.sighting, 0, time.time(), is_kept=counts.is_kept)
            section.sampling, has_reopened = number, True
    return has_reopened


def _progress_of(sample: Sample) -> AttemptState:
    hops, sighting = sample.judgement.redirects or (), sample.sighting
    return AttemptState(hops, asks_akamai=sighting.asks_akamai, use=sighting.use, sample=sample)


def _demote(connection: sa.Connection, counts: JobCounters, place: int) -> None:
    """The section's tasks so far were warm for Bee's own User-Agent alone."""
    statement = sa.text(f"""
        UPDATE tasks t SET cache = 'uncacheable', replaced = NULL,
            reason = :reason || CASE WHEN old.replaced THEN :old ELSE '' END
        FROM (SELECT ctid, {counters.COUNTED} FROM tasks
              WHERE job_id = :job AND number BETWEEN :first AND :last AND section = :section
                AND status = 'completed') old
        WHERE t.job_id = :job AND t.ctid = old.ctid RETURNING old.*
    """)
    section = counts.sections.listed[place]
    values = {"job": counts.id, "section": place, "first": section.first, "last": section.last}
    words = {"reason": causes.KEYED_BY_AGENT, "old": causes.OUT_OF_REACH}
    for old in connection.execute(statement, values | words):
        counts.uncount(old)
        counts.count_completed(Verdict.UNCACHEABLE)


def _note(
    connection: sa.Connection, counts: JobCounters, section: Section, shares: Shares
) -> list[Section]:
    sections = counts.sections
    grown = sections.note(section, shares)
    counts.visitors = worst(one.found for one in sections.listed)
    counts.forget(Stage.SAMPLES)
    for finding in findings_of(
        [(one.example, one.found) for one in sections.listed if not one.is_by_agent]
    ):
        counts.note(finding, Stage.SAMPLES)
    for visitor in shares.old:
        cause = "another language" if visitor == Visitor.OTHER_LANGUAGE else "a cookie"
        counts.note(Finding(FindingKind.OLD_FOR_OTHERS, shares.url, cause))
    if shares.tagged:
        traffic.add_spellings(connection, counts)
    return grown


def _add_tasks(
    connection: sa.Connection,
    counts: JobCounters,
    place: int,
    ranges: list[tuple[int, int]],
    warmed: int | None,
) -> bool:
    values = {
        "job": counts.id,
        "section": place,
        "places": [BROWSERS.index(one) for one in counts.sections.listed[place].further],
        "firsts": [first for first, _ in ranges],
        "lasts": [last for _, last in ranges],
        "warmed": warmed,
        "missed": to_json(_JUST_MISSED, exclude_none=True).decode(),
    }
    numbers = list(connection.scalars(_ADD, values))
    counts.total += len(numbers)
    if numbers and counts.replaced:
        awaiting = to_json(
            Replacement(awaits_others_until=NOT_YET_WAITING, is_judged=True)
        ).decode()
        values |= {"numbers": numbers, "awaiting": awaiting}
        for old in connection.execute(_CHECK_AGAIN, values):
            counts.uncount(old)
    return bool(numbers)
