"""Giving a kept job new options. The pages that stay keep their results and their due times."""

from itertools import islice

import sqlalchemy as sa

from bee.discovery.found import Kind
from bee.discovery.priority import DEFAULT_PRIORITY, HOME_PRIORITY
from bee.discovery.scope import Scope
from bee.jobs import admission, claims, endings, job_rows, seeds, webhooks
from bee.jobs.counters import JobCounters, Stage
from bee.jobs.sections import Sections
from bee.jobs.specification import COLUMNS, JobSpec, NewJob
from bee.keep import kept_jobs, rescans
from bee.keep.kept_jobs import KeptJob
from bee.limits import DEFAULT_LANES
from bee.scheduler.scaling import ASSUMED_LATENCY
from bee.urls import domain_of, url_key

_WHERE_PAGES_COME_FROM = {"origin", "whole_site", "probes", "sitemaps", "follow_links"}
# A worker need not read the job again for these.
_NOT_FOR_WORKERS = {"given", "deadline", *COLUMNS} - {"engine"}
_STORE_SECRETS = sa.text("""
    UPDATE jobs SET secrets = :secrets, options_version = options_version + is_new::int
    FROM (SELECT :has_new_spec OR secrets <> CAST(:secrets AS jsonb) AS is_new
          FROM jobs WHERE id = :job) old
    WHERE id = :job RETURNING is_new
""")


def update_kept(connection: sa.Connection, job_id: str, new_job: NewJob) -> None:
    with kept_jobs.locked(connection, [job_id]) as locked:
        if not (job := locked.get(job_id)):
            return
        counts, old, spec = job.counts, job.spec, new_job.spec
        job.stats.is_reconfigured = True
        job_rows.store_spec(connection, job_id, spec)
        before, after = (one.model_dump(exclude=_NOT_FOR_WORKERS) for one in (old, spec))
        values = {"job": job_id, "secrets": new_job.secrets.model_dump_json()}
        asks_otherwise = connection.scalar(
            _STORE_SECRETS,
            values | {"has_new_spec": (before, old.browsers) != (after, spec.browsers)},
        )
        counts.max_pages = new_job.spec.max_pages
        webhooks.replace(connection, job_id, new_job.webhook)
        if asks_otherwise:
            claims.release_all(connection, job_id)
            _change_variants(connection, job, old, spec)
            _look_again_soon(connection, counts, new_job)
        has_lost_pages = _change_pages(connection, job, old, new_job)
        if asks_otherwise or old.max_pages != spec.max_pages or has_lost_pages:
            rescans.begin_at_once(connection, job)
        seeds.add_pages(connection, counts, new_job)
        endings.settle(connection, [counts])


def _change_variants(connection: sa.Connection, job: KeptJob, old: JobSpec, new: JobSpec) -> None:
    counts = job.counts
    if (old.variants, old.browsers) == (new.variants, new.browsers):
        return
    counts.sections, counts.visitors = Sections(), {}
    counts.forget(Stage.SAMPLES)
    places = [new.variants.index(one) if one in new.variants else None for one in old.variants]
    added = sorted(set(range(len(new.variants))) - set(places))
    values = {"job": counts.id, "places": places, "added": added, "is_kept": counts.is_kept}
    # By way of negative numbers, as a task's new number may be another's old one.
    add = """
        INSERT INTO tasks (job_id, number, variant, priority, progress, memory)
        SELECT job_id, number, -1 - added, priority,
               CASE WHEN progress ? 'use' THEN jsonb_build_object('use', progress->'use') END,
               CASE WHEN :is_kept THEN jsonb_build_object('changed_at', extract(epoch FROM now()))
               END
        FROM tasks, unnest(CAST(:added AS int[])) added WHERE job_id = :job AND variant = 0
    """
    counts.total += connection.execute(sa.text(add), values).rowcount
    place = "(CAST(:places AS int[]))[variant + 1]"
    drop = f"""
        DELETE FROM tasks WHERE job_id = :job AND variant >= 0 AND {place} IS NULL
        RETURNING {rescans.FORGOTTEN}
    """
    rescans.forget_tasks(job, connection.execute(sa.text(drop), values).all())
    for statement in (
        f"""UPDATE tasks SET variant = -1 - {place}
            WHERE job_id = :job AND variant >= 0 AND variant <> {place}""",
        "UPDATE tasks SET section = NULL WHERE job_id = :job AND section IS NOT NULL",
        "UPDATE tasks SET variant = -1 - variant WHERE job_id = :job AND variant < 0",
    ):
        connection.execute(sa.text(statement), values)
    counts.variants = len(new.variants)


