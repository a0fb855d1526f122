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
from bee.jobs.job_views import JobConfig, JobPurpose, QueuedJob
from bee.jobs.specification import Draft
from bee.scheduler import buckets, due_timer, registry
from bee.settings import Settings
from bee.tenants import open_jobs, organisations
from bee.tenants.open_jobs import require_room
from bee.tenants.organisation import Organisation
from bee.tiers import Tier

_JOBS_AT_ONCE = 500
_log = logging.getLogger("bee")


@dataclass(frozen=True, slots=True)
class Submitter:
    database: Database
    frontier: Frontier
    settings: Settings

    def submit(
        self,
        drafts: Sequence[Draft],
        organisation: str | None,
        *,
        at: datetime | None = None,
        key: str | None = None,
    ) -> list[str]:
        """Return a job's id for each draft. With no organisation named, there is no limit."""

        def look_up(connection: sa.Connection) -> tuple[Organisation, int, dict[str, str]]:
            owner = organisations.named(connection, organisation or organisations.OPERATOR)
            # Before the keys are read, so that a repeat is never refused for its own twin's job.
            already_open = open_jobs.count(connection, owner) if organisation else 0
            return owner, already_open, job_rows.with_key(connection, owner.id, key)

        owner, already_open, known = self.database.run(look_up)
        names = {draft.domain for draft in drafts}
        self._require_same_jobs([draft for draft in drafts if draft.domain in known], known)
        # A caller that lost the reply must be able to ask again, even with an empty bucket.
        if organisation and (unknown := names - known.keys()):
            require_room(owner, already_open + len(unknown))
            drafts = self.charge(owner, drafts)
        # Apart, or a large submission would keep others waiting for its new domains.
        self.database.run(domains.add_missing, names)
        with self.database.transaction() as connection:
            new = _store_new(connection, drafts, owner, at, key)
            ids = new if len(new) == len(names) else job_rows.with_key(connection, owner.id, key)
            if new and organisation:
                open_jobs.require_within_bound(connection, owner)
        if new:
            self.announce([*new.values()], drafts[0], starts_now=at is None)
        return [ids[draft.domain] for draft in drafts]

    def _require_same_jobs(self, drafts: Sequence[Draft], ids: dict[str, str]) -> None:
        """Or a step that asks for something else would pass by the earlier job's result."""
        if not drafts:
            return
        earlier = self.database.run(job_views.by_ids, JobPurpose, list(ids.values()))
        by_id = {job.id: job for job in earlier}
        for draft in drafts:
            job = by_id[ids[draft.domain]]
            if draft.min_warm != job.min_warm or not draft.plan.asks_the_same_as(job.plan):
                raise InvalidInput(
                    f"Option idempotency_key: job {job.id} has that key, and another target or "
                    "other checks. Give this job a key of its own.",
                    "idempotency_key",
                )

    def charge(self, organisation: Organisation, drafts: Sequence[Draft]) -> list[Draft]:
        """Take tokens for all the drafts and return them within bounds, or raise and take none."""
        drafts = [within_bounds(organisation, draft) for draft in drafts]
        size = organisation.bounds.rate_limit or self.settings.rate_limit
        window = organisation.bounds.rate_window or self.settings.rate_window
        cost = sum(TOKEN_COST[draft.engine] for draft in drafts)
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
        return drafts

    def charge_again(self, job_id: str, owner: Organisation) -> None:
        [job] = self.database.run(job_views.by_ids, JobConfig, [job_id])
        if job.secrets:
            names = ("domain", "tier", "engine", "lanes", "cooldown", "plan", "secrets")
            draft = Draft(**{name: getattr(job, name) for name in names})
            [draft] = self.charge(owner, [draft])
            if (draft.plan, draft.lanes, draft.cooldown) != (job.plan, job.lanes, job.cooldown):
                self.database.run(job_rows.store_bounded, job_id, draft)

    def announce(self, job_ids: list[str], draft: Draft, *, starts_now: bool) -> None:
        """Ultra preempts the others at once, without waiting for the leader."""
        frontier = self.frontier

        def tell() -> None:
            with frontier.store.explained():
                if draft.tier == Tier.ULTRA and starts_now:
                    served = registry.engines_served(registry.live_workers(frontier.store))
                    frontier.set_preemptions(dict.fromkeys(job_ids, draft.engine in served))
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


def store(connection: sa.Connection, draft: Draft, owner: Organisation) -> str:
    """Return the job's id."""
    domains.add_missing(connection, [draft.domain])
    return _store_new(connection, [draft], owner, None, None)[draft.domain]


def _store_new(
    connection: sa.Connection,
    drafts: Sequence[Draft],
    owner: Organisation,
    at: datetime | None,
    key: str | None,
) -> dict[str, str]:
    """Return the ids by domain. A draft whose domain has had this key is left out."""
    # In a fixed order, as submissions wait for each other's keys.
    in_order = sorted(drafts, key=lambda draft: draft.domain)
    stored = {}
    for start in range(0, len(in_order), _JOBS_AT_ONCE):
        by_id = {secrets.token_hex(6): draft for draft in in_order[start : start + _JOBS_AT_ONCE]}
        new = job_rows.insert_unless_repeated(connection, by_id, owner.id, at, key)
        with counters.locked(connection, new) as locked:
            for job_id, counts in locked.items():
                draft = by_id[job_id]
                if draft.webhook:
                    webhooks.insert(connection, job_id, draft.webhook)
                seeds.add_pages(connection, counts, draft)
                stored[draft.domain] = job_id
    return stored
