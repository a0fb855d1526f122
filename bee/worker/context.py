"""What a consumer needs to know of a job, read once and kept for a while."""

import threading
import time
from contextlib import suppress

from pydantic import ValidationError

from bee.db.database import Database
from bee.discovery.scope import Scope
from bee.jobs import job_views
from bee.jobs.frontier import Frontier
from bee.jobs.job_views import WorkerJob
from bee.jobs.requests import Requests
from bee.jobs.specification import Secrets
from bee.jobs.tasks import Work
from bee.urls import domain_of
from bee.worker.hosts import HostRules
from bee.worker.robots_cache import RobotsCache

_KEEP_SECONDS = 120
"""Credentials do not linger in a worker."""
_SPARE_SECONDS = 10
_READ_TOGETHER = 8
"""Each job's row may hold a robots.txt of 1 MiB."""


class JobContext(Requests):
    def __init__(self, stored: WorkerJob, secrets: Secrets, robots: HostRules) -> None:
        super().__init__(stored.spec, secrets)
        self.id = stored.id
        self.options_version = stored.options_version
        self.robots = robots
        self.scope = Scope(self.domain, self.spec.include, self.spec.exclude)
        self.purge_account = secrets.purge_account
        self.read_at = time.monotonic()
        self._seconds_to_deadline = stored.seconds_to_deadline
        self._is_kept = stored.kept_since is not None
        self._began_at = self.read_at - stored.seconds_running

    @property
    def cooldown(self) -> float:
        return max(self.spec.cooldown, self.robots.first_delay)

    @property
    def can_replace(self) -> bool:
        return bool(self.spec.refreshes or self.spec.purge) and not self.spec.dry_run

    @property
    def longest_request(self) -> float:
        """Seconds after which a task that is at a URL is taken to have died."""
        return self.spec.request_timeout + _SPARE_SECONDS

    def replaces(self, work: Work) -> bool:
        """Whether the URL's tasks purge or refresh it between them."""
        is_wanted = work.renewal.changed_at if work.renewal else not self._is_kept
        return bool(self.can_replace and is_wanted) and domain_of(work.next_url) == self.domain

    def renews(self, work: Work) -> bool:
        """Whether this task refreshes its own copy, as that is about to expire."""
        is_wanted = work.renewal and work.renewal.refreshes and not work.renewal.changed_at
        return bool(is_wanted) and domain_of(work.next_url) == self.domain

    def seconds_since(self, moment: float | None) -> float:
        """Seconds since the moment, or with None since the job began."""
        return time.time() - moment if moment else time.monotonic() - self._began_at

    def seconds_left(self) -> float | None:
        if self._seconds_to_deadline is None:
            return None
        return self._seconds_to_deadline - (time.monotonic() - self.read_at)

    def warms_assets_at(self, url: str) -> bool:
        domain = domain_of(url)
        return domain == self.domain or (self.spec.assets and domain in self.spec.allowed_hosts)

    def may_load(self, url: str) -> bool:
        """Whether an open browser page may have this URL."""
        if domain_of(url) == self.domain:
            return not self.scope.excludes(url)
        return domain_of(url) in self.spec.allowed_hosts


class JobContexts:
    def __init__(self, database: Database, frontier: Frontier) -> None:
        self._database = database
        self._frontier = frontier
        self._kept: dict[str, tuple[float, JobContext]] = {}
        """Each job's context, with the time at which its read began."""
        self._robots = RobotsCache()
        self._reading = threading.Lock()
        self._wanted: set[str] = set()

    def of(self, job_id: str, options_version: int) -> JobContext | None:
        """Of that options version or a later one. None for a job that has ended for good."""
        asked_at = time.monotonic()

        def kept() -> JobContext | None:
            began_at, job = self._kept.get(job_id, (0, None))
            # One that lacks robots.txt is good only if that was still missing when it was wanted.
            is_good = job and (job.robots.knows_first or began_at > asked_at)
            return job if job and is_good and job.options_version >= options_version else None

        if job := kept():
            return job
        self._wanted.add(job_id)
        with self._reading:
            if job := kept():
                self._wanted.discard(job_id)
                return job
            # Threads queue here, and the first reads for others too.
            wanted = list(self._wanted)[:_READ_TOGETHER]
            self._wanted.difference_update([*wanted, job_id])
            with suppress(ValidationError):  # Another job's row must not fail this one.
                return self._read([*wanted, job_id]).get(job_id)
            return self._read([job_id]).get(job_id)

    def forget_old(self) -> None:
        """A passed deadline is forgotten too, as reopening the job lifts it."""
        oldest = time.monotonic() - _KEEP_SECONDS
        for job_id, (_, job) in self._kept.copy().items():
            if job.read_at < oldest or (job.seconds_left() or 0) < 0:
                self._kept.pop(job_id, None)

    def _read(self, job_ids: list[str]) -> dict[str, JobContext]:
        began_at, read = time.monotonic(), {}
        for stored in self._database.run(job_views.by_ids, WorkerJob, job_ids):
            if stored.secrets is not None:
                robots = HostRules(stored, self._database, self._frontier, self._robots)
                read[stored.id] = JobContext(stored, stored.secrets, robots)
        self._kept |= {job_id: (began_at, job) for job_id, job in read.items()}
        return read
