"""Each asset that may yet be requested says how a page asks for it: 0.1 stored only headers.

A job's states are no longer listed here too, so that a new one needs no migration.
Columns get plainer names, notes become findings, and all options become one specification.
Jobs store what their samples find of other visitors, and more of what their logs say.
Sites store their pages' links, for `bee refresh`, and a history in place of a day's samples.
"""

from alembic import op

revision = "0011"
down_revision = "0010"


_IN_SPEC = ["domain", "tier", "engine", "lanes", "max_pages", "min_warm", "deadline", "site"]


def _findings(notes: str) -> str:
    return f"""(
        SELECT coalesce(jsonb_agg(jsonb_build_object('kind', 'sentence', 'cause', note)), '[]')
        FROM jsonb_path_query({notes}, '$[*]') note)"""


def _spec(plan: str) -> str:
    return f"""({plan}) - 'detours'
               || jsonb_build_object('connect_to', coalesce({plan} -> 'detours', '[]'))"""


def _add_history_and_receivers() -> None:
    op.execute("""
        ALTER TABLE jobs ADD rendered integer NOT NULL DEFAULT 0,
            ADD render_ms double precision NOT NULL DEFAULT 0,
            ADD is_in_history boolean NOT NULL DEFAULT false,
            ADD idle_seconds double precision NOT NULL DEFAULT 0;
        CREATE INDEX jobs_kept ON jobs (domain_id) WHERE keeping IS NOT NULL;
        CREATE INDEX jobs_of_site ON jobs (site, created_at)
            WHERE site IS NOT NULL AND refresh IS NULL;
        CREATE INDEX tasks_cold ON tasks (job_id, number)
            WHERE status IN ('failed', 'waiting') OR cache IN ('uncacheable', 'not_warming');
        ALTER TABLE schedules ADD is_paused boolean NOT NULL DEFAULT false;
        ALTER TABLE sites ADD notify jsonb NOT NULL DEFAULT '[]';
        ALTER TABLE alerts ADD receiver text;
        COMMENT ON COLUMN alerts.receiver IS 'The digest of a URL of notify. Null for the webhook.';
        CREATE TABLE receivers (
            organisation_id bigint, digest text, problem text NOT NULL, is_gone boolean NOT NULL,
            failing_since timestamptz NOT NULL DEFAULT now(),
            failed_at timestamptz NOT NULL DEFAULT now(),
            CONSTRAINT receivers_pk PRIMARY KEY (organisation_id, digest));
        COMMENT ON TABLE receivers
            IS 'The URLs of webhooks and of notify whose last delivery failed.';
        CREATE TABLE history (
            at timestamptz, span integer, seconds real NOT NULL DEFAULT 0,
            warm_seconds real NOT NULL DEFAULT 0, percent_sum real NOT NULL DEFAULT 0,
            samples integer NOT NULL DEFAULT 0, rendered integer NOT NULL DEFAULT 0,
            deploys integer NOT NULL DEFAULT 0, refreshes integer NOT NULL DEFAULT 0,
            alerts integer NOT NULL DEFAULT 0, render_ms real NOT NULL DEFAULT 0,
            lowest real, hit_percent real, site text COLLATE "C",
            CONSTRAINT history_pk PRIMARY KEY (site, span, at));
        INSERT INTO history (site, span, at, samples, percent_sum, lowest)
        SELECT coalesce(s.name || CASE WHEN o.name = 'default' THEN '' ELSE '@' || o.name END,
                        '~' || w.job_id),
               span, to_timestamp(floor(extract(epoch FROM at) / span) * span),
               count(*), sum(percent), min(percent)
        FROM warmth w LEFT JOIN sites s ON s.job_id = w.job_id
            LEFT JOIN organisations o ON o.id = s.organisation_id,
            unnest(ARRAY[300, 3600, 86400]) span
        GROUP BY 1, 2, 3;
        DROP TABLE warmth
    """)


