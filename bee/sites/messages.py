"""The one line for a person that each webhook and alert has."""

from bee.reports.summary import JobSummary, Warmth, failure_of
from bee.sites.conditions import cause_of
from bee.sites.listing import Site
from bee.sites.status import SiteState
from bee.text import for_a_chat

_EXAMPLES = 3


def of_ended_job(job: JobSummary) -> str:
    warm, counted, _ = Warmth.of(job)
    counts = f"{warm:,} of {counted:,} proven warm"
    ending = f"{job.site or job.domain}: job {job.id} {job.status}, with {counts}."
    return for_a_chat(f"{ending} {failure_of(job) or ''}")


def of_alert(site: Site, examples: list[str], *, is_cold: bool) -> str:
    assert site.evidence
    name = f"{site.row.name} ({site.row.domain})"
    share = f"{site.status.warm_percent or 0:g}% warm, with a gate of {site.row.gate:g}%"
    if not is_cold:
        return for_a_chat(f"{name} is warm again: {share}.")
    problem, advice = cause_of(site.row, site.evidence)
    others = [url for url in examples if url not in problem][:_EXAMPLES]
    verdict = "is not proven warm" if site.status.state == SiteState.UNKNOWN else "is cold"
    parts = [
        f"{name} {verdict}: {share}.",
        problem,
        others and f"Not warm: {' '.join(others)}",
        advice,
    ]
    return for_a_chat(" — ".join(part for part in parts if part).replace(". — ", ". "))
