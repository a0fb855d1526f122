"""Storing jobs. A submission is stored whole or not at all, and needs only PostgreSQL."""

import logging
import math
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import redis
import sqlalchemy as sa

from bee.db.database import Database
from bee.deadlines import within
from bee.errors import InvalidInput, NotAllowed, RateLimited, Unavailable
from bee.jobs import counters, domains, job_rows, job_views, seeds, webhooks
from bee.jobs.bounds import TOKEN_COST, within_bounds
from bee.jobs.frontier import Frontier
from bee.jobs.job_views import QueuedJob, SpecifiedJob
from bee.jobs.specification import NewJob
from bee.scheduler import buckets, due_timer, registry
from bee.settings import Settings
from bee.tenants import open_jobs, organisations
from bee.tenants.open_jobs import require_room
from bee.tenants.organisation import Organisation
from bee.tiers import Engine, Tier

_JOBS_AT_ONCE = 500
_log = logging.getLogger("bee")


@dataclass(frozen=True, slots=True)
class Submitter:
    database: Database
    frontier: Frontier
    settings: Settings

    def submit(
        self,
        new_jobs: Sequence[NewJob],
        organisation: str | None,
        *,
        at: datetime | None = None,
        key: str | None = None,
    ) -> list[str]:
        """Return each job's id. With no organisation named, there is no limit."""

        def look_up(connection: sa.Connection) -> tuple[Organisation, int, dict[str, str]]:
            owner = organisations.named(connection, organisation or organisations.OPERATOR)
            # Before the keys are read, so that a repeat is never refused for its own twin's job.
            already_open = open_jobs.count(connection, owner) if organisation else 0
            return owner, already_open, job_rows.with_key(connection, owner.id, key)

        owner, already_open, known = self.database.run(look_up)
        names = {new_job.spec.domain for new_job in new_jobs}
        self._require_same_jobs(
            [new_job for new_job in new_jobs if new_job.spec.domain in known], known
        )
        # A caller that lost the reply must be able to ask again, even with an empty bucket.
        if organisation and (unknown := names - known.keys()):
            require_room(owner, already_open + len(unknown))
            new_jobs = self.charge(owner, new_jobs)
        # Apart, or a large submission would keep others waiting for its new domains.
        self.database.run(domains.add_missing, names)
        with self.database.transaction() as connection:
            new = _store_new(connection, new_jobs, owner, at, key)
            ids = new if len(new) == len(names) else job_rows.with_key(connection, owner.id, key)
            if new and organisation:
                open_jobs.require_within_bound(connection, owner)
        if new:
            spec = new_jobs[0].spec
            preempts = spec.tier == Tier.ULTRA and at is None
            self.announce([*new.values()], spec.engine if preempts else None)
        return [ids[new_job.spec.domain] for new_job in new_jobs]

    def _require_same_jobs(self, new_jobs: Sequence[NewJob], ids: dict[str, str]) -> None:
        """Or a step that asks for something else would pass by the earlier job's result."""
        if not new_jobs:
            return
        earlier = self.database.run(job_views.by_ids, SpecifiedJob, list(ids.values()))
        by_id = {job.id: job for job in earlier}
        for new_job in new_jobs:
            job = by_id[ids[new_job.spec.domain]]
            if not new_job.spec.asks_the_same_as(job.spec):
                raise InvalidInput(
                    f"Option idempotency_key: job {job.id} has that key, and another target or "
                    "other checks. Give this job a key of its own.",
                    "idempotency_key",
                )
            expects = job.spec.expect or job.spec.expect_header
            if expects and (later := self.database.run(job_rows.later_release, job.id)):
                raise InvalidInput(
                    f"Option idempotency_key: job {job.id} has that key, but job {later} has put "
                    "another release into the cache since. Give each deploy a key of its own.",
                    "idempotency_key",
                )

    def charge(self, organisation: Organisation, new_jobs: Sequence[NewJob]) -> list[NewJob]:
        """Take tokens for all the jobs and return them within bounds, or raise and take none."""
        new_jobs = [within_bounds(organisation, new_job) for new_job in new_jobs]
        size = organisation.bounds.rate_limit or self.settings.rate_limit
        window = organisation.bounds.rate_window or self.settings.rate_window
        cost = sum(TOKEN_COST[new_job.spec.engine] for new_job in new_jobs)
        if cost > size:
            raise NotAllowed(
                f"That costs {cost} tokens, and {organisation.name}'s bucket holds {size}."
            )
        try:
            take = partial(buckets.take, self.frontier.store, str(organisation.id))
            wait = within(self._redis_seconds, lambda: take(cost, size, window))
        except (redis.RedisError, TimeoutError):
            wait = 0  # Nothing runs without Redis, and a job sent meanwhile must not be lost.
        if wait:
            seconds = math.ceil(wait)
            raise RateLimited(
                f"{organisation.name} has used its {size} submissions in {window:g} s: "
                f"try again in {seconds} s.",
                seconds,
            )
        return new_jobs

    def charge_again(self, job_id: str, owner: Organisation) -> None:
        [job] = self.database.run(job_views.by_ids, SpecifiedJob, [job_id])
        if job.secrets:
            [bounded] = self.charge(owner, [NewJob(spec=job.spec, secrets=job.secrets)])
            if bounded.spec != job.spec:
                self.database.run(job_rows.store_spec, job_id, bounded.spec)

    def announce(self, job_ids: list[str], ultra_on: Engine | None = None) -> None:
        """Ultra preempts the others at once, without waiting for the leader."""
        frontier = self.frontier

        def tell() -> None:
            with frontier.store.explained():
                if ultra_on:
                    served = registry.engines_served(registry.live_workers(frontier.store))
                    frontier.set_preemptions(dict.fromkeys(job_ids, ultra_on in served))
                frontier.mark_changed(*job_ids)

        try:
            within(self._redis_seconds, tell)
        except (Unavailable, TimeoutError) as error:
            cause = str(error) or f"Redis at {frontier.store.place} gives no answer."
            _log.warning("%s The job is stored, and runs when Redis is back.", cause)

    @property
    def _redis_seconds(self) -> float:
        return self.settings.submit_seconds / 3

    def announce_changes(self, *job_ids: str | None) -> None:
        """Of jobs or schedules. If Redis is down, the leader's sweep finds them afterwards."""
        ids = [job_id for job_id in job_ids if job_id]
        with suppress(redis.RedisError):
            due_timer.set_due(self.frontier.store)
            if ids:
                self.frontier.sync(self.database.run(job_views.by_ids, QueuedJob, ids))
                self.frontier.mark_changed(*ids)


