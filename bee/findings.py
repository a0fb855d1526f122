"""Findings: what deserves a look in a job. A job's `notes` are these, ranked and put into words.

Kinds are stored by their values, so add one freely, and rename one only with a migration.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import IntEnum, StrEnum
from typing import Self

from bee.text import storable


class Rank(IntEnum):
    BROKEN = 0
    """The job cannot do part of its work."""
    COLD = 1
    """A cause of pages that are not warm. Among these, the cause of most pages goes first."""
    WARNING = 2
    DETAIL = 3


_LIFETIME = "Send `Cache-Control: public, s-maxage=SECONDS` with pages that are the same for all"
_CHECK = "`bee check {example}` prints the lines."


class FindingKind(StrEnum):
    """Each has a rank, a sentence on the problem and one on the remedy, with `Finding`'s fields."""

    rank: Rank
    problem: str
    remedy: str

    def __new__(cls, value: str, rank: Rank, problem: str, remedy: str = "") -> Self:
        kind = str.__new__(cls, value)
        kind._value_, kind.rank, kind.problem, kind.remedy = value, rank, problem, remedy
        return kind

    # The site and its sources
    ORIGIN_BROKEN = (
        "origin_broken",
        Rank.BROKEN,
        "The origin is broken ({cause}), so the cached copies are left as they are.",
        "Bee replaces them again once it is fixed.",
    )
    NOT_RESCANNED = "not_rescanned", Rank.BROKEN, "Nothing was read again. {cause}"
    SOURCE_FAILED = "source_failed", Rank.BROKEN, "{cause}"
    SITEMAP_UNREAD = "sitemap_unread", Rank.BROKEN, "The sitemap {example} was not read: {cause}."
    SITEMAP_ELSEWHERE = (
        "sitemap_elsewhere",
        Rank.BROKEN,
        "The sitemap {example} was not read: it is on another host than its index.",
        "Name it in robots.txt, and warm the whole site.",
    )
    SITEMAP_MISNAMED = (
        "sitemap_misnamed",
        Rank.BROKEN,
        "robots.txt names a sitemap that cannot be read, {example}: {cause}.",
    )
    TOO_MANY_SITEMAPS = (
        "too_many_sitemaps",
        Rank.BROKEN,
        "The site has more than {count:,} sitemaps; the rest were not read.",
    )
    SITEMAP_BROKEN = (
        "sitemap_broken",
        Rank.BROKEN,
        "The sitemap {example} is broken at the origin ({cause}), so its cached copy was read, "
        "which may lack new pages.",
    )
    SITEMAP_OLD = (
        "sitemap_old",
        Rank.WARNING,
        "The sitemap {example} may lack new pages. It is {cause}.",
    )
    SITEMAP_FLAW = "sitemap_flaw", Rank.WARNING, "In the sitemap {example}: {cause}."
    IDLE_LASTMOD = (
        "idle_lastmod",
        Rank.WARNING,
        "The sitemap's lastmod moves for pages that have not changed, so Bee does not go by it for "
        "those.",
        "Have it tell when each page was last edited.",
    )
    WAITED_FOR_SITE = (
        "waited_for_site",
        Rank.WARNING,
        "Bee waited for the site, as {example} failed at first: {cause}.",
    )
    GATE_LACKS_PAGES = (
        "gate_lacks_pages",
        Rank.BROKEN,
        "The gate cannot pass, as the pages of an unread sitemap were never counted.",
    )

    # Why pages are not warm
    NO_STORE = (
        "no_store",
        Rank.COLD,
        "`no-store` forbids a cache to keep a page.",
        f"{_LIFETIME}, or --exclude them.",
    )
    PRIVATE = (
        "private",
        Rank.COLD,
        "`private` keeps a page out of shared caches.",
        f"{_LIFETIME}, or --exclude them.",
    )
    NO_CACHE = (
        "no_cache",
        Rank.COLD,
        "`no-cache` has the origin asked at every visit.",
        f"{_LIFETIME}.",
    )
    NO_LIFETIME = (
        "no_lifetime",
        Rank.COLD,
        "A lifetime of 0 has the origin asked at every visit.",
        f"{_LIFETIME}.",
    )
    SETS_COOKIE = (
        "sets_cookie",
        Rank.COLD,
        "Most caches keep no page that sets a cookie.",
        "Start a session only where one is needed, or have the cache drop the header.",
    )
    VARIES_ALWAYS = (
        "varies_always",
        Rank.COLD,
        "No cache can reuse a page with `Vary: *`.",
        "Remove that header.",
    )
    VARIES_BY_AGENT = (
        "varies_by_agent",
        Rank.COLD,
        "The cache keeps a copy for each exact User-Agent, so no visitor gets Bee's.",
        "Take User-Agent out of Vary and the key, or reduce it to mobile and desktop.",
    )
    NO_SIGN = (
        "no_sign",
        Rank.COLD,
        "Either no cache holds these pages, or it does not say so.",
        "Turn on its status header; for nginx: "
        "add_header X-Cache-Status $upstream_cache_status always;",
    )
    NOT_STORING = (
        "not_storing",
        Rank.COLD,
        "The cache does not store some pages, and their headers do not say why.",
        f"{_LIFETIME}. If each request reaches another node, warm each with --resolve. A cache in "
        "front with no status header, such as nginx, may also replay an old miss: turn that header "
        "on.",
    )
    STAYS_STALE = (
        "stays_stale",
        Rank.COLD,
        "The cache could not replace some expired copies.",
        "Look for errors at the origin, or a lifetime of only a second or two.",
    )
    ALWAYS_ASKS = (
        "always_asks",
        Rank.COLD,
        "The cache asks the origin at every visit.",
        f"{_LIFETIME}.",
    )
    PASSED = (
        "passed",
        Rank.COLD,
        "The cache is set to pass some pages by ({cause}).",
        "Add a rule that caches them.",
    )
    BLANK = (
        "blank",
        Rank.COLD,
        "The cache holds blank pages.",
        "Fix the blank pages and purge them, as visitors get them too.",
    )
    SHARED_REDIRECT = (
        "shared_redirect",
        Rank.COLD,
        "{count:,} of the URLs redirect to {cause}, so their own pages were not warmed.",
        "Look for a login, a maintenance mode or a wrong rule.",
    )
    COLD_REDIRECTS = (
        "cold_redirects",
        Rank.WARNING,
        "The origin answers the redirects of {count:,} URL{s} each time, as at {example}.",
        "List the pages that they lead to, or let the cache keep redirects.",
    )
    SLOW_HITS = (
        "slow_hits",
        Rank.WARNING,
        "A hit is about as slow as the origin for {count:,} page{s}, as at {example}.",
        "Look for a part that the cache fetches at each visit, by ESI or SSI. Such a part can also "
        "be old by itself.",
    )
    HELD_BY_INNER_CACHE = (
        "held_by_inner_cache",
        Rank.WARNING,
        "{count:,} of the warm pages are not in the outermost cache, but held by an inner cache: "
        "{cause}.",
    )
    ALL_ALIKE = (
        "all_alike",
        Rank.WARNING,
        "All {count:,} warm pages have the same bytes.",
        "That is right for a single-page application, but may be a maintenance page: --expect TEXT "
        "fails pages that lack a text.",
    )

    # Replacing
    LEFT_ALONE = (
        "left_alone",
        Rank.COLD,
        "Where the origin is broken, the cached copies were left as they were.",
        "Fix it, and run the job again. A page that is gone for good is replaced if it answers "
        "410.",
    )
    HEADER_IGNORED = (
        "header_ignored",
        Rank.COLD,
        "The cache ignored the refresh header.",
        "Check the refresh header's name and value, and that each cache on the way acts on it. In "
        "nginx that takes proxy_cache_bypass, or for PHP fastcgi_cache_bypass, or "
        "uwsgi_cache_bypass: the one that matches its cache.",
    )
    REFRESH_NOT_STORED = (
        "refresh_not_stored",
        Rank.COLD,
        "The refresh header must make the cache store what it fetches.",
        "Look for proxy_no_cache or a Vary in nginx, return (pass) in Varnish, or a page that "
        "forbids storing. For a page that has moved or gone, nginx needs "
        f"`proxy_cache_valid 301 404 10m`. Under Vary, have nginx keep one copy for all: {_CHECK}",
    )
    PURGE_IGNORED = (
        "purge_ignored",
        Rank.COLD,
        "The purge was accepted, and missed some copies.",
        "Check that it reaches the cache and not the origin, that it is for this site, and what "
        "else is in the cache key.",
    )
    REVALIDATED = (
        "revalidated",
        Rank.COLD,
        "The origin sends new bytes under the old ETag or Last-Modified, so the cache keeps the "
        "old ones.",
        "Have those headers change with each release.",
    )
    OLD_COPIES = (
        "old_copies",
        Rank.BROKEN,
        "Visitors still get at least {count:,} old cop{ies}, as at {example}, so no gate passes.",
    )
    OLD_FOR_OTHERS = (
        "old_for_others",
        Rank.BROKEN,
        "A visitor with {cause} still gets an old copy of {example}, so no gate passes.",
        "Add a --profile for each such copy, or use a purge that drops them all.",
    )
    PURGES_THROTTLED = (
        "purges_throttled",
        Rank.DETAIL,
        "{cause}'s API asked Bee to wait before further purges.",
    )

    # Other visitors
    BROWSERS_MISS = (
        "browsers_miss",
        Rank.COLD,
        "The cache stores nothing for {cause}, as at {example}.",
        "Look for an error or a `private` that the origin gives only them, or for a rule of the "
        "cache on their User-Agent.",
    )
    BROWSERS_APART = (
        "browsers_apart",
        Rank.DETAIL,
        "The cache keeps other copies for {cause}, as at {example}.",
    )
    RETURNING_MISS = (
        "returning_miss",
        Rank.WARNING,
        "Visitors with an analytics cookie miss the cache, and no warming helps them.",
        f"Have the cache drop those cookies: {_CHECK}",
    )
    RETURNING_APART = (
        "returning_apart",
        Rank.WARNING,
        "The cache keeps another copy for visitors with an analytics cookie, which is not warmed.",
        f"Have the cache drop those cookies: {_CHECK}",
    )
    CAMPAIGNS_MISS = (
        "campaigns_miss",
        Rank.WARNING,
        "Visitors from a campaign link or an advert miss the cache, and no warming helps them.",
        f"Take tracking parameters out of the cache key: {_CHECK}",
    )
    LANGUAGES_APART = (
        "languages_apart",
        Rank.WARNING,
        "Visitors with another Accept-Language do not get the warm copy, as at {example}.",
        "Add a --profile for each language of the site. If it has one, take that header out of "
        "Vary and the cache key.",
    )
    VARIES = (
        "varies",
        Rank.WARNING,
        "The cache keeps a copy for each {cause} (Vary), and the profiles do not cover that: other "
        "visitors may still miss.",
        "Add a --profile for each copy.",
    )
    SHORT_TTL = (
        "short_ttl",
        Rank.WARNING,
        "Some pages have a TTL of {count} s, shorter than the run: they may be cold again already.",
    )

    # Refreshes
    CHANGED = "changed", Rank.WARNING, "Pages that changed: {cause}."
    WHOLE_SITE = (
        "whole_site",
        Rank.DETAIL,
        "Something that most pages share has changed, so the whole site is refreshed.",
    )

    # What was left out
    MAX_PAGES = "max_pages", Rank.WARNING, "The run was cut short by --max-pages."
    MAX_DEPTH = "max_depth", Rank.WARNING, "The run was cut short by --max-depth."
    TOO_MANY_UNLISTED = (
        "too_many_unlisted",
        Rank.WARNING,
        "The pages link to more than Bee takes beside the sitemaps, so {count:,} were left out, "
        "and may stay old.",
        "List them in a sitemap, or pass --follow-links.",
    )
    TRAP = (
        "trap",
        Rank.WARNING,
        "Links that look like a crawler trap, such as an endless calendar, were not followed.",
    )
    SESSION_IDS = (
        "session_ids",
        Rank.WARNING,
        "Links carry a session id, so their pages were requested without it.",
        "A visitor who follows such a link misses the cache: have the site keep sessions in "
        "cookies only.",
    )
    OUT_OF_SCOPE = (
        "out_of_scope",
        Rank.DETAIL,
        "URLs out of scope, and not requested: {count:,}, on {cause}.",
    )
    ASSET_HOSTS = (
        "asset_hosts",
        Rank.WARNING,
        "Assets on {cause} were not warmed.",
        "If such a host is yours, name it, as in --assets --allow-host {example}.",
    )
    LINKS_UNREAD = (
        "links_unread",
        Rank.WARNING,
        "The links of {count:,} failed page{s} were never read, so what only they lead to is "
        "neither warmed nor counted.",
    )
    SCRIPT_LOADS = (
        "script_loads",
        Rank.WARNING,
        "A script in {example} can load {cause}, which the http engine does not follow.",
        "To warm what scripts load, use --engine browser.",
    )

    # The user's files
    FILE_FLAW = "file_flaw", Rank.WARNING, "{example}: {cause}."
    GUESSED_ENCODING = (
        "guessed_encoding",
        Rank.WARNING,
        "{example}: read as {cause}; if a URL looks wrong, save it as UTF-8.",
    )
    CHOSEN_COLUMN = "chosen_column", Rank.WARNING, "{example}: {cause}."
    LOG_DAMAGED = (
        "log_damaged",
        Rank.WARNING,
        "{example} is cut short or damaged, and was read up to there.",
    )
    LOG_LINES_UNREAD = (
        "log_lines_unread",
        Rank.DETAIL,
        "Lines of {example} that were not understood: {count:,}.",
    )
    NO_VISITS = (
        "no_visits",
        Rank.WARNING,
        "No line of --traffic is a visit to a page of {example}.",
    )
    VISITS = "visits", Rank.DETAIL, "Visits counted: {count:,}, to {cause} of the site's URLs."
    VISITS_PAST_LIMIT = (
        "visits_past_limit",
        Rank.DETAIL,
        "Visits to pages past {cause}, which count as not warm: {count:,}.",
    )
    VISITS_LEFT_OUT = (
        "visits_left_out",
        Rank.DETAIL,
        "Visits to {cause}, which are not requested and count as not warm: {count:,}.",
    )
    VISITS_TAGGED = (
        "visits_tagged",
        Rank.DETAIL,
        "Visits that count as not warm for their tracking parameters ({cause}): {count:,}.",
    )
    LOG_MISSES = "log_misses", Rank.DETAIL, "The largest causes of the log's misses: {cause}."

    # Keeping, pace and delivery
    TOO_FEW_LANES = (
        "too_few_lanes",
        Rank.COLD,
        "Keeping every page warm takes {cause}, so only the most important pages stay warm.",
        "{example}.",
    )
    EVICTION = (
        "eviction",
        Rank.BROKEN,
        "The cache evicts pages as fast as Bee warms them, so Bee keeps only the {count:,} most "
        "important.",
        "Give the cache more room, or keep fewer pages.",
    )
    MISSING = (
        "missing",
        Rank.COLD,
        "By spot checks, about {count:,} of the pages that were warm are no longer in the cache.",
    )
    TOO_SHORT = (
        "too_short",
        Rank.COLD,
        "The copies of {count:,} page{s} live under {cause}, which is too short to keep warm.",
        "Give them a longer lifetime, or let the cache serve stale copies.",
    )
    TOOK_OVER = (
        "took_over",
        Rank.DETAIL,
        "Job {example} kept the same pages, and has been cancelled.",
    )
    KEPT_ALREADY = (
        "kept_already",
        Rank.WARNING,
        "Job {example} of `bee apply` keeps the same pages already, so this one ends here.",
    )
    LIFETIMES = (
        "lifetimes",
        Rank.DETAIL,
        "Lifetimes learned, where headers are silent or wrong: {cause}.",
    )
    REWARMED = (
        "rewarmed",
        Rank.DETAIL,
        "Many pages were found gone early, and warmed again, {times}.",
    )
    DEFAULT_PACE = (
        "default_pace",
        Rank.DETAIL,
        "The default pace suits a small host: --concurrency auto finds what this one can bear.",
    )
    WEBHOOK_FAILED = "webhook_failed", Rank.WARNING, "The webhook was not delivered: {cause}."
    SENTENCE = "sentence", Rank.WARNING, "{cause}"
    """A note that was stored before notes were findings."""
    MORE = "more", Rank.DETAIL, "More notes were left out."


@dataclass(frozen=True, slots=True)
class Finding:
    kind: FindingKind
    example: str = ""
    cause: str = ""
    count: int = 0

    @property
    def problem(self) -> str:
        return self._worded(self.kind.problem)

    @property
    def remedy(self) -> str:
        return self._worded(self.kind.remedy)

    @property
    def sentence(self) -> str:
        return storable(f"{self.problem} {self.remedy}".rstrip())

    def _worded(self, template: str) -> str:
        times = "once" if self.count == 1 else f"{self.count:,} times"
        endings = {"s": "", "ies": "y"} if self.count == 1 else {"s": "s", "ies": "ies"}
        return template.format(**asdict(self), **endings, times=times)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda one: (one.kind.rank, -one.count * (one.kind.rank == Rank.COLD))
    )


def sentences(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.sentence for finding in ranked(findings)))
