"""A day of each kept job's warm share: the lowest in every quarter of an hour."""

from collections import defaultdict
from collections.abc import Mapping

import sqlalchemy as sa

PERIODS = 96
_SECONDS = 900


def add(connection: sa.Connection, percents: Mapping[str, float]) -> None:
    statement = sa.text(f"""
        INSERT INTO warmth
        SELECT job, to_timestamp(floor(extract(epoch FROM now()) / {_SECONDS}) * {_SECONDS}),
               percent
        FROM unnest(CAST(:jobs AS text[]), CAST(:percents AS real[])) AS sample(job, percent)
        ORDER BY job
        ON CONFLICT (job_id, at) DO UPDATE SET percent = excluded.percent
        WHERE excluded.percent < warmth.percent
    """)
    connection.execute(statement, {"jobs": list(percents), "percents": list(percents.values())})
    connection.execute(sa.text("DELETE FROM warmth WHERE at < now() - interval '1 day'"))


def of(connection: sa.Connection, job_ids: list[str]) -> dict[str, list[tuple[int, float]]]:
    """Each sample with how many periods ago it was."""
    query = sa.text(f"""
        SELECT job_id, floor(extract(epoch FROM now() - at) / {_SECONDS})::int, percent FROM warmth
        WHERE job_id = ANY(:jobs) ORDER BY job_id, at
    """)
    samples = defaultdict(list)
    for job_id, ago, percent in connection.execute(query, {"jobs": job_ids}):
        samples[job_id].append((ago, percent))
    return samples
