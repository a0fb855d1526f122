"""Each site's history. An entry is added to three spans at once, which rolls it up."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json

from bee.sites.status import Mode, Period

_DAY = 86400


class Scale(NamedTuple):
    seconds: int
    span: int
    """The seconds in each of its rows."""


SCALES = {
    "day": Scale(_DAY, 300),
    "week": Scale(7 * _DAY, 3600),
    "month": Scale(30 * _DAY, 3600),
    "year": Scale(365 * _DAY, _DAY),
}
_KEPT_FOR = {scale.span: scale.seconds for scale in SCALES.values()}


class Entry(NamedTuple):
    site: str
    at: datetime
    seconds: float = 0
    warm_seconds: float = 0
    percent: float | None = None
    """A warm share that was measured."""
    hit_percent: float | None = None
    rendered: int = 0
    render_ms: float = 0
    deploys: int = 0
    refreshes: int = 0
    alerts: int = 0


class Point(NamedTuple):
    at: int
    is_watched: bool
    mean: float | None = None
    lowest: float | None = None
    deploys: int = 0
    refreshes: int = 0
    alerts: int = 0


_COUNTS = ("rendered", "deploys", "refreshes", "alerts")
_SUMS = ("seconds", "warm_seconds", "render_ms", *_COUNTS)
_ADD = sa.text(f"""
    INSERT INTO history AS old (site, span, at, samples, percent_sum, lowest, hit_percent,
                                {", ".join(_SUMS)})
    SELECT site, span, to_timestamp(floor(extract(epoch FROM at) / span) * span),
           count(percent), coalesce(sum(percent), 0), min(percent), max(hit_percent),
           {", ".join(f"sum({name})" for name in _SUMS)}
    FROM jsonb_to_recordset(:entries) AS entry (
             site text, at timestamptz, percent real, hit_percent real,
             {", ".join(f"{name} float" for name in _SUMS)}),
         unnest(CAST(:spans AS int[])) span
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
    ON CONFLICT (site, span, at) DO UPDATE SET lowest = least(old.lowest, excluded.lowest),
        hit_percent = coalesce(excluded.hit_percent, old.hit_percent),
        {", ".join(f"{n} = old.{n} + excluded.{n}" for n in ("samples", "percent_sum", *_SUMS))}
""")
_IN_SCALE = "span = :span AND at > now() - make_interval(secs => :seconds)"


def add(connection: sa.Connection, entries: Sequence[Entry]) -> None:
    if entries:
        listed = to_json([entry._asdict() for entry in entries]).decode()
        connection.execute(_ADD, {"entries": listed, "spans": list(_KEPT_FOR)})


def delete_old(connection: sa.Connection) -> None:
    statement = sa.text("""
        DELETE FROM history USING unnest(CAST(:spans AS int[]), CAST(:ages AS int[])) kept (of, age)
        WHERE span = kept.of AND at < now() - make_interval(secs => age + span)
    """)
    connection.execute(statement, {"spans": list(_KEPT_FOR), "ages": list(_KEPT_FOR.values())})


def periods(connection: sa.Connection, site: str, mode: Mode) -> dict[str, Period]:
    query = sa.text(f"""
        SELECT coalesce(sum(seconds::float), 0)::int AS watched_seconds,
               floor(1e4 * sum(warm_seconds::float) / nullif(sum(seconds::float), 0) + 1e-3) / 100
                   AS warm_time_percent,
               round(coalesce(sum(render_ms::numeric), 0) / 1000, 3)::float AS render_seconds,
               round(avg(hit_percent)::numeric, 2)::float AS hit_percent,
               {", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in _COUNTS)}
        FROM history WHERE site = :site AND {_IN_SCALE}
    """)
    return {
        name: Period(
            **connection.execute(query, {"site": site, **scale._asdict()}).one()._asdict(),
            is_estimate=mode != "keep",
        )
        for name, scale in SCALES.items()
    }


def points(
    connection: sa.Connection, sites: Collection[str], scale: Scale
) -> dict[str, list[Point]]:
    """One for each span up to now, with or without a row."""
    query = sa.text(f"""
        SELECT site, extract(epoch FROM at)::bigint, seconds > 0 OR samples > 0,
               percent_sum / nullif(samples, 0), lowest, deploys, refreshes, alerts
        FROM history WHERE site = ANY(:sites) AND {_IN_SCALE}
    """)
    stored: dict[str, dict[int, Point]] = defaultdict(dict)
    for site, *point in connection.execute(query, {"sites": list(sites), **scale._asdict()}):
        stored[site][point[0]] = Point(*point)
    now = int(connection.execute(sa.text("SELECT extract(epoch FROM now())")).scalar_one())
    last = now - now % scale.span
    times = range(last - scale.seconds + scale.span, last + 1, scale.span)
    return {site: [stored[site].get(at) or Point(at, False) for at in times] for site in sites}
