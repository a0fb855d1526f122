"""Giving a kept job new options. The pages that stay keep their results and their due times."""

import re
from itertools import islice

import sqlalchemy as sa

from bee.discovery.found import Kind
from bee.discovery.priority import DEFAULT_PRIORITY, HOME_PRIORITY
from bee.discovery.scope import Scope
from bee.jobs import admission, claims, endings, seeds, webhooks
from bee.jobs.counters import JobCounters
from bee.jobs.specification import Draft, Plan
from bee.keep import kept_jobs, rescans
from bee.keep.kept_jobs import KeptJob
from bee.limits import DEFAULT_LANES
from bee.scheduler.scaling import ASSUMED_LATENCY
from bee.urls import domain_of, url_key

_WHERE_PAGES_COME_FROM = {"origin", "whole_site", "probes", "sitemaps", "follow_links"}
_FIGURES = re.compile(r"\d[\d,]*")
_STORE = sa.text("""
    UPDATE jobs j SET tier = :tier, engine = :engine, lanes = :lanes, cooldown = :cooldown,
        plan = :plan, secrets = :secrets, max_pages = :max_pages, min_warm = :min_warm,
        state_version = state_version + 1,
        options_version = options_version + is_new::int
    FROM (SELECT max_pages AS old_limit,
                 (engine, plan - 'given', secrets)
                 <> (:engine, CAST(:plan AS jsonb) - 'given', CAST(:secrets AS jsonb)) AS is_new
          FROM jobs WHERE id = :job) old
    WHERE id = :job RETURNING is_new, old_limit IS DISTINCT FROM max_pages
""")


def update_kept(connection: sa.Connection, job_id: str, draft: Draft) -> None:
    with kept_jobs.locked(connection, [job_id]) as locked:
        if not (job := locked.get(job_id)):
            return
        counts, old, plan = job.counts, job.plan, draft.plan
        job.stats.is_reconfigured = True
        figures = ("tier", "engine", "lanes", "cooldown", "max_pages", "min_warm")
        values = {name: getattr(draft, name) for name in figures} | {"job": job_id}
        values |= {"plan": plan.model_dump_json(), "secrets": draft.secrets.model_dump_json()}
        asks_otherwise, has_new_limit = connection.execute(_STORE, values).one()
        counts.max_pages = draft.max_pages
        webhooks.replace(connection, job_id, draft.webhook)
        if asks_otherwise:
            claims.release_all(connection, job_id)
            _change_variants(connection, job, old, plan)
            _look_again_soon(connection, counts, draft)
        has_lost_pages = _change_pages(connection, job, old, draft)
        if asks_otherwise or has_new_limit or has_lost_pages:
            rescans.begin_at_once(connection, job)
        # The files' notes take the place of those with the last figures.
        renewed = {_FIGURES.sub("", note) for note in draft.notes}
        counts.notes = [note for note in counts.notes if _FIGURES.sub("", note) not in renewed]
        seeds.add_pages(connection, counts, draft)
        endings.settle(connection, [counts])


def _change_variants(connection: sa.Connection, job: KeptJob, old: Plan, new: Plan) -> None:
    counts = job.counts
    if old.variants == new.variants:
        return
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
        "UPDATE tasks SET variant = -1 - variant WHERE job_id = :job AND variant < 0",
    ):
        connection.execute(sa.text(statement), values)
    counts.variants = len(new.variants)


def _look_again_soon(connection: sa.Connection, counts: JobCounters, draft: Draft) -> None:
    """Fetch every page again, at half the lanes' rate so that renewals stay on time."""
    statement = sa.text("""
        UPDATE tasks t SET due_at = soon, memory = memory || '{"refreshes": false}'
        FROM (SELECT ctid, now() + make_interval(secs => random() * :seconds) AS soon FROM tasks
              WHERE job_id = :job AND due_at IS NOT NULL) picked
        WHERE t.job_id = :job AND t.ctid = picked.ctid AND soon < due_at
    """)
    lanes = min(draft.lanes, DEFAULT_LANES) if draft.plan.finds_pace else draft.lanes
    seconds = 2 * counts.total * (draft.cooldown + ASSUMED_LATENCY) / lanes
    connection.execute(statement, {"job": counts.id, "seconds": seconds})


def _change_pages(connection: sa.Connection, job: KeptJob, old: Plan, draft: Draft) -> bool:
    """Return whether any page has lost its reason to be in the job."""
    counts = job.counts
    plan, scope = draft.plan, Scope(draft.domain, draft.plan.include, draft.plan.exclude)
    named = dict(islice(admission.keyed(seeds.pages_of(draft)[0]).items(), draft.max_pages))
    _change_priorities(connection, counts.id, {key: page.priority for key, page in named.items()})
    has_moved = any(getattr(old, name) != getattr(plan, name) for name in _WHERE_PAGES_COME_FROM)
    wanted = named.keys() | set(map(url_key, seeds.starting_urls(plan)))
    query = sa.text("""
        SELECT number, key, url, kind, depth, found_on FROM pages p WHERE job_id = :job
        ORDER BY (SELECT priority FROM tasks WHERE job_id = :job AND number = p.number LIMIT 1)
                 DESC, number
    """)
    pages = connection.execute(query, {"job": counts.id}).all()
    room = draft.max_pages and draft.max_pages - len(named)
    unwanted, unsure, now_named = [], [], []
    for page in pages:
        if page.key in named:
            now_named += [page.number] * (page.found_on is not None)
        elif page.kind == Kind.ASSET:
            is_allowed = domain_of(page.url) in (draft.domain, *plan.allowed_hosts)
            if not is_allowed or scope.excludes(page.url) or (old.assets and not plan.assets):
                unwanted.append(page.number)
        elif (
            (room is not None and room <= 0)
            or (plan.max_depth is not None and page.depth > plan.max_depth)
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
    values = {"job": counts.id, "named": now_named, "kind": seeds.kind_of_pages(plan)}
    name = (
        "UPDATE pages SET found_on = NULL, depth = 0 WHERE job_id = :job AND number = ANY(:named)"
    )
    connection.execute(sa.text(name), values)
    if has_moved:
        rescans.forget_sources(connection, counts, plan.origin)
        statement = "UPDATE pages SET kind = :kind WHERE job_id = :job AND kind <> 'asset'"
        connection.execute(sa.text(statement), values)
    rescans.doubt(connection, counts, unsure, plan.origin)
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
