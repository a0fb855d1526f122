"""A job's specification: what it was asked to do, as it is stored.

Stored specifications must open in every later release: give new fields defaults.
"""

from dataclasses import dataclass, field
from hashlib import sha256

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from bee.cache.purges import Purge, PurgeAccount
from bee.cache.visitors import BROWSERS, PROFILES, Visitor
from bee.discovery.found import Omission
from bee.discovery.log_facts import LogFacts
from bee.findings import Finding
from bee.http.connect_to import ConnectTo, Pin
from bee.jobs.options import SharedOptions
from bee.jobs.variants import Variant
from bee.limits import DEFAULT_COOLDOWN, DEFAULT_LANES

COLUMNS = ("tier", "engine", "lanes", "cooldown", "max_pages", "min_warm", "site")
"""Fields that SQL filters or counts by. They are columns of `jobs`, and the rest is `jobs.spec`."""
_PAGES = (
    *("whole_site", "probes", "sitemaps", "include", "exclude", "assets", "variants", "connect_to"),
    "browsers",
)
_ACCESS = ("origin", "variants", "browsers", "pins", "connect_to", "ignore_robots", "verify")
_PURPOSE = (
    *_PAGES,
    *("dry_run", "keep", "purge", "refreshes", "expect", "reject", "expect_header", "max_age"),
    "min_warm",
)


class JobSpec(SharedOptions):
    model_config = ConfigDict(frozen=True)

    domain: str
    lanes: int = DEFAULT_LANES
    cooldown: float = DEFAULT_COOLDOWN
    origin: str
    """Where robots.txt is read."""
    whole_site: bool = False
    probes: list[str] = []
    """URLs whose content will tell whether they are sitemaps or pages."""
    sitemaps: list[str] = []

    variants: list[Variant]
    covered_vary: list[str] = []
    pins: list[Pin] = []
    connect_to: list[ConnectTo] = []
    allowed_hosts: list[str] = []
    ca_pem: str | None = None
    allowed_networks: tuple[str, ...] | None = None
    retries: int = 3
    finds_pace: bool = False
    """With `--concurrency auto`. The job's lanes are then the most, and its cooldown the least."""
    refreshes: bool = False
    """Whether its secrets hold refresh headers."""
    refresh_of: str | None = None
    """For a job of `bee refresh`: the id of the site's kept job, or empty if it has none."""
    is_partial: bool = False
    """Whether it has other pages or profiles than its site, and so does not tell how that is."""
    is_signed: bool = False
    """Whether the cache is known to tell its status, so that no proof needs an Age."""
    has_secrets: bool | None = None
    """Whether its `Secrets` hold anything. None for a job from before this was stored."""
    given: list[str] = []
    """The options that the client sent. A bound refuses those, and lowers a default."""

    @property
    def purges_every_copy(self) -> bool:
        """A vendor's purge drops all of a URL's copies, on all nodes. PURGE may drop only one."""
        return self.purge not in (None, Purge.HTTP)

    @property
    def profile_count(self) -> int:
        return len({variant.profile for variant in self.variants})

    @property
    def keeps_outlines(self) -> bool:
        """Whether it records its pages' links for `bee refresh`, which a lasting site may get."""
        is_lasting = self.keep or self.site is not None or self.refresh_of is not None
        return is_lasting and (self.refreshes or self.purge is not None) and not self.dry_run

    @property
    def takes_unlisted(self) -> bool:
        """Whether it also takes the pages that its pages link to, and that no sitemap lists."""
        is_lasting = self.keep or self.refreshes or self.purge is not None
        return self.whole_site and is_lasting and self.follow_links is None

    @property
    def browsers(self) -> tuple[Visitor, ...]:
        """The common browsers that it is for. With no profile named, that is all of them."""
        profiles = {variant.profile for variant in self.variants}
        if profiles == {"desktop"} and "profile" not in self.given:
            return BROWSERS
        return tuple(one for one in BROWSERS if any(one in PROFILES.get(p, ()) for p in profiles))

    def as_row(self) -> dict[str, object]:
        """The values of the columns that store it. The domain is stored in a table of its own."""
        rest = self.model_dump_json(exclude={"domain", *COLUMNS})
        return {name: getattr(self, name) for name in COLUMNS} | {"spec": rest}

    def asks_the_same_as(self, other: "JobSpec") -> bool:
        """Whether one's result would stand for the other's. Pace and patience may differ."""
        return all(getattr(self, name) == getattr(other, name) for name in _PURPOSE)


class Secrets(BaseModel):
    """The part of a job that may hold credentials. It never leaves PostgreSQL but for a worker."""

    model_config = ConfigDict(frozen=True)

    site_headers: dict[str, dict[str, str]] = Field({}, repr=False)
    """For each profile, the headers that go to the job's own site and to no other."""
    https_only: bool = False
    """Whether any URL that they were given for is https, even if the spec's origin is not."""
    proxy: str | None = Field(None, repr=False)
    proxies: dict[str, str] = Field({}, repr=False)
    """The named proxies. Each name is the node of its tasks."""
    refresh_headers: dict[str, str] = Field({}, repr=False)
    purge_account: PurgeAccount | None = None

    @property
    def is_empty(self) -> bool:
        held = (self.proxy, self.proxies, self.refresh_headers, self.purge_account)
        return not any((*held, *self.site_headers.values()))


@dataclass(frozen=True, slots=True, kw_only=True)
class NewJob:
    """All that it takes to store a job. A schedule holds one, as JSON."""

    spec: JobSpec
    secrets: Secrets
    webhook: str | None = field(default=None, repr=False)
    pages: list[tuple[str, float]] = field(default_factory=list)
    """URLs that were named outright, each with its priority."""
    omissions: list[Omission] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    lacks_pages: bool = False
    """Whether a sitemap in a file could not be read in full."""
    traffic: list[str] = field(default_factory=list)
    """The files that `visited` was counted in."""
    visited: list[tuple[str, int]] = field(default_factory=list)
    visits_beyond: int = 0
    """Visits to pages that are not in the job."""
    log_facts: LogFacts | None = None

    @property
    def access_digest(self) -> str:
        """Equal for jobs that reach a site in the same way. It holds no header's value."""
        names = [sorted(own) for own in self.secrets.site_headers.values()]
        way = [getattr(self.spec, name) for name in _ACCESS]
        return sha256(to_json([way, names, bool(self.secrets.proxy)])).hexdigest()[:32]

    @property
    def pages_digest(self) -> str:
        """Equal for two jobs that ask for the same pages as the same visitors."""
        # A new password makes no other visitor.
        headers = [
            {name: value for name, value in own.items() if name.lower() != "authorization"}
            for own in self.secrets.site_headers.values()
        ]
        where = [getattr(self.spec, name) for name in _PAGES]
        return sha256(to_json([where, sorted(url for url, _ in self.pages), headers])).hexdigest()
