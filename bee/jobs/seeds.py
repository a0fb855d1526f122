"""The pages that a job starts with: those that were named, and those that were visited."""

import sqlalchemy as sa

from bee.discovery.found import Found, Kind, Omission
from bee.discovery.priority import visited_priority
from bee.discovery.scope import Scope
from bee.jobs import admission, counters, traffic
from bee.jobs.counters import JobCounters, Stage
from bee.jobs.specification import JobSpec, NewJob

_BATCH = 10_000


def kind_of_pages(spec: JobSpec) -> Kind:
    return Kind.CRAWL if spec.follow_links else Kind.PAGE


def starting_urls(spec: JobSpec) -> set[str]:
    """A job finds these by itself, and reads them for sitemaps or links as it does."""
    return {*spec.probes, *[f"{spec.origin}/"] * spec.whole_site}


def pages_of(new_job: NewJob) -> tuple[list[Found], list[Omission]]:
    scope = Scope(new_job.spec.domain, new_job.spec.include, new_job.spec.exclude)
    kind, omitted = kind_of_pages(new_job.spec), list(new_job.omissions)
    found = [Found(url, visited_priority(visits), kind) for url, visits in new_job.visited]
    for url, priority in new_job.pages:
        if refusal := scope.refusal(url):
            omitted.append(Omission(url, refusal))
        else:
            found.append(Found(url, priority, kind))
    return found, omitted


def add_pages(connection: sa.Connection, counts: JobCounters, new_job: NewJob) -> None:
    found, omitted = pages_of(new_job)
    if counts.keep:
        statement = sa.text("UPDATE jobs SET pages_digest = :digest WHERE id = :job")
        connection.execute(statement, {"job": counts.id, "digest": new_job.pages_digest})
    counts.lacks_pages |= new_job.lacks_pages
    counts.forget(Stage.INPUT)
    for finding in new_job.findings:
        counts.note(finding, Stage.INPUT)
    for start in range(0, len(found), _BATCH):
        admission.admit_listed(connection, counts, admission.keyed(found[start : start + _BATCH]))
    for start in range(0, len(omitted), _BATCH):
        admission.omit(connection, counts, omitted[start : start + _BATCH])
    if new_job.traffic or counts.visits is not None:
        traffic.store(connection, counts.id, new_job.log_facts)
        of_tasks = counters.recount_visits(connection, counts)
        counts.visits = (
            of_tasks + new_job.visits_beyond * counts.variants if new_job.traffic else None
        )
