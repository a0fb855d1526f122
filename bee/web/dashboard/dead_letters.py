"""Dead letters: all of them, or one job's."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from bee.errors import InvalidInput, NotFound
from bee.jobs import dead_letters
from bee.web.dashboard.rendering import Posted, Text, Visit

_SHOWN = 50
_Id = Annotated[int, Path(ge=1, lt=2**63)]
router = APIRouter(prefix="/dead-letters")


@router.get("")
def listing(
    visit: Visit, job: Text = "", before: Annotated[int | None, Query(ge=1, lt=2**63)] = None
) -> Response:
    letters = visit.bee.dead_letters(job or None, limit=_SHOWN + 1, before=before)
    older = letters[_SHOWN - 1].id if len(letters) > _SHOWN else None
    total, retryable = visit.run(dead_letters.counts, job or None)
    values = {"job": job, "before": before, "older": older, "total": total, "retryable": retryable}
    return visit.render("dead_letters.html", 200, letters=letters[:_SHOWN], **values)


@router.post("/retry")
def retry_all(visit: Posted, job: Text = "") -> Response:
    """A job that cannot be reopened does not hold up the others."""
    refusals = []
    for job_id in visit.run(dead_letters.counts, job or None)[1]:
        try:
            visit.bee.job(job_id).retry_dead_letters()
        except InvalidInput as refusal:
            refusals.append(str(refusal))
    if refusals:
        raise InvalidInput(f"{' '.join(refusals[:5])} The letters of any other job run again.")
    return visit.back()


@router.post("/dismiss")
def dismiss_all(visit: Posted, job: Text = "") -> Response:
    visit.run(dead_letters.dismiss, job or None, None)
    return visit.back()


@router.post("/{letter_id}/retry")
def retry(visit: Posted, letter_id: _Id) -> Response:
    with suppress(NotFound):  # The second click of two.
        visit.bee.retry_dead_letter(letter_id)
    return visit.back()


@router.post("/{letter_id}/dismiss")
def dismiss(visit: Posted, letter_id: _Id) -> Response:
    visit.run(dead_letters.dismiss, None, letter_id)
    return visit.back()
