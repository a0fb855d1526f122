"""Storing jobs. A submission is stored whole or not at all, and needs only PostgreSQL."""

import logging
import secrets
from collections.abc import Sequence

import redis
import sqlalchemy as sa

from bee.db import admission, domains, jobs, organisations, tallies
from bee.db.database import Database
from bee.discovery.plans import Planner, is_pin_for
from bee.discovery.scope import Scope
from bee.discovery.targets import Target, Targets, read_targets
from bee.errors import InvalidInput
from bee.model.options import Options, Pin
from bee.model.states import Tier
from bee.model.work import Found, Kind, Omission
from bee.scheduling import roster
from bee.scheduling.frontier import Frontier
from bee.settings import Settings

_BATCH = 10_000
_log = logging.getLogger("bee")


class Submission:
    """Checked and ready to store. Making one touches no server."""

    def __init__(
        self, named: Sequence[str], options: Options, settings: Settings, *, is_local: bool
    ) -> None:
        self.options = options
        planner = Planner.of(options, settings, is_local=is_local)
        self.targets = read_targets(named, options.page, may_read_files=is_local)
        _check_pins(options, self.targets)
        self._plans = {
            domain: (planner.plan(domain, target), planner.secrets(target))
            for domain, target in self.targets.items()
        }

    def store(self, database: Database, frontier: Frontier, organisation: str) -> list[str]:
        """Return a job's id for each domain."""
        owner, domain_ids = database.run(_look_up, organisation, sorted(self.targets))
        ids, new = {}, []
        with database.transaction() as connection:
            # In a fixed order, as repeated submissions wait for each other's keys.
            for domain in sorted(self.targets):
                job = self._job(domain, owner, domain_ids[domain])
                ids[domain] = jobs.insert_unless_repeated(connection, job)
                if ids[domain] == job.id:
                    self._seed(connection, job.id, domain, self.targets[domain])
                    new.append(job.id)
        if new:
            self._announce(frontier, new)
        return [ids[domain] for domain in self.targets]

    def _job(self, domain: str, organisation_id: int, domain_id: int) -> jobs.NewJob:
        options = self.options
        plan, job_secrets = self._plans[domain]
        return jobs.NewJob(
            id=secrets.token_hex(6),
            organisation_id=organisation_id,
            domain_id=domain_id,
            tier=options.tier,
            engine=options.engine,
            plan=plan,
            secrets=job_secrets,
            lanes=options.concurrency,
            rest=options.cooldown,
            max_pages=options.max_pages,
            min_warm=options.min_warm,
            idempotency_key=options.idempotency_key,
            at=options.at,
            deadline=options.deadline,
        )

    def _seed(self, connection: sa.Connection, job_id: str, domain: str, target: Target) -> None:
        scope = Scope(domain, self.options.include, self.options.exclude)
        kind = Kind.CRAWL if self.options.follow_links else Kind.PAGE
        with tallies.locked(connection, [job_id]) as locked:
            tally = locked[job_id]
            admission.add_sources(connection, tally, [f"{target.origin}/robots.txt"], Kind.ROBOTS)
            admission.omit(connection, tally, target.omissions)
            for note in target.notes:
                tally.note(note)
            for start in range(0, len(target.pages), _BATCH):
                found, omitted = [], []
                for url, priority in target.pages[start : start + _BATCH]:
                    if refusal := scope.refusal(url):
                        omitted.append(Omission(url, refusal))
                    else:
                        found.append(Found(url, priority, kind))
                admission.admit_listed(connection, tally, found)
                admission.omit(connection, tally, omitted)

    def _announce(self, frontier: Frontier, job_ids: list[str]) -> None:
        options = self.options
        try:
            if options.tier == Tier.ULTRA and options.at is None:
                served = options.engine in roster.engines_served(
                    roster.live_workers(frontier.store)
                )
                frontier.set_holds(dict.fromkeys(job_ids, served))
            frontier.touch(*job_ids)
        except redis.RedisError:
            _log.warning(
                "Redis at %s is out of reach. The job is stored, and runs when Redis is back.",
                frontier.store.place,
            )


def _look_up(
    connection: sa.Connection, organisation: str, names: list[str]
) -> tuple[int, dict[str, int]]:
    owner = organisations.id_of(connection, organisation)
    return owner, {name: domains.id_of(connection, name) for name in names}


def _check_pins(options: Options, targets: Targets) -> None:
    """A pin that is silently unused would warm the wrong node and report success."""
    pins = [Pin.parse(text) for text in options.resolve]
    if pins and not any(is_pin_for(pin, domain) for pin in pins for domain in targets):
        raise InvalidInput(
            f"Option resolve: none names the host and port of {next(iter(targets))}.", "resolve"
        )
