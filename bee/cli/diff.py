"""`bee diff`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from bee.cli.exits import ExitStatus
from bee.cli.output import show
from bee.cli.shared import AsJson, connect, error_as_json
from bee.errors import InvalidInput
from bee.reports.changes import WORSE, Change, ChangeKind
from bee.reports.rows import job_as_json
from bee.reports.summary import JobSummary

if TYPE_CHECKING:
    from bee.client.diff import Diff

commands = typer.Typer()
_SHOWN = 50


@commands.command()
def diff(
    ids: Annotated[
        list[str],
        typer.Argument(
            metavar="[OLD] NEW",
            help="Two jobs. Default OLD: the last completed one of the same target and profiles.",
        ),
    ],
    as_json: AsJson = False,
) -> int:
    """List the pages that became cold, broken, slower or better, and that came or went.

    Exits 1 if any got worse, or if NEW was cut short.
    """
    counts = dict.fromkeys(get_args(ChangeKind), 0)
    with error_as_json(as_json):
        if len(ids) > 2:
            raise InvalidInput("Name one job or two, as in `bee diff OLD NEW`.")
        found = connect().job(ids[-1]).diff(ids[0] if len(ids) == 2 else None)
    lines = _as_json(found, counts) if as_json else _as_text(found, counts)
    show(lines)
    for _ in lines:  # If the reader has left, the exit status must still count every page.
        pass
    is_worse = found.is_cut_short or any(counts[kind] for kind in WORSE)
    return ExitStatus.FAILED if is_worse else ExitStatus.DONE


def _as_json(found: "Diff", counts: dict[str, int]) -> Iterator[str]:
    """One document, with a line for each change."""
    old, new = (json.dumps(job_as_json(job)) for job in (found.old, found.new))
    yield f'{{"old": {old}, "new": {new}, "changes": ['
    for place, change in enumerate(found):
        counts[change.kind] += 1
        yield ("," if place else " ") + json.dumps(asdict(change))
    yield f'], "counts": {json.dumps(counts)}, "not_compared": {found.not_compared}}}'


def _as_text(found: "Diff", counts: dict[str, int]) -> Iterator[str]:
    shown: dict[str, list[str]] = {kind: [] for kind in counts}
    for change in found:
        counts[change.kind] += 1
        if counts[change.kind] <= _SHOWN:
            shown[change.kind].append(_line(change))
    yield f"{found.new.domain}: from {_named(found.old)} to {_named(found.new)}"
    for kind, lines in shown.items():
        yield from lines
        if more := counts[kind] - len(lines):
            yield f"{kind:<8} and {more:,} more, which --json lists"
    totals = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    if found.caveat:
        yield found.caveat
    yield f"{totals}." if totals else f"No {'other ' * bool(found.caveat)}page is better or worse."


def _named(job: JobSummary) -> str:
    return f"job {job.id} ({job.created_at.astimezone():%Y-%m-%d %H:%M})"


def _line(change: Change) -> str:
    what = change.reason or (f"{change.before} before" if change.before and change.after else None)
    remarks = (change.profile, change.node and f"node {change.node}", what)
    return f"{change.kind:<8} {change.url}  ({'; '.join(filter(None, remarks))})"
