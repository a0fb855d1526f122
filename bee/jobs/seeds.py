"""The pages that a job starts with: those that were named, and those that were visited."""

import sqlalchemy as sa

from bee.discovery.found import Found, Kind, Omission
from bee.discovery.priority import visited_priority
from bee.discovery.scope import Scope
from bee.jobs import admission, counters
from bee.jobs.counters import JobCounters
from bee.jobs.specification import Draft, Plan

_BATCH = 10_000


def kind_of_pages(plan: Plan) -> Kind:
    return Kind.CRAWL if plan.follow_links else Kind.PAGE


def starting_urls(plan: Plan) -> set[str]:
    """A job finds these by itself, and reads them for sitemaps or links as it does."""
    return {*plan.probes, *[f"{plan.origin}/"] * plan.whole_site}


def pages_of(draft: Draft) -> tuple[list[Found], list[Omission]]:
    scope = Scope(draft.domain, draft.plan.include, draft.plan.exclude)
    kind, omitted = kind_of_pages(draft.plan), list(draft.omissions)
    found = [Found(url, visited_priority(visits), kind) for url, visits in draft.visited]
    for url, priority in draft.pages:
        if refusal := scope.refusal(url):
            omitted.append(Omission(url, refusal))
        else:
            found.append(Found(url, priority, kind))
    return found, omitted


def add_pages(connection: sa.Connection, counts: JobCounters, draft: Draft) -> None:
    found, omitted = pages_of(draft)
    counts.lacks_pages |= draft.lacks_pages
    for note in draft.notes:
        counts.note(note)
    for start in range(0, len(found), _BATCH):
        admission.admit_listed(connection, counts, admission.keyed(found[start : start + _BATCH]))
    for start in range(0, len(omitted), _BATCH):
        admission.omit(connection, counts, omitted[start : start + _BATCH])
    if draft.traffic or counts.visits is not None:
        of_tasks = counters.recount_visits(connection, counts)
        counts.visits = of_tasks + draft.visits_beyond * counts.variants if draft.traffic else None
