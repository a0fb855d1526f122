"""What a consumer needs to know of a job, read once and kept for a while."""

import random
import threading
import time
from contextlib import suppress

from pydantic import ValidationError

from bee.cache.attempts import NextRequest
from bee.cache.profiles import browser_headers, check_headers, overlay
from bee.db.database import Database
from bee.discovery.scope import Scope
from bee.http.messages import Request, Route
from bee.jobs import job_views
from bee.jobs.frontier import Frontier
from bee.jobs.job_views import WorkerJob
from bee.jobs.specification import Secrets
from bee.jobs.tasks import Work
from bee.urls import domain_of, host_and_port
from bee.worker.hosts import HostRules
from bee.worker.robots_cache import RobotsCache

_KEEP_SECONDS = 120
"""Credentials do not linger in a worker."""
_SPARE_SECONDS = 10
_READ_TOGETHER = 8
"""Each job's row may hold a robots.txt of 1 MiB."""
_NEVER_SECRET = {"accept", "accept-encoding", "accept-language", "host", "user-agent"}


class JobContext:
    def __init__(self, stored: WorkerJob, secrets: Secrets, robots: HostRules) -> None:
        self.id = stored.id
        self.options_version = stored.options_version
        self.spec = spec = stored.spec
        self.domain = spec.domain
        self.robots = robots
        self.scope = Scope(self.domain, spec.include, spec.exclude)
        self.purge_account = secrets.purge_account
        self.read_at = time.monotonic()
        self._secrets = secrets
        self._https_only = secrets.https_only or spec.origin.startswith("https:")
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

    def site_headers(self, url: str, variant: int) -> dict[str, str]:
        """The job's own headers, which go to its own site alone, and as safely as given."""
        if domain_of(url) != self.domain:
            return {}
        headers = self._secrets.site_headers.get(self.spec.variants[variant].profile, {})
        if self.is_unsafe_for_secrets(url):
            return {name: value for name, value in headers.items() if name.lower() in _NEVER_SECRET}
        return headers

    def is_unsafe_for_secrets(self, url: str) -> bool:
        return self._https_only and url.startswith("http:")

    def withholds_secrets_from(self, url: str, variant: int) -> bool:
        secure = f"https:{url.partition(':')[2]}"
        return self.site_headers(url, variant) != self.site_headers(secure, variant)

    def route(self, url: str, variant: int) -> Route:
        spec, address = self.spec, None
        node = spec.variants[variant].node
        proxy = self._secrets.proxies.get(node or "", self._secrets.proxy)
        if spec.pins:
            # The node serves the whole site, so a redirect to www. or https stays on it.
            if domain_of(url) != self.domain or self._secrets.proxies:
                node = None
            place = host_and_port(url)
            pinned = [pin.address for pin in spec.pins if (pin.host, pin.port) == place]
            address = node if node in pinned or not pinned else pinned[0]
        elsewhere = next(filter(None, (rule.place_for(url) for rule in spec.connect_to)), None)
        return Route(address, proxy, spec.ca_pem, spec.insecure, spec.allowed_networks, elsewhere)

    def warms_assets_at(self, url: str) -> bool:
        domain = domain_of(url)
        return domain == self.domain or (self.spec.assets and domain in self.spec.allowed_hosts)

    def may_load(self, url: str) -> bool:
        """Whether an open browser page may have this URL."""
        if domain_of(url) == self.domain:
            return not self.scope.excludes(url)
        return domain_of(url) in self.spec.allowed_hosts

    def request_for(self, work: Work, max_bytes: int) -> Request:
        url, variant = work.next_url, work.variant
        profile = self.spec.variants[variant].profile
        own, use = self.site_headers(url, variant), work.use
        headers = browser_headers(profile, url, self.spec.engine, use, own)
        from_page = use.headers if use else ()
        if own or from_page:
            headers = overlay(headers, dict(from_page), own)
        if work.progress and (work.progress.other_agent or work.progress.asks_akamai):
            agent = next(value for name, value in headers.items() if name.lower() == "user-agent")
            headers = overlay(headers, check_headers(work.progress, agent, random.randrange(10**8)))
        is_refresh = work.replacement and work.replacement.step == NextRequest.REFRESH
        if is_refresh and not self.is_unsafe_for_secrets(url):
            headers = overlay(headers, self._secrets.refresh_headers)
        return Request(url, headers, self.route(url, variant), self.spec.request_timeout, max_bytes)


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
