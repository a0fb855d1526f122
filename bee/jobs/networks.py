"""The private networks that guarded jobs may reach."""

import json
from collections.abc import Sequence

import sqlalchemy as sa


def allow_only(connection: sa.Connection, networks: Sequence[str]) -> None:
    """For every guarded schedule, and every guarded job that may yet make a request."""
    # Schedules first: one that fires meanwhile has then stored its job.
    for statement in (
        """UPDATE schedules SET draft = jsonb_set(draft, '{plan,allowed_networks}', :networks)
           WHERE draft #> '{plan,allowed_networks}' NOT IN ('null', :networks)""",
        """UPDATE jobs SET plan = jsonb_set(plan, '{allowed_networks}', :networks),
                           options_version = options_version + 1
           WHERE id = ANY(ARRAY(
               SELECT id FROM jobs WHERE plan -> 'allowed_networks' NOT IN ('null', :networks)
                  AND (secrets IS NOT NULL OR id IN (SELECT job_id FROM webhooks))
               ORDER BY id FOR NO KEY UPDATE))""",
    ):
        connection.execute(sa.text(statement), {"networks": json.dumps(list(networks))})
