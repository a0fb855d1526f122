"""The private networks that guarded jobs may reach."""

import json
from collections.abc import Sequence

import sqlalchemy as sa


def allow_only(connection: sa.Connection, networks: Sequence[str]) -> None:
    """For every guarded schedule, and every guarded job that may yet make a request."""
    # Schedules first: one that fires meanwhile has then stored its job.
    for statement in (
        """UPDATE schedules SET job = jsonb_set(job, '{spec,allowed_networks}', :networks)
           WHERE job #> '{spec,allowed_networks}' NOT IN ('null', :networks)""",
        """UPDATE jobs SET spec = jsonb_set(spec, '{allowed_networks}', :networks),
                           options_version = options_version + 1
           WHERE id = ANY(ARRAY(
               SELECT id FROM jobs WHERE spec -> 'allowed_networks' NOT IN ('null', :networks)
                  AND (secrets IS NOT NULL OR id IN (SELECT job_id FROM webhooks))
               ORDER BY id FOR NO KEY UPDATE))""",
    ):
        connection.execute(sa.text(statement), {"networks": json.dumps(list(networks))})
