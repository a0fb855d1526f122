"""Each asset that may yet be requested says how a page asks for it: 0.1 stored only headers.

A job's states are no longer listed here too, so that a new one needs no migration.
Columns get plainer names, notes become findings, and all options become one specification.
Jobs store what their samples find of other visitors, and more of what their logs say.
Sites store their pages' links, for `bee refresh`.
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
        CREATE INDEX jobs_with_robots ON jobs (access_digest, started_at);
        CREATE INDEX replacements_by_key_done_at ON replacements (key, done_at);
        CREATE TABLE outlines (
            organisation_id bigint, domain_id bigint, key bigint, fingerprint bigint,
            seen_at timestamptz NOT NULL, is_signed boolean NOT NULL, url text NOT NULL,
            links integer[] NOT NULL, frame integer[] NOT NULL,
            CONSTRAINT outlines_pk PRIMARY KEY (organisation_id, domain_id, key));
        CREATE INDEX outlines_linking ON outlines USING gin (links, frame)
    """)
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
