"""The ledger."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("CREATE SEQUENCE claim_tokens")
    op.create_table(
        "domains",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column(
            "crawl_delay",
            sa.Double(),
            nullable=True,
            comment="Null until a robots.txt has been read.",
        ),
        sa.Column("paused_until", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("domains_pk")),
        sa.UniqueConstraint("name", name=op.f("domains_name_key")),
    )
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("held_until", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("leases_pk")),
        comment="Rows, because PgBouncer in transaction mode breaks session locks.",
    )
    op.create_table(
        "organisations",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("bounds", JSONB(), server_default=sa.text("'{}'::jsonb"), nullable=False),
        sa.Column("credits", sa.BigInteger(), nullable=True),
        sa.Column(
            "webhook_secret",
            sa.Text(),
            server_default=sa.text(
                "('whsec_'::text || encode(sha256((uuid_send(gen_random_uuid()) ||"
                " uuid_send(gen_random_uuid()))), 'base64'::text))"
            ),
            nullable=False,
        ),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("organisations_pk")),
        sa.UniqueConstraint("name", name=op.f("organisations_name_key")),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column(
            "joined_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("workers_pk")),
        comment="Whom to wait for when Redis has lost its record of requests in flight.",
    )
    op.create_table(
        "api_keys",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organisation_id", sa.BigInteger(), nullable=False),
        sa.Column("prefix", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["organisation_id"], ["organisations.id"], name=op.f("api_keys_organisations_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("api_keys_pk")),
        sa.UniqueConstraint("digest", name=op.f("api_keys_digest_key")),
        sa.UniqueConstraint(
            "organisation_id", "prefix", name=op.f("api_keys_organisation_id_prefix_key")
        ),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("organisation_id", sa.BigInteger(), nullable=False),
        sa.Column("domain_id", sa.BigInteger(), nullable=False),
        sa.Column("tier", sa.Text(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), server_default=sa.text("'pending'"), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("revision", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("plan", JSONB(), nullable=False),
        sa.Column("secrets", JSONB(), nullable=True),
        sa.Column("lanes", sa.Integer(), nullable=False),
        sa.Column("rest", sa.Double(), nullable=False),
        sa.Column("max_pages", sa.Integer(), nullable=True),
        sa.Column("min_warm", sa.Double(), nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column(
            "robots",
            sa.Text(),
            nullable=True,
            comment="Null until read. No page is claimed before.",
        ),
        sa.Column("crawl_delay", sa.Double(), nullable=True, comment="As this job read it."),
        sa.Column("listed", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column("start_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deadline_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_number", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("pages", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("assets", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("sources", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("open_sources", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("waiting_sources", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("total", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("waiting", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("completed", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("failed", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("skipped", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("verdicts", JSONB(), server_default=sa.text("'{}'::jsonb"), nullable=False),
        sa.Column("varies", JSONB(), server_default=sa.text("'[]'::jsonb"), nullable=False),
        sa.Column("shortest_ttl", sa.BigInteger(), nullable=True),
        sa.Column("left_out", JSONB(), server_default=sa.text("'{}'::jsonb"), nullable=False),
        sa.Column("notes", JSONB(), server_default=sa.text("'[]'::jsonb"), nullable=False),
        sa.CheckConstraint(
            "(status IN ('completed', 'failed', 'cancelled')) = (ended_at IS NOT NULL)",
            name=op.f("jobs_end_has_time"),
        ),
        sa.CheckConstraint(
            "status IN ('pending', 'running', 'paused', 'completed', 'failed', 'cancelled')",
            name=op.f("jobs_known_status"),
        ),
        sa.CheckConstraint(
            "tier IN ('ultra', 'high', 'medium', 'low')", name=op.f("jobs_known_tier")
        ),
        sa.ForeignKeyConstraint(["domain_id"], ["domains.id"], name=op.f("jobs_domains_fk")),
        sa.ForeignKeyConstraint(
            ["organisation_id"], ["organisations.id"], name=op.f("jobs_organisations_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("jobs_pk")),
        sa.UniqueConstraint(
            "organisation_id",
            "idempotency_key",
            "domain_id",
            name=op.f("jobs_organisation_id_idempotency_key_domain_id_key"),
        ),
    )
    op.create_index(op.f("jobs_created_at_idx"), "jobs", ["created_at"])
    op.create_index(op.f("jobs_domain_id_idx"), "jobs", ["domain_id"])
    op.create_index(op.f("jobs_ended_at_idx"), "jobs", ["ended_at"])
    op.create_index(
        op.f("jobs_organisation_id_created_at_idx"), "jobs", ["organisation_id", "created_at"]
    )
    op.create_table(
        "omissions",
        sa.Column("job_id", sa.Text(collation="C"), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("omissions_jobs_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "key", name=op.f("omissions_pk")),
        comment="URLs that were found and left out, kept so that each is counted once.",
    )
    op.create_table(
        "pages",
        sa.Column("job_id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False, comment="A hash of the URL."),
        sa.Column("depth", sa.SmallInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("found_on", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("pages_jobs_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "number", name=op.f("pages_pk")),
        sa.UniqueConstraint("job_id", "key", name=op.f("pages_job_id_key_key")),
    )
    op.create_table(
        "schedules",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("organisation_id", sa.BigInteger(), nullable=False),
        sa.Column("bounded", sa.Boolean(), nullable=False),
        sa.Column("draft", JSONB(), nullable=False),
        sa.Column("every", sa.Double(), nullable=True),
        sa.Column("cron", sa.Text(), nullable=True),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("next_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_job_id", sa.Text(collation="C"), nullable=True),
        sa.Column("skipped_because", sa.Text(), nullable=True),
        sa.CheckConstraint("(every IS NULL) <> (cron IS NULL)", name=op.f("schedules_one_rhythm")),
        sa.ForeignKeyConstraint(
            ["last_job_id"], ["jobs.id"], name=op.f("schedules_jobs_fk"), ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(
            ["organisation_id"], ["organisations.id"], name=op.f("schedules_organisations_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("schedules_pk")),
    )
    op.create_index(op.f("schedules_last_job_id_idx"), "schedules", ["last_job_id"])
    op.create_index(op.f("schedules_next_at_idx"), "schedules", ["next_at"])
    op.create_index(op.f("schedules_organisation_id_idx"), "schedules", ["organisation_id"])
    op.create_table(
        "sources",
        sa.Column("job_id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("depth", sa.SmallInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), server_default=sa.text("'pending'"), nullable=False),
        sa.Column("attempts", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("failures", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("crashes", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("claim", sa.BigInteger(), nullable=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("not_before", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "(status = 'waiting') = (not_before IS NOT NULL)", name=op.f("sources_wait_ends")
        ),
        sa.CheckConstraint(
            "status IN ('pending', 'waiting', 'completed', 'failed', 'skipped')",
            name=op.f("sources_known_status"),
        ),
        sa.CheckConstraint(
            "(claim IS NULL) = (lease_until IS NULL)", name=op.f("sources_claim_has_lease")
        ),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("sources_jobs_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "number", name=op.f("sources_pk")),
        sa.UniqueConstraint("job_id", "key", name=op.f("sources_job_id_key_key")),
        comment="robots.txt and sitemaps: what a job reads to find its pages.",
    )
    op.create_index(
        "sources_leased", "sources", ["lease_until"], postgresql_where="lease_until IS NOT NULL"
    )
    op.create_index(
        "sources_retrying", "sources", ["not_before"], postgresql_where="not_before IS NOT NULL"
    )
    op.create_table(
        "webhooks",
        sa.Column("job_id", sa.Text(collation="C"), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("attempts", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("webhooks_jobs_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", name=op.f("webhooks_pk")),
    )
    op.create_index(op.f("webhooks_due_at_idx"), "webhooks", ["due_at"])
    op.create_table(
        "tasks",
        sa.Column("job_id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("variant", sa.SmallInteger(), nullable=False),
        sa.Column("priority", sa.REAL(), nullable=False),
        sa.Column("status", sa.Text(), server_default=sa.text("'pending'"), nullable=False),
        sa.Column("attempts", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("failures", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("crashes", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("claim", sa.BigInteger(), nullable=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("not_before", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("http_status", sa.SmallInteger(), nullable=True),
        sa.Column("cache", sa.Text(), nullable=True),
        sa.Column("cold_ms", sa.REAL(), nullable=True),
        sa.Column("warm_ms", sa.REAL(), nullable=True),
        sa.Column("cold_ttfb_ms", sa.REAL(), nullable=True),
        sa.Column("warm_ttfb_ms", sa.REAL(), nullable=True),
        sa.Column("size", sa.BigInteger(), nullable=True),
        sa.Column("ttl", sa.BigInteger(), nullable=True),
        sa.Column("edge", sa.Text(), nullable=True),
        sa.Column("vary", sa.Text(), nullable=True),
        sa.Column("redirects", JSONB(), nullable=True),
        sa.Column("progress", JSONB(), nullable=True),
        sa.Column("history", JSONB(), nullable=True, comment="Each failed attempt, with its time."),
        sa.CheckConstraint(
            "(status = 'waiting') = (not_before IS NOT NULL)", name=op.f("tasks_wait_ends")
        ),
        sa.CheckConstraint(
            "status IN ('pending', 'waiting', 'completed', 'failed', 'skipped')",
            name=op.f("tasks_known_status"),
        ),
        sa.CheckConstraint(
            "(claim IS NULL) = (lease_until IS NULL)", name=op.f("tasks_claim_has_lease")
        ),
        sa.ForeignKeyConstraint(
            ["job_id", "number"],
            ["pages.job_id", "pages.number"],
            name=op.f("tasks_pages_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("job_id", "number", "variant", name=op.f("tasks_pk")),
    )
    op.create_index(
        "tasks_leased", "tasks", ["lease_until"], postgresql_where="lease_until IS NOT NULL"
    )
    op.create_index(
        "tasks_next",
        "tasks",
        ["job_id", sa.literal_column("priority DESC"), "number", "variant"],
        postgresql_where="status = 'pending' AND claim IS NULL",
    )
    op.create_index(
        "tasks_retrying", "tasks", ["not_before"], postgresql_where="not_before IS NOT NULL"
    )
    op.create_table(
        "dead_letters",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("job_id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("variant", sa.SmallInteger(), nullable=False),
        sa.Column("trace", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(
            ["job_id", "number", "variant"],
            ["tasks.job_id", "tasks.number", "tasks.variant"],
            name=op.f("dead_letters_tasks_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("dead_letters_pk")),
        sa.UniqueConstraint(
            "job_id", "number", "variant", name=op.f("dead_letters_job_id_number_variant_key")
        ),
    )
    op.create_index(op.f("dead_letters_created_at_idx"), "dead_letters", ["created_at"])
    op.execute("INSERT INTO organisations (name) VALUES ('default')")
