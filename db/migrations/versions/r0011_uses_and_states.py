"""Each asset that may yet be requested says how a page asks for it: 0.1 stored only headers.

A job's states are no longer listed here too, so that a new one needs no migration.
Three of its columns get plainer names.
"""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.execute("ALTER TABLE jobs DROP CONSTRAINT IF EXISTS jobs_known_status")
    op.alter_column("jobs", "edition", new_column_name="options_version")
    op.alter_column("jobs", "revision", new_column_name="state_version")
    op.alter_column("jobs", "rest", new_column_name="cooldown")
    op.execute("""
        UPDATE schedules
        SET draft = draft - 'rest' || jsonb_build_object('cooldown', draft -> 'rest')
        WHERE draft -> 'rest' IS NOT NULL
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