def _look_again_soon(connection: sa.Connection, counts: JobCounters, new_job: NewJob) -> None:
    """Fetch every page again, at half the lanes' rate so that renewals stay on time."""
    statement = sa.text("""
        UPDATE tasks t SET due_at = soon, memory = memory || '{"refreshes": false}'
        FROM (SELECT ctid, now() + make_interval(secs => random() * :seconds) AS soon FROM tasks
              WHERE job_id = :job AND due_at IS NOT NULL) picked
        WHERE t.job_id = :job AND t.ctid = picked.ctid AND soon < due_at
    """)
    lanes = (
        min(new_job.spec.lanes, DEFAULT_LANES) if new_job.spec.finds_pace else new_job.spec.lanes
    )
    seconds = 2 * counts.total * (new_job.spec.cooldown + ASSUMED_LATENCY) / lanes
    connection.execute(statement, {"job": counts.id, "seconds": seconds})


def _change_pages(connection: sa.Connection, job: KeptJob, old: JobSpec, new_job: NewJob) -> bool:
    """Return whether any page has lost its reason to be in the job."""
    counts = job.counts
    spec, scope = (
        new_job.spec,
        Scope(new_job.spec.domain, new_job.spec.include, new_job.spec.exclude),
    )
    named = dict(
        islice(admission.keyed(seeds.pages_of(new_job)[0]).items(), new_job.spec.max_pages)
    )
    _change_priorities(connection, counts.id, {key: page.priority for key, page in named.items()})
    has_moved = any(getattr(old, name) != getattr(spec, name) for name in _WHERE_PAGES_COME_FROM)
    wanted = named.keys() | set(map(url_key, seeds.starting_urls(spec)))
    query = sa.text("""
        SELECT number, key, url, kind, depth, found_on FROM pages p WHERE job_id = :job
        ORDER BY (SELECT priority FROM tasks WHERE job_id = :job AND number = p.number LIMIT 1)
                 DESC, number
    """)
    pages = connection.execute(query, {"job": counts.id}).all()
    room = new_job.spec.max_pages and new_job.spec.max_pages - len(named)
    unwanted, unsure, now_named = [], [], []
    for page in pages:
        if page.key in named:
            now_named += [page.number] * (page.found_on is not None)
        elif page.kind == Kind.ASSET:
            is_allowed = domain_of(page.url) in (new_job.spec.domain, *spec.allowed_hosts)
            if not is_allowed or scope.excludes(page.url) or (old.assets and not spec.assets):
                unwanted.append(page.number)
        elif (
            (room is not None and room <= 0)
            or (spec.max_depth is not None and page.depth > spec.max_depth)
            or (page.key not in wanted and scope.refusal(page.url))
        ):
            unwanted.append(page.number)
        else:
            room = room and room - 1
            if page.key not in wanted and (has_moved or page.found_on is None):
                unsure.append(page.number)
    if not counts.is_kept:
        unwanted, unsure = unwanted + unsure, []
    rescans.remove(connection, job, unwanted)
    values = {"job": counts.id, "named": now_named, "kind": seeds.kind_of_pages(spec)}
    name = (
        "UPDATE pages SET found_on = NULL, depth = 0 WHERE job_id = :job AND number = ANY(:named)"
    )
    connection.execute(sa.text(name), values)
    if has_moved:
        rescans.forget_sources(connection, counts, spec.origin)
        statement = "UPDATE pages SET kind = :kind WHERE job_id = :job AND kind <> 'asset'"
        connection.execute(sa.text(statement), values)
    rescans.doubt(connection, counts, unsure, spec.origin)
    return bool(unwanted or unsure)


def _change_priorities(connection: sa.Connection, job_id: str, named: dict[int, float]) -> None:
    """A page that is no longer visited goes back among the rest."""
    statement = sa.text("""
        UPDATE tasks t SET priority = coalesce(named.priority, :usual)
        FROM pages p LEFT JOIN unnest(CAST(:keys AS bigint[]), CAST(:priorities AS real[]))
                               AS named(key, priority) USING (key)
        WHERE t.job_id = :job AND p.job_id = :job AND p.number = t.number
          AND greatest(named.priority, t.priority) > :home
          AND t.priority IS DISTINCT FROM named.priority
    """)
    values = {"keys": list(named), "priorities": list(named.values()), "job": job_id}
    connection.execute(statement, values | {"usual": DEFAULT_PRIORITY, "home": HOME_PRIORITY})
