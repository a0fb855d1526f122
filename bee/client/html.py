"""A job's HTML report, for the command line and the dashboard."""

from bee.client.job import Job
from bee.jobs.results import Filter
from bee.reports.html import html_report


def html_lines(job: Job, only: Filter | None = None) -> list[str]:
    """Yield the lines of the job's HTML report, without their endings."""
    page = job._session.run(html_report, job.status(), only)
    return page.split("\n")
