"""Checking the set-up and the database's health."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import redis

from bee.db import health, schema
from bee.db.database import Database
from bee.errors import DiskFull, Unavailable
from bee.jobs import outbox, scans
from bee.maintenance import disk, storage
from bee.scheduler import registry
from bee.scheduler.scaling import PRESSURE
from bee.scheduler.store import RedisStore
from bee.sites import receivers, schedule_rows
from bee.version import SCHEMA_REVISION

_JOBS_RECOUNTED = 100
_ENOUGH_TRANSACTIONS = 1000
_MOST_ROLLBACKS = 0.005


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    finding: str
    advice: str | None = None
    """What to do, if it is not ok."""


def examine(
    database: Database, store: RedisStore, days: float | None = None, free: int | None = None
) -> list[Check]:
    """A server that is out of reach is one failed check, and hides only its own.

    `days` is the retention, and `free` the bytes left on PostgreSQL's disk, where that is known.
    """
    checks: list[Check] = []
    postgresql = _postgresql(database, days, free)
    for server, its_checks in (("postgresql", postgresql), ("redis", _redis(store))):
        try:
            with store.explained():
                checks.extend(its_checks)
        except Unavailable as error:
            finding, _, advice = str(error).rpartition(": ")
            name = "disk" if isinstance(error, DiskFull) else server
            checks.append(Check(name, False, finding, advice[:1].upper() + advice[1:]))
    return checks


def wait_for_start(store: RedisStore, failures: Callable[[], Mapping[str, str]]) -> None:
    """The servers of an embedded stack are up before its worker and its beat."""
    give_up_at = time.monotonic() + 20
    with store.explained():
        while time.monotonic() < give_up_at:
            has_beat = registry.is_beat_alive(store) or "beat" in failures()
            if has_beat and (registry.live_workers(store) or "worker" in failures()):
                return
            time.sleep(0.1)


def of_embedded_stack(
    checks: list[Check], failures: Mapping[str, str], strays: Mapping[Path, Path]
) -> Iterator[Check]:
    """Its supervisor starts the worker and beat, and knows why they do not run."""
    for check in checks:
        part = {"workers": "worker", "beat": "beat"}.get(check.name, "")
        if part in failures:
            yield Check(check.name, False, "dies as it starts", failures[part])
        elif part and not check.ok:
            yield replace(check, advice="Run `bee down`: the next command starts a fresh stack.")
        else:
            yield check
    for folder, home in strays.items():
        finding = f"{folder} holds the data of {home}, which has moved or is deleted"
        yield Check("stray_data", True, finding)


def _check(name: str, ok: bool, finding: str, advice: str) -> Check:
    return Check(name, ok, finding, None if ok else advice)


def _at_least(version: str, least: tuple[int, ...]) -> bool:
    return tuple(int(part) for part in version.split(".") if part.isdigit()) >= least


def _postgresql(database: Database, days: float | None, free: int | None) -> Iterator[Check]:
    activity = database.run(health.activity)
    yield _check(
        "postgresql",
        _at_least(activity.version, (13,)),
        f"version {activity.version} at {database.place}",
        "Upgrade to PostgreSQL 13 or later.",
    )
    revision = database.run(schema.revision_of)
    yield _check(
        "schema",
        revision == SCHEMA_REVISION,
        f"revision {revision or 'none'}; this Bee needs {SCHEMA_REVISION}",
        "Upgrade Bee." if (revision or "") > SCHEMA_REVISION else "Run `bee migrate`.",
    )
    use = database.run(health.connection_use)
    yield _check(
        "connections",
        use.fraction < PRESSURE,
        f"{use.used} of {use.limit} in use",
        "Bee has stopped growing. Raise max_connections, or put PgBouncer in front.",
    )
    transactions = activity.commits + activity.rollbacks
    rate = activity.rollbacks / max(transactions, 1)
    yield _check(
        "rollbacks",
        rate < _MOST_ROLLBACKS or transactions < _ENOUGH_TRANSACTIONS,
        f"{rate:.2%} of {transactions:,} transactions",
        "Look for errors and time-outs in PostgreSQL's log.",
    )
    yield _check(
        "deadlocks",
        not activity.deadlocks,
        f"{activity.deadlocks} since the statistics were reset",
        "PostgreSQL's log names the statements. If they are Bee's own, that is a bug.",
    )
    yield _check(
        "dead_tuples",
        activity.dead_tuples <= 50_000 + activity.live_tuples,
        f"{activity.dead_tuples:,} beside {activity.live_tuples:,} live",
        "Run `bee maintain vacuum`, and check that beat is running.",
    )
    if revision != SCHEMA_REVISION:
        return
    stuck = database.run(health.stuck_tasks)
    yield _check(
        "stuck_tasks", not stuck, f"{stuck:,} past their lease", "Run `bee maintain recover`."
    )
    miscounted = database.run(health.miscounted_jobs, _JOBS_RECOUNTED)
    yield _check(
        "counters",
        not miscounted,
        f"differ from the rows in {', '.join(miscounted)}"
        if miscounted
        else f"equal the rows in the newest {_JOBS_RECOUNTED} jobs",
        "Rows were changed outside Bee. Cancel those jobs and warm their sites again.",
    )
    failing = database.run(schedule_rows.failing)
    named = "; ".join(f"schedule {id}: {cause}" for id, cause in list(failing.items())[:3])
    yield _check(
        "schedules",
        not failing,
        f"{len(failing):,} failing ({named})" if failing else "none is failing",
        "`bee schedule list` gives each cause. Mend it, or remove the schedule and add it again.",
    )
    troubles = database.run(receivers.failing)
    yield _check(
        "deliveries",
        not troubles,
        "; ".join(f"{one.owner} to {one.receiver}: {one.problem}" for one in troubles[:3])
        + f"; and {len(troubles) - 3:,} more" * (len(troubles) > 3)
        or "none is failing",
        "Alerts or webhooks are not arriving. Mend that receiver, or give another URL.",
    )
    growth = database.run(disk.growth)
    yield _check(
        "growth",
        growth.is_bearable(days, free),
        growth.finding(days, free),
        "The disk will fill. Give it more room, or have the workers delete old jobs sooner: "
        "set BEE_RETENTION_DAYS, as to 7.",
    )
    database.run(storage.try_writing)
    yield Check("disk", True, "PostgreSQL can write")


def _redis(store: RedisStore) -> Iterator[Check]:
    yield Check("redis", True, f"version {store.require_fit()} at {store.place}")
    yield _eviction(store)
    workers = registry.live_workers(store)
    yield _check("workers", bool(workers), f"{len(workers)} alive", "Start one with `bee worker`.")
    in_use = sum(worker.connections_in_use for worker in workers)
    budget = sum(worker.connection_budget for worker in workers)
    yield _check(
        "pool",
        in_use <= PRESSURE * budget,
        f"{in_use} of the workers' {budget} shared connections in use",
        "PostgreSQL is slow to answer. If this lasts, look for long statements and locks.",
    )
    quarantined = outbox.quarantined_jobs(store)
    stuck = {job: cause for job, cause in quarantined.items() if cause != scans.CAUSE}
    yield _check(
        "locks",
        not stuck,
        "; ".join(f"job {job} waits, as {cause}" for job, cause in islice(stuck.items(), 5))
        or "no job waits on its rows",
        "End that transaction, or remove what refuses the change. Other jobs are not held up.",
    )
    beating = registry.is_beat_alive(store)
    yield _check(
        "beat",
        beating,
        "alive" if beating else "not heard from",
        "Start it with `bee beat`. Jobs run without it; vacuum, purge and schedules do not.",
    )


def _eviction(store: RedisStore) -> Check:
    try:
        info = store.redis.info("memory")
    except redis.ResponseError:
        return Check("eviction", True, "not checked, as Bee's user may not run INFO")
    policy = info.get("maxmemory_policy", "noeviction")
    return _check(
        "eviction",
        policy == "noeviction" or not info.get("maxmemory"),
        f"maxmemory-policy is {policy}",
        "Set it to noeviction: Bee survives losing every key, but not losing some.",
    )
