"""The schema. A change here needs a migration; a test compares the two."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from bee.tiers import Tier

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(referred_table_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)
_JOB_ID = sa.Text(collation="C")
_TIME = sa.DateTime(timezone=True)
_RANDOM_SECRET = (
    "('whsec_'::text || encode(sha256((uuid_send(gen_random_uuid()) ||"
    " uuid_send(gen_random_uuid()))), 'base64'::text))"
)
_Column = sa.Column[Any]
IS_COLD = "status IN ('failed', 'waiting') OR cache IN ('uncacheable', 'not_warming')"
"""The tasks whose rows name a cause."""

claim_tokens = sa.Sequence("claim_tokens", metadata=metadata)


def _required(name: str, type_: Any, default: str | None = None) -> _Column:
    server_default = None if default is None else sa.text(default)
    return sa.Column(name, type_, nullable=False, server_default=server_default)


def _serial() -> _Column:
    return sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True)


def _job_id() -> _Column:
    job = sa.ForeignKey("jobs.id", ondelete="CASCADE")
    return sa.Column("job_id", _JOB_ID, job, primary_key=True)


def _organisation_id() -> _Column:
    return sa.Column("organisation_id", sa.ForeignKey("organisations.id"), nullable=False)


def _one_of(column: str, values: Iterable[str]) -> sa.CheckConstraint:
    listed = ", ".join(f"'{value}'" for value in values)
    return sa.CheckConstraint(f"{column} IN ({listed})", name=f"known_{column}")


def _claimable(table: str) -> list[Any]:
    """What tasks and sources share, so that one set of statements serves both.

    A claim is not a change of status: a row stays `pending` until its result is written.
    """
    return [
        _required("status", sa.Text, "'pending'"),
        _required("attempts", sa.SmallInteger, "0"),
        _required("failures", sa.SmallInteger, "0"),
        _required("crashes", sa.SmallInteger, "0"),
        sa.Column("claim", sa.BigInteger),
        sa.Column("lease_until", _TIME),
        sa.Column("not_before", _TIME),
        sa.Column("reason", sa.Text),
        _one_of("status", ("pending", "waiting", "completed", "failed", "skipped")),
        sa.CheckConstraint("(claim IS NULL) = (lease_until IS NULL)", name="claim_has_lease"),
        sa.CheckConstraint("(status = 'waiting') = (not_before IS NOT NULL)", name="wait_ends"),
        sa.Index(f"{table}_leased", "lease_until", postgresql_where="lease_until IS NOT NULL"),
        sa.Index(f"{table}_retrying", "not_before", postgresql_where="not_before IS NOT NULL"),
    ]


organisations = sa.Table(
    "organisations",
    metadata,
    _serial(),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    _required("bounds", JSONB, "'{}'::jsonb"),
    sa.Column("credits", sa.BigInteger),
    _required("webhook_secret", sa.Text, _RANDOM_SECRET),
    _required("created_at", _TIME, "now()"),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    _serial(),
    _organisation_id(),
    _required("prefix", sa.Text),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    _required("created_at", _TIME, "now()"),
    sa.Column("revoked_at", _TIME),
    sa.Column("site", sa.Text),
    sa.UniqueConstraint("organisation_id", "prefix"),
)

domains = sa.Table(
    "domains",
    metadata,
    _serial(),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("crawl_delay", sa.Double, comment="Null until a robots.txt has been read."),
)

pauses = sa.Table(
    "pauses",
    metadata,
    sa.Column("domain_id", sa.BigInteger, sa.ForeignKey("domains.id"), primary_key=True),
    sa.Column(
        "organisation_id", sa.BigInteger, sa.ForeignKey("organisations.id"), primary_key=True
    ),
    sa.Column("until", _TIME, nullable=False),
    sa.Index("pauses_of_organisation", "organisation_id"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", _JOB_ID, primary_key=True),
    _organisation_id(),
    sa.Column("domain_id", sa.ForeignKey("domains.id"), nullable=False, index=True),
    _required("tier", sa.Text),
    _required("engine", sa.Text),
    _required("status", sa.Text, "'pending'"),
    sa.Column("reason", sa.Text),
    _required("state_version", sa.Integer, "0"),
    _required("spec", JSONB),
    sa.Column("secrets", JSONB),
    _required("lanes", sa.Integer),
    _required("cooldown", sa.Double),
    sa.Column("max_pages", sa.Integer),
    sa.Column("min_warm", sa.Double),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("robots", sa.Text, comment="Null until read. No page is claimed before."),
    sa.Column("crawl_delay", sa.Double, comment="As this job read it."),
    _required("listed", sa.Boolean, "false"),
    _required("lacks_pages", sa.Boolean, "false"),
    _required("created_at", _TIME, "clock_timestamp()"),
    _required("start_at", _TIME),
    sa.Column("deadline_at", _TIME),
    sa.Column("started_at", _TIME),
    sa.Column("ended_at", _TIME),
    *(
        _required(counter, sa.Integer, "0")
        for counter in (
            *("last_number", "pages", "assets", "sources", "open_sources", "waiting_sources"),
            "unlisted",
            *("total", "waiting", "completed", "failed", "skipped", "replaced"),
        )
    ),
    _required("verdicts", JSONB, "'{}'::jsonb"),
    _required("varies", JSONB, "'[]'::jsonb"),
    sa.Column("shortest_ttl", sa.BigInteger),
    _required("left_out", JSONB, "'{}'::jsonb"),
    _required("findings", JSONB, "'{}'::jsonb"),
    _required("sections", JSONB, "'{}'::jsonb"),
    _required("visitors", JSONB, "'{}'::jsonb"),
    sa.Column("traffic", JSONB, comment="What the logs say beyond each page's visits."),
    sa.Column("visits_hit_percent", sa.Double),
    sa.Column("keeping", JSONB),
    sa.Column("first_pass", JSONB),
    sa.Column("pages_digest", sa.Text),
    sa.Column("access_digest", sa.Text),
    sa.Column("robots_at", _TIME),
    sa.Column("refresh", JSONB),
    sa.Column("changed", sa.Integer),
    sa.Index("jobs_in_line", "domain_id", "created_at", postgresql_where="status = 'pending'"),
    sa.Index(
        "jobs_under_way", "domain_id", postgresql_where="ended_at IS NULL AND status <> 'pending'"
    ),
    sa.Index("jobs_refreshing", "domain_id", "created_at", postgresql_where="refresh IS NOT NULL"),
    sa.Index("jobs_with_robots", "access_digest", "started_at"),
    _required("calendars", JSONB, "'{}'::jsonb"),
    sa.Column("pace", JSONB),
    *(sa.Column(name, _TIME) for name in ("kept_since", "read_at", "crawled_at")),
    sa.Column("site", sa.Text),
    sa.Column("schedule_id", sa.BigInteger),
    _required("options_version", sa.Integer, "0"),
    sa.Column("visits", sa.BigInteger),
    *(
        _required(name, sa.BigInteger, "0")
        for name in ("visits_warm", "visits_skipped", "visits_missed")
    ),
    _required("rendered", sa.Integer, "0"),
    _required("render_ms", sa.Double, "0"),
    _required("is_in_history", sa.Boolean, "false"),
    _required("idle_seconds", sa.Double, "0"),
    sa.Index("jobs_kept", "domain_id", postgresql_where="keeping IS NOT NULL"),
    sa.Index(
        "jobs_of_site",
        "site",
        "created_at",
        postgresql_where="site IS NOT NULL AND refresh IS NULL",
    ),
    sa.Index(
        "jobs_of_schedule", "schedule_id", "created_at", postgresql_where="schedule_id IS NOT NULL"
    ),
    _one_of("tier", Tier),
    sa.CheckConstraint(
        "(status IN ('completed', 'failed', 'cancelled')) = (ended_at IS NOT NULL)",
        name="end_has_time",
    ),
    sa.UniqueConstraint("organisation_id", "idempotency_key", "domain_id"),
    sa.Index(None, "organisation_id", "created_at"),
    sa.Index(None, "created_at"),
    sa.Index(None, "ended_at"),
)

# Pages and tasks have no foreign keys, whose checks would double the time that a sitemap takes to
# load. They are added and deleted only under their job's lock, and always together.
pages = sa.Table(
    "pages",
    metadata,
    sa.Column("job_id", _JOB_ID, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("key", sa.BigInteger, nullable=False, comment="A hash of the URL."),
    _required("depth", sa.SmallInteger),
    _required("kind", sa.Text),
    _required("url", sa.Text),
    sa.Column("found_on", sa.Text),
    *(sa.Column(name, _TIME) for name in ("seen_at", "lastmod", "changed_at")),
    sa.UniqueConstraint("job_id", "key"),
)

tasks = sa.Table(
    "tasks",
    metadata,
    sa.Column("job_id", _JOB_ID, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("variant", sa.SmallInteger, primary_key=True),
    _required("priority", sa.REAL),
    *_claimable("tasks"),
    sa.Column("http_status", sa.SmallInteger),
    sa.Column("cache", sa.Text),
    *(sa.Column(ms, sa.REAL) for ms in ("cold_ms", "warm_ms", "cold_ttfb_ms", "warm_ttfb_ms")),
    sa.Column("size", sa.BigInteger),
    sa.Column("digest", sa.BigInteger),
    sa.Column("ttl", sa.BigInteger),
    sa.Column("edge", sa.Text),
    sa.Column("vary", sa.Text),
    sa.Column("replaced", sa.Boolean),
    sa.Column("section", sa.SmallInteger),
    sa.Column("redirects", JSONB),
    sa.Column("progress", JSONB),
    sa.Column("history", JSONB, comment="Each failed attempt, with its time."),
    *(sa.Column(name, _TIME) for name in ("due_at", "lapses_at")),
    sa.Column("memory", JSONB),
    sa.Index("tasks_due", "job_id", "due_at", postgresql_where="due_at IS NOT NULL"),
    sa.Index("tasks_cold", "job_id", "number", postgresql_where=IS_COLD),
    sa.Index(
        "tasks_next",
        "job_id",
        "failures",
        sa.text("priority DESC"),
        "number",
        "variant",
        postgresql_where="status = 'pending' AND claim IS NULL",
    ),
)

# No foreign key: workers write here, and must not wait for a lock on their job.
replacements = sa.Table(
    "replacements",
    metadata,
    sa.Column("job_id", _JOB_ID, primary_key=True),
    sa.Column("node", sa.Text, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),
    _required("lease_until", _TIME),
    sa.Column("done_at", _TIME),
    _required("fresh", ARRAY(sa.BigInteger), "'{}'::bigint[]"),
    _required("ready", ARRAY(sa.Integer), "'{}'::integer[]"),
    sa.Index("replacements_by_key_done_at", "key", "done_at"),
)

# By site and not by job, as a scheduled site has a new job at each run.
outlines = sa.Table(
    "outlines",
    metadata,
    sa.Column("organisation_id", sa.BigInteger, primary_key=True),
    sa.Column("domain_id", sa.BigInteger, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("fingerprint", sa.BigInteger),
    _required("seen_at", _TIME),
    _required("is_signed", sa.Boolean),
    _required("url", sa.Text),
    _required("links", ARRAY(sa.Integer)),
    _required("frame", ARRAY(sa.Integer)),
    sa.Index("outlines_linking", "links", "frame", postgresql_using="gin"),
)

sources = sa.Table(
    "sources",
    metadata,
    _job_id(),
    sa.Column("number", sa.Integer, primary_key=True),
    _required("key", sa.BigInteger),
    _required("depth", sa.SmallInteger),
    _required("kind", sa.Text),
    _required("url", sa.Text),
    *_claimable("sources"),
    sa.Column("robots", sa.Text),
    sa.UniqueConstraint("job_id", "key"),
    comment="robots.txt and sitemaps: what a job reads to find its pages.",
)

omissions = sa.Table(
    "omissions",
    metadata,
    _job_id(),
    sa.Column("key", sa.BigInteger, primary_key=True),
    _required("reason", sa.Text),
    _required("url", sa.Text),
    comment="URLs that were found and left out, kept so that each is counted once.",
)

dead_letters = sa.Table(
    "dead_letters",
    metadata,
    _serial(),
    _required("job_id", _JOB_ID),
    _required("number", sa.Integer),
    _required("variant", sa.SmallInteger),
    _required("trace", sa.Text),
    _required("created_at", _TIME, "now()"),
    sa.ForeignKeyConstraint(
        ["job_id", "number", "variant"],
        ["tasks.job_id", "tasks.number", "tasks.variant"],
        ondelete="CASCADE",
    ),
    sa.UniqueConstraint("job_id", "number", "variant"),
    sa.Index(None, "created_at"),
)

schedules = sa.Table(
    "schedules",
    metadata,
    _serial(),
    _organisation_id(),
    _required("bounded", sa.Boolean),
    _required("job", JSONB),
    sa.Column("every", sa.Double),
    sa.Column("cron", sa.Text),
    _required("timezone", sa.Text),
    _required("next_at", _TIME),
    sa.Column("last_job_id", _JOB_ID, sa.ForeignKey("jobs.id", ondelete="SET NULL"), index=True),
    sa.Column("skipped_because", sa.Text),
    _required("is_paused", sa.Boolean, "false"),
    sa.CheckConstraint("(every IS NULL) <> (cron IS NULL)", name="one_rhythm"),
    sa.Index(None, "organisation_id"),
    sa.Index(None, "next_at"),
)

webhooks = sa.Table(
    "webhooks",
    metadata,
    _job_id(),
    _required("url", sa.Text),
    _required("attempts", sa.SmallInteger, "0"),
    sa.Column("due_at", _TIME, index=True),
)

sites = sa.Table(
    "sites",
    metadata,
    _serial(),
    _organisation_id(),
    *(_required(name, sa.Text) for name in ("name", "file", "domain")),
    _required("digests", JSONB),
    sa.Column("job_id", _JOB_ID, sa.ForeignKey("jobs.id", ondelete="SET NULL"), index=True),
    sa.Column("schedule_id", sa.ForeignKey("schedules.id", ondelete="SET NULL"), index=True),
    sa.Column("min_warm", sa.Double),
    sa.Column("webhook", sa.Text),
    _required("notify", JSONB, "'[]'::jsonb"),
    _required("watch", JSONB, "'{}'::jsonb"),
    sa.UniqueConstraint("organisation_id", "name"),
)

alerts = sa.Table(
    "alerts",
    metadata,
    _serial(),
    sa.Column("site_id", sa.ForeignKey("sites.id", ondelete="CASCADE"), nullable=False, index=True),
    _required("body", sa.Text),
    sa.Column("receiver", sa.Text, comment="The digest of a URL of notify. Null for the webhook."),
    _required("attempts", sa.SmallInteger, "0"),
    _required("due_at", _TIME, "now()"),
)

receivers = sa.Table(
    "receivers",
    metadata,
    sa.Column("organisation_id", sa.BigInteger, primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    _required("problem", sa.Text),
    _required("is_gone", sa.Boolean),
    *(_required(name, _TIME, "now()") for name in ("failing_since", "failed_at")),
    comment="The URLs of webhooks and of notify whose last delivery failed.",
)

# By the site's key and with no foreign key, so that it outlasts the site's jobs and its row.
history = sa.Table(
    "history",
    metadata,
    sa.Column("at", _TIME, nullable=False),
    _required("span", sa.Integer),
    *(_required(name, sa.REAL, "0") for name in ("seconds", "warm_seconds", "percent_sum")),
    *(
        _required(name, sa.Integer, "0")
        for name in ("samples", "rendered", "deploys", "refreshes", "alerts")
    ),
    _required("render_ms", sa.REAL, "0"),
    *(sa.Column(name, sa.REAL) for name in ("lowest", "hit_percent")),
    _required("site", sa.Text(collation="C")),
    sa.PrimaryKeyConstraint("site", "span", "at"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("joined_at", _TIME, "now()"),
    comment="Whom to wait for when Redis has lost its record of requests in flight.",
)

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    _required("held_until", _TIME),
    comment="Rows, because PgBouncer in transaction mode breaks session locks.",
)
