"""Two jobs' tasks side by side. A task's twin has the same URL, profile and node."""

from typing import NamedTuple

import sqlalchemy as sa

from bee.jobs.results import TASKS_AS_REPORTED
from bee.jobs.variants import FURTHER, Variant, shown
from bee.reports.changes import Seen, Spread
from bee.reports.search import TARGET
from bee.reports.task_rows import Position, variants_of

_SAMPLE = 20_000
_FEWEST_FOR_A_SPREAD = 10
_PAIRS = f"""
    SELECT t.number, t.variant, url, twin.status IS NOT NULL AS has_twin,
           {", ".join(f"t.{name}" for name in Seen._fields)},
           {", ".join(f"twin.{name} AS twin_{name}" for name in Seen._fields)}
    FROM (SELECT * FROM {TASKS_AS_REPORTED} t WHERE (number, variant) > (:number, :variant)
          ORDER BY number, variant LIMIT :limit) t
    CROSS JOIN LATERAL (SELECT url, key FROM pages
                        WHERE job_id = t.job_id AND number = t.number LIMIT 1) p
    LEFT JOIN LATERAL (
        SELECT * FROM {TASKS_AS_REPORTED.replace(":job", ":other")} o
        WHERE number = (SELECT number FROM pages WHERE job_id = :other AND key = p.key LIMIT 1)
          AND variant = (CAST(:twins AS int[]))[t.variant % {FURTHER} + 1]
                        + t.variant / {FURTHER} * {FURTHER} LIMIT 1) twin ON true
"""


class Pair(NamedTuple):
    position: Position
    url: str
    variant: Variant
    task: Seen
    twin: Seen | None


def previous_job(connection: sa.Connection, job_id: str) -> str | None:
    """Of the same target and profiles, as other jobs come between two runs of a whole site."""
    query = sa.text(f"""
        WITH new AS MATERIALIZED (
            SELECT domain_id, organisation_id, created_at, {TARGET} AS target,
                   spec -> 'variants' AS variants
            FROM jobs WHERE id = :job)
        SELECT id FROM jobs JOIN new USING (domain_id, organisation_id)
        WHERE status = 'completed' AND jobs.created_at < new.created_at AND refresh IS NULL
          AND NOT (spec -> 'dry_run')::boolean AND spec -> 'variants' = variants
          AND {TARGET} = target
        ORDER BY jobs.created_at DESC LIMIT 1
    """)
    found: str | None = connection.scalar(query, {"job": job_id})
    return found


def pairs_after(
    connection: sa.Connection, job_id: str, other: str, after: Position, limit: int
) -> list[Pair]:
    variants, values = _prepare(connection, job_id, other)
    rows = connection.execute(sa.text(_PAIRS), values | after._asdict() | {"limit": limit})
    return [
        Pair(
            Position(*row[:2]),
            row[2],
            shown(variants, row[1]),
            Seen(*row[4:10]),
            Seen(*row[10:]) if row[3] else None,
        )
        for row in rows.all()
    ]


def spread(connection: sa.Connection, job_id: str, other: str) -> Spread:
    figures = ", ".join(
        f"""CASE WHEN count({time} - twin_{time}) >= {_FEWEST_FOR_A_SPREAD} THEN greatest(0, least(
                percentile_disc(0.9) WITHIN GROUP (ORDER BY {time} - twin_{time}),
                percentile_disc(0.9) WITHIN GROUP (ORDER BY twin_{time} - {time}))) ELSE 0 END"""
        for time in Spread._fields
    )
    values = _prepare(connection, job_id, other)[1] | Position()._asdict() | {"limit": _SAMPLE}
    return Spread(*connection.execute(sa.text(f"SELECT {figures} FROM ({_PAIRS}) p"), values).one())


def _prepare(
    connection: sa.Connection, job_id: str, other: str
) -> tuple[list[Variant], dict[str, object]]:
    # A young job is missing from the statistics, and sorting "its one row" looks cheapest.
    connection.exec_driver_sql("SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off")
    own, others = variants_of(connection, job_id), variants_of(connection, other)
    twins = [others.index(variant) if variant in others else None for variant in own]
    return own, {"job": job_id, "other": other, "twins": twins}
