"""Why a job is not warm, for a webhook's reader."""

from dataclasses import asdict

import sqlalchemy as sa

from bee.jobs import results
from bee.reports import statistics
from bee.reports.rows import job_as_json
from bee.reports.summary import JobSummary

_CAUSES = 10
_EXAMPLES = 10


def job_with_causes(connection: sa.Connection, job: JobSummary) -> dict[str, object]:
    reasons = results.reasons(connection, job.id, of_open_too=True)
    rows = statistics.coldest(connection, job.id, _EXAMPLES)
    return {
        "job": job_as_json(job),
        "causes": [asdict(one) for one in reasons if one.outcome != "skipped"][:_CAUSES],
        "examples": list(dict.fromkeys(row.url for row in rows)),
    }