def store(
    connection: sa.Connection, new_job: NewJob, owner: Organisation, at: datetime | None = None
) -> str:
    """Return the job's id."""
    domains.add_missing(connection, [new_job.spec.domain])
    return _store_new(connection, [new_job], owner, at, None)[new_job.spec.domain]


def _store_new(
    connection: sa.Connection,
    new_jobs: Sequence[NewJob],
    owner: Organisation,
    at: datetime | None,
    key: str | None,
) -> dict[str, str]:
    """Return the ids by domain. A job whose domain has had this key is left out."""
    # In a fixed order, as submissions wait for each other's keys.
    in_order = sorted(new_jobs, key=lambda new_job: new_job.spec.domain)
    stored = {}
    for start in range(0, len(in_order), _JOBS_AT_ONCE):
        by_id = {
            secrets.token_hex(6): new_job for new_job in in_order[start : start + _JOBS_AT_ONCE]
        }
        new = job_rows.insert_unless_repeated(connection, by_id, owner.id, at, key)
        with counters.locked(connection, new) as locked:
            for job_id, counts in locked.items():
                new_job = by_id[job_id]
                if new_job.webhook:
                    webhooks.insert(connection, job_id, new_job.webhook)
                seeds.add_pages(connection, counts, new_job)
                stored[new_job.spec.domain] = job_id
    return stored
