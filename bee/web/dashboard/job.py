"""One job's page: its tasks, what they add up to, and what changed since the run before."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from bee.cache.signs import STATUS_LINES
from bee.client.html import html_lines
from bee.jobs import reruns
from bee.jobs.submission import Submitter
from bee.reports import comparison, search
from bee.reports.changes import Change
from bee.reports.rows import Format, report_lines
from bee.reports.summary import ResultRow
from bee.reports.task_rows import Position
from bee.tenants import organisations
from bee.web.dashboard.rendering import Field, Posted, Text, Visit

_TASKS = 50
_LETTERS = 5
_CHANGES_OF_A_KIND = 10
_MOST_COMPARED = 50_000
"""Tasks. More would take many seconds."""
router = APIRouter(prefix="/jobs/{job_id}")


@router.get("")
def job_page(
    visit: Visit,
    job_id: str,
    show: Text = "",
    reason: Text = "",
    after: Annotated[str, Query(pattern="^[0-9]{1,10}-[0-9]{1,4}$")] = "0-0",
) -> Response:
    summary, position = visit.bee.job(job_id).status(), Position(*map(int, after.split("-")))
    found = visit.run(search.find_tasks, job_id, show, reason, position, _TASKS + 1)
    return visit.render(
        "job.html",
        job=summary,
        targets=visit.run(search.targets, [job_id]),
        obstacle=visit.run(reruns.obstacle, job_id),
        once=secrets.token_hex(8),
        show=show,
        reason=reason,
        tasks=found[:_TASKS],
        after=after if position != Position() else None,
        following="{}-{}".format(*found[_TASKS - 1][0]) if len(found) > _TASKS else None,
        status_lines=STATUS_LINES,
        letters=visit.bee.dead_letters(job_id, limit=_LETTERS),
    )


@router.get("/findings")
def findings(visit: Visit, job_id: str) -> Response:
    """This part reads every task, so the job's page loads it separately."""
    return visit.render("job_findings.html", report=visit.bee.job(job_id).report())


@router.get("/changes")
def changes(visit: Visit, job_id: str) -> Response:
    job = visit.bee.job(job_id)
    summary, old = job.status(), visit.run(comparison.previous_job, job_id)
    counts: Counter[str] = Counter()
    shown: list[Change] = []
    diff = job.diff(old) if old and (summary.status.ended or summary.kept_since) else None
    is_large = diff and max(one.tasks["total"] for one in (diff.old, summary)) > _MOST_COMPARED
    for change in diff if diff and not is_large else ():
        counts[change.kind] += 1
        shown += [change] * (counts[change.kind] <= _CHANGES_OF_A_KIND)
    shown.sort(key=lambda change: (not change.is_worse, change.kind))
    values = {"diff": diff, "is_large": is_large, "counts": counts, "changes": shown}
    return visit.render("job_changes.html", 200, job=summary, **values)


@router.get("/report.html")
def whole_report(visit: Visit, job_id: str) -> Response:
    return StreamingResponse(_pieces(html_lines(visit.bee.job(job_id))), media_type="text/html")


@router.get("/tasks.csv")
def download(visit: Visit, job_id: str, show: Text = "", reason: Text = "") -> Response:
    def rows() -> Iterator[ResultRow]:
        after = Position()
        while found := visit.run(search.find_tasks, job_id, show, reason, after, 2000):
            yield from (row for _, row in found)
            after = found[-1][0]

    name = f"bee-{visit.bee.job(job_id).id}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(_pieces(report_lines(rows(), Format.CSV)), 200, headers, "text/csv")


@router.post("/again")
def warm_again(visit: Posted, job_id: str, once: Field = "") -> Response:
    owner = visit.bee.job(job_id).status().organisation
    new_job = visit.run(reruns.rerun_of, job_id)
    key = f"dashboard:{job_id}:{once.encode(errors='replace').hex()[:64]}" if once else None
    with visit.servers.use() as connections:
        [new] = Submitter(*connections, visit.servers.settings).submit(
            [new_job], None if owner == organisations.OPERATOR else owner, key=key
        )
    return RedirectResponse(f"/jobs/{new}", 303)


@router.post("/{action}")
def steer(visit: Posted, job_id: str, action: Literal["pause", "resume", "cancel"]) -> Response:
    getattr(visit.bee.job(job_id), action)()
    return visit.back()


def _pieces(lines: Iterable[str]) -> Iterator[str]:
    """In batches, as each piece of a streamed answer costs a hop between threads."""
    rest = iter(lines)
    return iter(lambda: "".join(f"{line}\n" for line in islice(rest, 1000)), "")