def upgrade() -> None:
    op.execute("""
        ALTER TABLE jobs ADD unlisted integer NOT NULL DEFAULT 0,
            ADD sections jsonb NOT NULL DEFAULT '{}', ADD visitors jsonb NOT NULL DEFAULT '{}',
            ADD traffic jsonb, ADD visits_hit_percent double precision,
            ADD visits_missed bigint NOT NULL DEFAULT 0, ADD pages_digest text,
            ADD calendars jsonb NOT NULL DEFAULT '{}';
        COMMENT ON COLUMN jobs.traffic IS 'What the logs say beyond each page''s visits.';
        ALTER TABLE tasks ADD section smallint
    """)
    op.execute("""
        ALTER TABLE jobs ADD access_digest text, ADD robots_at timestamptz, ADD refresh jsonb,
            ADD changed integer;
        ALTER TABLE api_keys ADD site text;
        CREATE INDEX jobs_in_line ON jobs (domain_id, created_at) WHERE status = 'pending';
        CREATE INDEX jobs_under_way ON jobs (domain_id)
            WHERE ended_at IS NULL AND status <> 'pending';
        CREATE INDEX jobs_refreshing ON jobs (domain_id, created_at) WHERE refresh IS NOT NULL;
        CREATE INDEX jobs_with_robots ON jobs (access_digest, started_at);
        CREATE INDEX replacements_by_key_done_at ON replacements (key, done_at);
        CREATE TABLE outlines (
            organisation_id bigint, domain_id bigint, key bigint, fingerprint bigint,
            seen_at timestamptz NOT NULL, is_signed boolean NOT NULL, url text NOT NULL,
            links integer[] NOT NULL, frame integer[] NOT NULL,
            CONSTRAINT outlines_pk PRIMARY KEY (organisation_id, domain_id, key));
        CREATE INDEX outlines_linking ON outlines USING gin (links, frame)
    """)
    _add_history_and_receivers()
    op.execute("ALTER TABLE jobs DROP CONSTRAINT IF EXISTS jobs_known_status")
    op.alter_column("jobs", "edition", new_column_name="options_version")
    op.alter_column("jobs", "revision", new_column_name="state_version")
    op.alter_column("jobs", "rest", new_column_name="cooldown")
    op.alter_column("jobs", "plan", new_column_name="spec")
    op.alter_column("jobs", "notes", new_column_name="findings", server_default="{}")
    op.execute(f"""
        UPDATE jobs SET findings = jsonb_build_object('run', {_findings("findings")}),
            spec = {_spec("spec")}
                   || jsonb_build_object('deadline', extract(epoch FROM deadline_at - start_at))
    """)
    op.execute("""
        UPDATE jobs SET keeping = keeping - 'is_rereading' || '{"is_rescanning": true}'
        WHERE keeping -> 'is_rereading' = 'true'
    """)
    op.alter_column("schedules", "draft", new_column_name="job")
    op.execute(f"""
        UPDATE schedules SET job = job - ARRAY{[*_IN_SPEC, "rest", "plan", "notes"]}
            || jsonb_build_object(
                'findings', {_findings("job -> 'notes'")},
                'spec', {_spec("job -> 'plan'")} || jsonb_build_object('cooldown', job -> 'rest')
                        || (SELECT jsonb_object_agg(key, value) FROM jsonb_each(job)
                            WHERE key = ANY(ARRAY{_IN_SPEC})))
        WHERE jsonb_typeof(job -> 'plan') = 'object'
    """)
    op.execute(r"""
        UPDATE tasks t SET progress = coalesce(progress - 'headers', '{}') || jsonb_build_object(
            'use', jsonb_build_array(coalesce(destination, 'image'), coalesce(mode, 'no-cors'),
                                     NULL, coalesce(progress -> 'headers', '[]')))
        FROM jobs j JOIN pages p ON p.job_id = j.id
        LEFT JOIN (VALUES ('css', 'style', 'no-cors'), ('js', 'script', 'no-cors'),
                          ('mjs', 'script', 'cors'), ('woff2?|ttf|otf|eot', 'font', 'cors'),
                          ('json|webmanifest|mp4|webm|mp3', 'empty', 'cors')
                  ) AS uses (suffixes, destination, mode)
               ON split_part(url, '?', 1) ~* ('\.(' || suffixes || ')$')
        WHERE j.secrets IS NOT NULL AND kind = 'asset'
          AND (t.job_id, t.number) = (p.job_id, p.number)
          AND coalesce(progress -> 'use', 'null') = 'null'
    """)
